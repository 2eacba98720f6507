// The Table of a back end.
#pragma once

#include "engine/table/auditor.h"

namespace headcount::HEADCOUNT_BACKEND {

// Gives what `work` returns, or the status of the Refusal that it throws.
template <typename Work>
auto Catching(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

// What the tables that change one at a time have in common.
struct WriteQueue {
  WriteQueue(Budget& budget, const EngineOptions& options)
      : auditor(device, budget, *options.clock, options.audit_cells) {}

  Device device;
  FairMutex mutex;
  Auditor auditor;
};

class DeviceTable : public Table {
 public:
  DeviceTable(const Schema& schema, WriteQueue& queue, Budget& budget)
      : queue_(queue), state_(schema, queue.device, budget, queue.mutex) {}
  ~DeviceTable() override;

  static TableState& StateOf(Table& table) { return static_cast<DeviceTable&>(table).state_; }

  const Schema& schema() const override { return state_.schema; }
  TableUsage usage() const override { return state_.usage(); }
  void SetMemoryLimit(uint64_t bytes) override;
  absl::Status AddInspected(std::span<const Batch> batches, Staging* staging,
                            std::vector<Fragment>* changes) override;
  absl::StatusOr<Absorbed> Absorb(std::span<const Fragment> fragments, const AbsorbOptions& options,
                                  std::vector<Fragment>* changes) override;
  absl::StatusOr<uint64_t> Erase(const Selection& selection) override;
  absl::Status Dump(const std::function<absl::Status(Fragment)>& take) override;

 private:
  // Runs a change. If it is refused, takes back its labels, and tries once more if room was freed.
  absl::Status Change(absl::FunctionRef<void(Scratch&)> change);

  WriteQueue& queue_;
  TableState state_;
};

// How much of a table goes into one fragment of a dump or an extract.
inline constexpr uint32_t kFragmentCells = 1U << 16;
inline constexpr size_t kFragmentBytes = size_t{8} << 20;

}  // namespace headcount::HEADCOUNT_BACKEND
