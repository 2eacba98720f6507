// A Kafka topic. The group only assigns partitions: what has been counted is known to the server
// alone, so a copy that has lost a partition without knowing it can do no harm.
#include <ranges>
#include <thread>

#include "client/command/ingest/partition.h"
#include "client/command/ingest/topic_metrics.h"
#include "common/status.h"
#include "common/text.h"
#include "input/modules.h"

namespace headcount::command {
namespace {

using namespace std::chrono_literals;
using input::Topic;

class Every {
 public:
  explicit Every(SteadyClock::duration period, bool starts_due = false)
      : period_(period), due_(SteadyClock::now() + (starts_due ? 0s : period)) {}

  bool IsDue() {
    if (SteadyClock::now() < due_) return false;
    due_ = SteadyClock::now() + period_;
    return true;
  }

 private:
  SteadyClock::duration period_;
  SteadyClock::time_point due_;
};

absl::StatusOr<input::TopicOptions> TopicOptionsOf(const Arguments& arguments) {
  const input::Options& input = arguments.input;
  if (arguments.files.size() > 1) return Invalid("a topic must be the only input of its run");
  if (!(arguments.id + input.format + input.delimiter + input.quote + input.escape + input.comment)
           .empty() ||
      !input.columns.empty() || input.skip_rows > 0) {
    return Invalid(
        "--id, --skip-rows, --format and the flags of CSV are for files. Kafka's messages are JSON "
        "objects, and their offsets say which are counted");
  }
  const std::string_view url = std::string_view(arguments.files[0]).substr(kKafkaScheme.size());
  const size_t slash = std::min(url.find('/'), url.size());
  if (slash == 0 || slash + 1 >= url.size() || url.find_first_of("/@?", slash + 1) != url.npos ||
      url.contains('@')) {
    return Invalid("write it as kafka://HOST:PORT/TOPIC, with any credentials in --kafka-config");
  }
  if (arguments.kafka.group.empty()) return Invalid("name the consumer group with --group");
  input::TopicOptions options{std::string(url.substr(0, slash)), std::string(url.substr(slash + 1)),
                              arguments.kafka.group};
  if (!arguments.kafka.config_file.empty()) {
    HEADCOUNT_ASSIGN(options.settings, ReadFile(arguments.kafka.config_file));
  }
  return options;
}

class TopicRun final : public Topic::Listener {
 public:
  TopicRun(const Context& context, const input::Options& options)
      : context_(context), flags_(context.arguments.kafka), options_(options) {}

  absl::Status Go() {
    HEADCOUNT_ASSIGN(const input::TopicOptions topic, TopicOptionsOf(context_.arguments));
    name_ = topic.name;
    HEADCOUNT_ASSIGN(messages_, Messages::Create(options_, name_, flags_.bad_rows_file));
    CatchInterrupts();
    HEADCOUNT_ASSIGN(const input::KafkaModule* kafka, input::KafkaModule::Load());
    HEADCOUNT_ASSIGN(topic_, kafka->Open(topic, *this));
    if (!flags_.metrics_address.empty()) {
      HEADCOUNT_ASSIGN(metrics_, TopicMetrics::Serve(flags_.metrics_address, *topic_, name_,
                                                     context_.arguments.counters[0]));
    }
    HEADCOUNT_ASSIGN(const Topic::Description description, topic_->Describe(15s));
    identity_ = description.identity;
    HEADCOUNT_TRY(flags_.until_end ? topic_->Read(description.partitions) : topic_->Join());

    absl::Status status = Consume();
    if (status.ok()) status = Settle(/*waits=*/true);
    if (status.ok() && flags_.until_end && !IsAtEnd()) status = absl::CancelledError("interrupted");
    Report tally = Sum();
    tally.bad = messages_->counts().bad;
    tally.filtered = messages_->counts().filtered;
    context_.output.AddRecord(tally.Record(!options_.only.empty()));
    status.Update(context_.output.Flush());
    return status.ok() && flags_.until_end ? VerdictOn(tally) : status;
  }

 private:
  absl::Status Consume() {
    Every sending(200ms);
    Every settling(2s);
    Every checking(10s);
    Every reopening(24h);  // The server would forget the producer of a quiet partition.
    while (!is_interrupted && !(flags_.until_end && IsAtEnd())) {
      HEADCOUNT_TRY(topic_->Poll(100ms));
      if (sending.IsDue()) HEADCOUNT_TRY(SendAll());
      if (settling.IsDue()) HEADCOUNT_TRY(Settle(/*waits=*/false));
      if (checking.IsDue()) HEADCOUNT_TRY(CheckIdentity());
      if (!flags_.until_end && !partitions_.empty() && reopening.IsDue()) {
        HEADCOUNT_TRY(topic_->Read(std::vector(std::from_range, std::views::keys(partitions_))));
      }
    }
    return absl::OkStatus();
  }

  bool IsAtEnd() const {
    return std::ranges::all_of(
        partitions_, [](const auto& entry) { return entry.second.next >= entry.second.end; });
  }

  // Its offsets might pass for the old topic's. Kafka's being away is no reason to stop.
  absl::Status CheckIdentity() {
    const absl::StatusOr<Topic::Description> now = topic_->Describe(1s);
    if (!now.ok() && !is_interrupted) Warn(now.status().message());
    if (!now.ok() || now->identity == identity_) return absl::OkStatus();
    return Error(absl::StatusCode::kFailedPrecondition,
                 "the topic {} has been re-created. Run once with --new-topic, which counts all "
                 "that it holds now",
                 Quoted(name_));
  }

