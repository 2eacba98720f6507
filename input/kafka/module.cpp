// A Topic on librdkafka.
#include <librdkafka/rdkafka.h>

#include <array>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"
#include "input/modules.h"

namespace headcount::input {
namespace {

constexpr int kPatienceMilliseconds = 15'000;
constexpr int kCommitMilliseconds = 3000;
constexpr int kMessagesPerPoll = 4096;

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;
using List = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Settings = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;

std::span<rd_kafka_topic_partition_t> Entries(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

// librdkafka's own message might show a password.
absl::Status Set(Settings& settings, std::string_view name, std::string_view value) {
  const rd_kafka_conf_res_t result = rd_kafka_conf_set(settings.get(), std::string(name).c_str(),
                                                       std::string(value).c_str(), nullptr, 0);
  if (result == RD_KAFKA_CONF_OK) return absl::OkStatus();
  if (result == RD_KAFKA_CONF_INVALID) return Invalid("librdkafka takes no such {}", name);
  return Invalid("librdkafka has no such property; some of Java's have other names there");
}

absl::StatusOr<Settings> SettingsOf(const TopicOptions& options) {
  Settings settings(rd_kafka_conf_new());
  // By default, a consumer that finds its queue full stops fetching for a whole second.
  HEADCOUNT_TRY(Set(settings, "fetch.queue.backoff.ms", "5"));
  // Each message takes some hundreds of bytes more once it is fetched.
  HEADCOUNT_TRY(Set(settings, "fetch.max.bytes", "4194304"));
  HEADCOUNT_TRY(Set(settings, "client.id", "headcount"));
  int number = 0;
  for (std::string_view line : absl::StrSplit(options.settings, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(absl::StripPrefix(line, kBom));
    if (line.empty() || line.starts_with('#')) continue;

    if (!line.contains('=')) return Invalid("--kafka-config: line {} is not NAME=VALUE", number);
    const absl::Status set =
        Set(settings, absl::StripAsciiWhitespace(line.substr(0, line.find('='))),
            absl::StripAsciiWhitespace(line.substr(line.find('=') + 1)));
    if (!set.ok()) return Invalid("--kafka-config: line {}: {}", number, Message(set));
  }
  using Setting = std::pair<std::string_view, std::string_view>;
  for (const auto& [name, value] : {Setting("bootstrap.servers", options.brokers),
                                    {"group.id", options.group},
                                    {"group.protocol", "classic"},
                                    {"partition.assignment.strategy", "range"},
                                    {"enable.auto.commit", "false"},
                                    {"enable.auto.offset.store", "false"},
                                    {"enable.partition.eof", "true"},
                                    {"auto.offset.reset", "error"}}) {
    HEADCOUNT_TRY(Set(settings, name, value));
  }
  return settings;
}

class KafkaTopic final : public Topic {
 public:
  KafkaTopic(const TopicOptions& options, Listener& listener)
      : name_(options.name), listener_(listener) {}

  ~KafkaTopic() override {
    failure_ = absl::CancelledError();  // The listener is told nothing more.
    if (kafka_ != nullptr) rd_kafka_consumer_close(kafka_.get());
  }

  absl::Status Connect(Settings settings) {
    rd_kafka_conf_set_opaque(settings.get(), this);
    rd_kafka_conf_set_log_cb(settings.get(), nullptr);
    rd_kafka_conf_set_rebalance_cb(settings.get(), OnRebalance);
    rd_kafka_conf_set_error_cb(settings.get(), OnError);
    std::array<char, 512> reason{};
    kafka_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, settings.get(), reason.data(), reason.size()));
    if (kafka_ == nullptr) return Invalid("--kafka-config: {}", reason.data());
    std::ignore = settings.release();
    return absl::OkStatus();
  }

  absl::StatusOr<Description> Describe(std::chrono::milliseconds patience) override {
    const char* name = name_.c_str();
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
        rd_kafka_TopicCollection_of_topic_names(&name, 1));
    HEADCOUNT_ASSIGN(const Event reply,
                     Ask(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, static_cast<int>(patience.count()),
                         [&](auto* options, auto* queue) {
                           rd_kafka_DescribeTopics(kafka_.get(), names.get(), options, queue);
                         }));
    size_t count = 0;
    const rd_kafka_TopicDescription_t* topic = *rd_kafka_DescribeTopics_result_topics(
        rd_kafka_event_DescribeTopics_result(reply.get()), &count);
    if (const rd_kafka_error_t* error = rd_kafka_TopicDescription_error(topic)) {
      return Failed(rd_kafka_error_string(error));
    }
    const std::unique_ptr<char, Destroyer<::free>> cluster(rd_kafka_clusterid(kafka_.get(), 0));
    if (cluster == nullptr) return Failed("the cluster gives no id");
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
    Description description{fmt::format("{} {}", cluster.get(), rd_kafka_Uuid_base64str(id))};
    const auto* partitions = rd_kafka_TopicDescription_partitions(topic, &count);
    for (const auto* partition : std::span(partitions, count)) {
      description.partitions.push_back(rd_kafka_TopicPartitionInfo_partition(partition));
    }
    return description;
  }

