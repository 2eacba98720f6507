#include "tests/server/cluster_rig.h"

#include <google/protobuf/text_format.h>

#include "common/status.h"
#include "server/ingest/batch_check.h"
#include "server/query/queries.h"

namespace headcount::server {

v1::Batch TracedBatch(const std::string& producer, int number, int rows, int64_t time) {
  v1::Batch batch;
  batch.set_counter("visits");
  if (!producer.empty()) {
    batch.set_producer(producer);
    batch.mutable_positions()->set_first(number);
    batch.mutable_positions()->set_end(number + 1);
  }
  for (int row = 0; row < kSites * rows; ++row) {
    batch.mutable_keys()->add_ints(row);
    (*batch.mutable_labels())["site"].add_ints(row % kSites);
    (*batch.mutable_labels())["batch"].add_ints(number);
    batch.mutable_times()->add_ints(time * 1000);
  }
  return batch;
}

Metrics& ClusterRig::SharedMetrics() {
  static Metrics metrics;
  return metrics;
}

absl::StatusOr<std::unique_ptr<ClusterRig>> ClusterRig::Join(const std::shared_ptr<FakeLink>& link,
                                                             const Clock& clock,
                                                             size_t inline_bytes) {
  static const std::unique_ptr<Engine> engine =
      Checked(Engine::Open({.backend = Backend::kCpu, .memory_limit = 256 << 20}));
  HEADCOUNT_ASSIGN(auto cluster,
                   Cluster::Join(*engine, clock, link, link,
                                 {.inline_bytes = inline_bytes, .has_threads = false}));
  return std::unique_ptr<ClusterRig>(new ClusterRig(std::move(cluster)));
}

absl::Status ClusterRig::Change(const std::string& text) {
  internal::Change change;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &change));
  HEADCOUNT_TRY(catalog().Refresh());
  return cluster_->Explain(changes_.Submit(change, nullptr).status());
}

absl::Status ClusterRig::Compact(const std::string& counter) {
  v1::CompactRequest request;
  request.set_name(counter);
  HEADCOUNT_TRY(catalog().Refresh());
  return cluster_->Explain(changes_.Compact(request, nullptr).status());
}

absl::StatusOr<v1::Producer> ClusterRig::Open(const std::string& name) {
  v1::OpenProducerRequest request;
  request.set_counter("visits");
  request.set_name(name);
  HEADCOUNT_TRY(catalog().Refresh());
  return OpenProducer(catalog(), request, nullptr);
}

absl::StatusOr<Traced> ClusterRig::Count(const std::string& counter) {
  v1::CountRequest request;
  request.add_counters(counter);
  request.add_by("batch");
  request.add_by("site");
  Traced traced;
  const auto take = [&](const v1::CountResponse& response, bool /*is_last*/) {
    for (const v1::CountRow& row : response.rows()) {
      traced[{row.group(0).number(), row.group(1).number()}] = row.events();
    }
    return absl::OkStatus();
  };
  HEADCOUNT_TRY(catalog().Refresh());
  HEADCOUNT_TRY(cluster_->Explain(RunCount(catalog(), request, nullptr, take)));
  return traced;
}

std::vector<std::optional<v1::Ack>> ClusterRig::Send(const std::vector<v1::Batch>& batches,
                                                     const Interrupted& insist) {
  std::vector<std::future<std::optional<v1::Ack>>> answers;
  for (const v1::Batch& batch : batches) {
    auto incoming = std::make_unique<Promised>(batch.SerializeAsString());
    answers.push_back(incoming->ack.get_future());
    waiting_.push_back(std::move(incoming));
  }
  while (!waiting_.empty()) {
    std::vector<CheckedBatch> load;
    for (auto& incoming : std::exchange(waiting_, {})) {
      CheckedBatch checked{std::move(incoming)};
      checked.memory = std::make_unique<std::pmr::monotonic_buffer_resource>();
      const size_t size = checked.incoming->size();
      auto* message = static_cast<char*>(checked.memory->allocate(size));
      checked.incoming->CopyTo(message);
      const absl::Status status = CheckBatch(catalog(), {message, size}, checked);
      if (!status.ok()) Refuse(status, checked.ack);
      status.ok() ? load.push_back(std::move(checked)) : applier_.Dismiss(std::move(checked));
    }
    applier_.Apply(std::move(load), nullptr);
    applier_.CommitLoad(insist);
  }
  std::vector<std::optional<v1::Ack>> acks;
  acks.reserve(answers.size());
  for (auto& answer : answers) acks.push_back(answer.get());
  return acks;
}

void ClusterRig::Collect() {
  cluster_->Follow();
  cluster_->Maintain();
}

void ClusterRig::Maintain() {
  Collect();
  expiry_.Tick();
  compactor_.Tick(nullptr);
}

}  // namespace headcount::server
