#include "tests/server/rig.h"

#include <google/protobuf/text_format.h>

#include <filesystem>
#include <fstream>

#include "common/status.h"
#include "server/query/queries.h"

namespace headcount::server {
Rig::Rig(const std::shared_ptr<FakeDisk>& disk, Backend backend, int64_t now, uint64_t memory_limit)
    : clock_(now),
      engine_(Checked(
          Engine::Open({.backend = backend, .memory_limit = memory_limit, .clock = &clock_}))),
      catalog_(Checked(Catalog::Open(*engine_, clock_, disk != nullptr ? disk->Mount() : nullptr))),
      pipeline_(Checked(Pipeline::Start(*catalog_, flusher_, metrics_, workers_))) {}

void Rig::Wait(std::chrono::seconds time) {
  expiry_.Tick();
  for (const std::chrono::seconds last = std::min(time, kSettlingTime);
       const auto part : {time - last, last}) {
    clock_.Advance(part);
    expiry_.Tick();
  }
  Maintain();
}

void Rig::Maintain() {
  flusher_.Tick(nullptr);
  compactor_.Tick(nullptr);
  catalog_->Sweep();
}

absl::Status Rig::Compact(const std::string& counter) {
  v1::CompactRequest request;
  request.set_name(counter);
  return changes_.Compact(request, nullptr).status();
}

FakeDisk::Files StoredFixture(const std::string& folder) {
  FakeDisk::Files files;
  for (const auto& entry : std::filesystem::directory_iterator(HEADCOUNT_FIXTURES "/" + folder)) {
    std::ifstream file(entry.path(), std::ios::binary);
    files[entry.path().filename()].assign(std::istreambuf_iterator<char>(file), {});
  }
  return files;
}

Rig::~Rig() {
  pipeline_->Stop();
  if (catalog_->log() != nullptr) catalog_->log()->Close();
}

absl::Status Rig::Change(const std::string& text) {
  internal::Change change;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &change));
  return changes_.Submit(change, nullptr).status();
}

v1::Producer Rig::Open(const std::string& counter, const std::string& name, bool is_temporary) {
  v1::OpenProducerRequest request;
  request.set_counter(counter);
  request.set_name(name);
  request.set_temporary(is_temporary);
  return Checked(OpenProducer(*catalog_, request, nullptr));
}

std::future<std::optional<v1::Ack>> Rig::Send(const v1::Batch& batch) {
  auto incoming = std::make_unique<Promised>(batch.SerializeAsString());
  auto ack = incoming->ack.get_future();
  pipeline_->Submit(std::move(incoming));
  return ack;
}

std::string Rig::Count(const std::string& counter, const std::vector<std::string>& by) {
  v1::CountRequest request;
  request.add_counters(counter);
  request.mutable_by()->Add(by.begin(), by.end());
  std::string lines;
  const absl::Status status =
      RunCount(*catalog_, request, nullptr, [&](const auto& response, bool) {
        for (const v1::CountRow& row : response.rows()) {
          for (const v1::Label& label : row.group()) {
            lines += (label.has_number() ? std::to_string(label.number()) : label.text()) + ",";
          }
          lines += fmt::format("{},{},{}{}\n", row.count().distinct(), row.events(), row.sum(),
                               row.past_retention() ? " past_retention" : "");
        }
        return absl::OkStatus();
      });
  return status.ok() ? lines : Message(status);
}

v1::Batch NumberedBatch(const v1::Producer& producer, int source, int number) {
  v1::Batch batch;
  batch.set_producer(producer.handle());
  batch.mutable_positions()->set_first(100 * number);
  batch.mutable_positions()->set_end(100 * (number + 1));
  std::mt19937_64 random(source * 100'000 + number);
  for (int row = 0; row < 100; ++row) {
    batch.mutable_keys()->add_ints(static_cast<int64_t>(random() % 50'000));
    // Some sites turn dense and some stay sparse.
    (*batch.mutable_labels())["site"].add_strings(std::to_string(random() % (1 + random() % 300)));
    batch.mutable_values()->add_ints(row - 20);
  }
  return batch;
}

}  // namespace headcount::server