  absl::StatusOr<std::map<int32_t, Positions>> Extents(
      std::span<const int32_t> partitions) override {
    std::map<int32_t, Positions> extents;
    for (const auto& [spec, end] : {std::pair(RD_KAFKA_OFFSET_BEGINNING, &Positions::first),
                                    {RD_KAFKA_OFFSET_END, &Positions::end}}) {
      Offsets asked;
      for (const int32_t partition : partitions) asked[partition] = spec;
      const List list = ListOf(asked);
      HEADCOUNT_TRY(
          Checked(rd_kafka_offsets_for_times(kafka_.get(), list.get(), kPatienceMilliseconds)));
      for (const rd_kafka_topic_partition_t& entry : Entries(*list)) {
        HEADCOUNT_TRY(Checked(entry.err));
        if (entry.offset < 0) return Failed("a partition's offsets are unknown");
        extents[entry.partition].*end = entry.offset;
      }
    }
    return extents;
  }

  std::optional<uint64_t> LastKnownEnd(int32_t partition) override {
    int64_t first = -1;
    int64_t end = -1;
    rd_kafka_get_watermark_offsets(kafka_.get(), name_.c_str(), partition, &first, &end);
    return end < 0 ? std::nullopt : std::optional<uint64_t>(end);
  }

  absl::Status Join() override {
    const List topics = ListOf({{RD_KAFKA_PARTITION_UA, 0}});
    return Checked(rd_kafka_subscribe(kafka_.get(), topics.get()));
  }

  absl::Status Read(std::span<const int32_t> partitions) override {
    Assign({std::from_range, partitions});
    return failure_;
  }

  absl::Status Poll(std::chrono::milliseconds patience) override {
    rd_kafka_poll(kafka_.get(), 0);
    for (int taken = 0; taken < kMessagesPerPoll && failure_.ok(); ++taken) {
      const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(rd_kafka_consumer_poll(
          kafka_.get(), taken == 0 ? static_cast<int>(patience.count()) : 0));
      if (message == nullptr || !failure_.ok()) break;
      Take(*message);
    }
    return failure_;
  }

  void Commit(const Offsets& offsets, bool waits) override {
    if (offsets.empty()) return;
    const Queue queue(rd_kafka_queue_new(kafka_.get()));
    rd_kafka_commit_queue(kafka_.get(), ListOf(offsets).get(), queue.get(), nullptr, nullptr);
    const Event reply(rd_kafka_queue_poll(queue.get(), waits ? kCommitMilliseconds : 0));
  }

 private:
  static void OnRebalance(rd_kafka_t* /*kafka*/, rd_kafka_resp_err_t kind,
                          rd_kafka_topic_partition_list_t* list, void* self) {
    std::vector<int32_t> partitions;
    if (kind == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
      for (const auto& entry : Entries(*list)) partitions.push_back(entry.partition);
    }
    static_cast<KafkaTopic*>(self)->Assign(std::move(partitions));
  }

  static void OnError(rd_kafka_t* /*kafka*/, int code, const char* reason, void* self) {
    static_cast<KafkaTopic*>(self)->Complain(static_cast<rd_kafka_resp_err_t>(code), reason);
  }