  absl::StatusOr<Topic::Offsets> Assign(std::span<const int32_t> numbers) override {
    HEADCOUNT_TRY(Settle(/*waits=*/true));
    closed_ = Sum();
    partitions_.clear();
    Publish();
    Topic::Offsets starts;
    if (numbers.empty()) return starts;

    HEADCOUNT_TRY(CheckIdentity());
    std::map<int32_t, Partition> opened;
    const client::Writer* beside = nullptr;
    for (const int32_t number : numbers) {
      Partition& partition =
          opened.emplace(number, Partition{name_, number, messages_->NewBatch()}).first->second;
      HEADCOUNT_TRY(partition.Open(context_, identity_, beside));
      beside = partition.writer.get();
    }
    // Only now, since another copy may have counted up to a later end meanwhile.
    HEADCOUNT_ASSIGN(const auto extents, ExtentsOf(numbers));
    for (auto& [number, partition] : opened) {
      HEADCOUNT_ASSIGN(const uint64_t lost,
                       partition.Resume(context_, identity_, extents.at(number)));
      figures_.lost_offsets += lost;
      is_first_run_ &= partition.is_new;
      starts[number] = partition.next;
    }
    partitions_ = std::move(opened);
    Publish();
    return starts;
  }

  // A rebalance often comes with a broker's loss, when partitions lack leaders for a while.
  absl::StatusOr<std::map<int32_t, Positions>> ExtentsOf(std::span<const int32_t> numbers) {
    for (Every giving_up(60s);; std::this_thread::sleep_for(500ms)) {
      auto extents = topic_->Extents(numbers);
      if (extents.ok() || is_interrupted || giving_up.IsDue()) return extents;
      Warn(extents.status().message());
    }
  }

  absl::Status Take(const Topic::Message& message) override {
    if (last_ == nullptr || last_->number != message.partition) {
      const auto found = partitions_.find(message.partition);
      if (found == partitions_.end()) return absl::OkStatus();
      last_ = &found->second;
    }
    Partition& partition = *last_;
    if (message.offset < partition.next) return absl::OkStatus();
    if (flags_.until_end && message.offset >= partition.end) {
      partition.next = std::max(partition.next, partition.end);
      return absl::OkStatus();
    }
    partition.next = message.offset + 1;
    if (!messages_->Add(message, partition.batch)) return absl::OkStatus();
    partition.offsets.push_back(message.offset);
    if (!partition.batch.full()) return absl::OkStatus();
    HEADCOUNT_TRY(messages_->MayPass(is_first_run_).status());
    return partition.Send();
  }

  // The markers of transactions have offsets, and must not look lost once Kafka drops them.
  void ReachEnd(int32_t number, uint64_t offset) override {
    const auto found = partitions_.find(number);
    if (found == partitions_.end()) return;
    Partition& partition = found->second;
    partition.next =
        std::max(partition.next, flags_.until_end ? std::min(offset, partition.end) : offset);
  }

  void Warn(std::string_view failure) override {
    ++figures_.errors;
    if (warning_.IsDue()) Say(fmt::format("Kafka: {}", failure));
    if (metrics_ != nullptr) metrics_->Set(figures_);
  }
  bool IsStopping() const override { return is_interrupted; }

  absl::Status SendAll() {
    HEADCOUNT_ASSIGN(const bool may_pass, messages_->MayPass(is_first_run_));
    for (auto& [number, partition] : partitions_) {
      if (may_pass) HEADCOUNT_TRY(partition.Send());
    }
    return absl::OkStatus();
  }

  // Waits until all that has been read is counted, and then tells Kafka.
  absl::Status Settle(bool waits) {
    last_ = nullptr;
    HEADCOUNT_TRY(SendAll());
    Topic::Offsets counted;
    for (auto& [number, partition] : partitions_) {
      HEADCOUNT_TRY(partition.writer->Flush());
      counted[number] = partition.sent_to;
    }
    topic_->Commit(counted, waits);
    Publish();
    return absl::OkStatus();
  }

  Report Sum() const {
    Report tally = closed_;
    for (const auto& [number, partition] : partitions_) tally.Add(partition.writer->report());
    return tally;
  }

  void Publish() {
    figures_.messages = messages_->counts();
    figures_.sent = Sum();
    figures_.uncounted.clear();
    for (const auto& [number, partition] : partitions_) {
      figures_.uncounted[number] = {partition.sent_to, std::max(partition.end, partition.next)};
    }
    if (metrics_ != nullptr) metrics_->Set(figures_);
  }

  const Context& context_;
  const KafkaArguments& flags_;
  const input::Options& options_;
  std::string name_;
  std::string identity_;
  std::unique_ptr<Messages> messages_;
  std::map<int32_t, Partition> partitions_;
  Partition* last_ = nullptr;  // Messages come in runs from one partition.
  bool is_first_run_ = true;
  Report closed_;  // Of the partitions that it had before.
  Every warning_{10s, /*starts_due=*/true};
  TopicMetrics::Figures figures_;
  std::unique_ptr<Topic> topic_;
  std::shared_ptr<TopicMetrics> metrics_;
};

}  // namespace

absl::Status IngestTopic(const Context& context, const input::Options& options) {
  return TopicRun(context, options).Go();
}

}  // namespace headcount::command
