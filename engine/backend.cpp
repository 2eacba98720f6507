// The Engine of a back end. Changes share one queue; each query borrows its own.
#include "engine/query/plans.h"
#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// What applying one row can take in scratch memory.
constexpr size_t kScratchBytesPerRow = 256;
// Of a dump or an export.
constexpr size_t kFragmentBytes = size_t{8} << 20;

class DeviceEngine : public Engine {
 public:
  DeviceEngine(EngineInfo info, uint64_t limit, const EngineOptions& options)
      : info_(std::move(info)), resources_(limit), queue_(resources_.budget, options) {}

  const EngineInfo& info() const override { return info_; }
  Budget& budget() override { return resources_.budget; }
  CacheUsage cache_usage() const override { return resources_.cache.usage(); }

  absl::StatusOr<std::shared_ptr<Table>> NewTable(const Schema& schema) override {
    if (absl::Status status = schema.Check(); !status.ok()) return status;
    return std::make_shared<DeviceTable>(schema, *this, resources_, queue_);
  }

  absl::StatusOr<std::unique_ptr<Staging>> NewStaging(size_t bytes) override {
    return Catching([&]() -> absl::StatusOr<std::unique_ptr<Staging>> {
      return Device::NewStaging(bytes, resources_.budget);
    });
  }

  absl::StatusOr<CountResult> Count(const CountQuery& query) override {
    return resources_.Run<absl::StatusOr<CountResult>>(
        query, [&](Scratch& s) { return RunCount(s, query); });
  }
  absl::StatusOr<OverlapResult> Overlap(const OverlapQuery& query) override {
    return resources_.Run<absl::StatusOr<OverlapResult>>(
        query, [&](Scratch& s) { return RunOverlap(s, query); });
  }
  absl::StatusOr<DistributionResult> Distribution(const DistributionQuery& query) override {
    return resources_.Run<absl::StatusOr<DistributionResult>>(
        query, [&](Scratch& s) { return RunDistribution(s, query); });
  }
  absl::StatusOr<uint64_t> CountGroups(const ExtractQuery& query) override {
    return resources_.Run<absl::StatusOr<uint64_t>>(
        query, [&](Scratch& s) { return RunCountGroups(s, query); });
  }
  absl::Status Extract(const ExtractQuery& query,
                       const std::function<absl::Status(Fragment)>& take) override {
    return resources_.Run<absl::Status>(
        query, [&](Scratch& s) { return RunExtract(s, query, take, kFragmentBytes); });
  }
  absl::StatusOr<Census> CountExactly(std::span<const int64_t> keys) override {
    return resources_.Run<absl::StatusOr<Census>>({},
                                                  [&](Scratch& s) { return RunCensus(s, keys); });
  }

  AuditReport Audit() override {
    const std::lock_guard lock(queue_.mutex);
    return queue_.auditor.Report();
  }

 private:
  const EngineInfo info_;
  Resources resources_;
  WriteQueue queue_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(const EngineOptions& options, EngineInfo info) {
  const absl::StatusOr<DeviceFacts> facts = Device::Find();
  if (!facts.ok()) return facts.status();
  const uint64_t limit = options.memory_limit > 0 ? options.memory_limit : facts->default_limit;
  KeepOnHost(std::clamp<size_t>(limit / 16, size_t{32} << 20, size_t{512} << 20));
  info.device = facts->name;
  info.apply_rows =
      std::clamp<size_t>(limit / 8 / kScratchBytesPerRow, 1 << 14, Device::kApplyRows);
  info.hot_cells = Device::kHotCells;
  info.staging_bytes = std::min<size_t>(limit / 128, Device::kStagingBytes);
  return Catching([&]() -> absl::StatusOr<std::unique_ptr<Engine>> {
    return std::make_unique<DeviceEngine>(std::move(info), limit, options);
  });
}

}  // namespace headcount::HEADCOUNT_BACKEND