  void Assign(std::vector<int32_t> partitions) {
    partitions_ = std::move(partitions);
    const absl::StatusOr<Offsets> starts = failure_.ok() ? listener_.Assign(partitions_) : failure_;
    failure_ = starts.status();
    const List list = starts.ok() && !starts->empty() ? ListOf(*starts) : nullptr;
    failure_.Update(Checked(rd_kafka_assign(kafka_.get(), list.get())));
  }

  void Take(const rd_kafka_message_t& message) {
    const auto offset = static_cast<uint64_t>(message.offset);
    if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      Message taken{message.partition, offset};
      if (message.payload != nullptr) {
        taken.value.emplace(static_cast<const char*>(message.payload), message.len);
      }
      if (const int64_t time = rd_kafka_message_timestamp(&message, nullptr); time >= 0) {
        taken.time = time;
      }
      failure_ = listener_.Take(taken);
    } else if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      listener_.ReachEnd(message.partition, offset);
    } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      listener_.Warn(rd_kafka_message_errstr(&message));
      Assign(partitions_);
    } else {
      Complain(message.err, rd_kafka_message_errstr(&message));
    }
  }

  // librdkafka passes over messages that it cannot unpack, which would look like a normal gap.
  void Complain(rd_kafka_resp_err_t code, const char* reason) {
    constexpr rd_kafka_resp_err_t kFinal[] = {RD_KAFKA_RESP_ERR__FATAL,
                                              RD_KAFKA_RESP_ERR__BAD_COMPRESSION,
                                              RD_KAFKA_RESP_ERR__LOG_TRUNCATION,
                                              RD_KAFKA_RESP_ERR__BAD_MSG,
                                              RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED,
                                              RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                                              RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED};
    if (!failure_.ok()) return;
    std::ranges::contains(kFinal, code) ? failure_.Update(Failed(reason)) : listener_.Warn(reason);
  }

  template <typename Request>
  absl::StatusOr<Event> Ask(rd_kafka_admin_op_t kind, int milliseconds, Request request) {
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(kafka_.get(), kind));
    rd_kafka_AdminOptions_set_request_timeout(options.get(), milliseconds, nullptr, 0);
    const Queue queue(rd_kafka_queue_new(kafka_.get()));
    request(options.get(), queue.get());
    Event reply;
    while (reply == nullptr) {
      reply.reset(rd_kafka_queue_poll(queue.get(), 100));
      rd_kafka_poll(kafka_.get(), 0);  // Tells the listener why it is taking long.
      if (reply == nullptr && listener_.IsStopping()) return absl::CancelledError("interrupted");
    }
    if (rd_kafka_event_error(reply.get()) == RD_KAFKA_RESP_ERR_NO_ERROR) return reply;
    return Failed(rd_kafka_event_error_string(reply.get()));
  }

  List ListOf(const Offsets& offsets) const {
    List list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
    for (const auto& [partition, offset] : offsets) {
      rd_kafka_topic_partition_list_add(list.get(), name_.c_str(), partition)->offset =
          static_cast<int64_t>(offset);
    }
    return list;
  }

  absl::Status Failed(std::string_view reason) const {
    return Error(absl::StatusCode::kUnavailable, "Kafka's topic {}: {}", Quoted(name_), reason);
  }
  absl::Status Checked(rd_kafka_resp_err_t code) const {
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? absl::OkStatus() : Failed(rd_kafka_err2str(code));
  }

  const std::string name_;
  Listener& listener_;
  std::vector<int32_t> partitions_;
  absl::Status failure_;
  Owned<rd_kafka_t, rd_kafka_destroy> kafka_;
};

class Module final : public KafkaModule {
 public:
  absl::StatusOr<std::unique_ptr<Topic>> Open(const TopicOptions& options,
                                              Topic::Listener& listener) const override {
    HEADCOUNT_ASSIGN(Settings settings, SettingsOf(options));
    auto topic = std::make_unique<KafkaTopic>(options, listener);
    HEADCOUNT_TRY(topic->Connect(std::move(settings)));
    return topic;
  }
};

}  // namespace
}  // namespace headcount::input

const void* HeadcountModule() {
  static const headcount::input::Module module;
  return static_cast<const headcount::input::KafkaModule*>(&module);
}
