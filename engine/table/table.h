// The Table of a back end.
#pragma once

#include <list>

#include "common/fair_mutex.h"
#include "engine/table/auditor.h"

namespace headcount::HEADCOUNT_BACKEND {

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
  DeviceTable(Schema schema, Engine& engine, Resources& resources, WriteQueue& queue);
  ~DeviceTable() override;

  static DeviceTable& Of(Table& table) { return static_cast<DeviceTable&>(table); }

  // While it is held, no cell enters or leaves the table.
  FairMutex& mutex() { return queue_.mutex; }
  // Needs the mutex.
  HotTable& hot() { return *hot_; }
  Cache& cache() { return resources_.cache; }

  const Schema& schema() const override { return *schema_; }
  absl::Status AddDimension(const Dimension& dimension) override;
  TableUsage usage() const override;
  void SetMemoryLimit(uint64_t bytes) override;
  absl::Status AddInspected(std::span<const Batch> batches, Staging* staging,
                            std::vector<Fragment>* changes) override;
  absl::StatusOr<Absorbed> Absorb(std::span<const Fragment> fragments, const AbsorbOptions& options,
                                  std::vector<Fragment>* changes) override;

  Engine& engine() const override { return engine_; }
  std::shared_ptr<const History> history() const override;
  void ChangeHistory(absl::FunctionRef<void(History&)> change) override;
  void Freeze() override;
  absl::Status Repack() override;
  absl::Status Replace(const Selection* selection, const Segments& added) override;
  absl::StatusOr<Segments> WriteSegments(ExtractQuery query,
                                         const SegmentOptions& options) override;
  absl::StatusOr<Segments> WriteRows(std::span<const Batch> batches, Staging* staging,
                                     const SegmentOptions& options) override;
  absl::StatusOr<std::shared_ptr<const Segment>> OpenSegment(SegmentPlace place) override;

 private:
  // make(take, fragment_bytes) hands over cells in order of partition and key.
  template <typename Make>
  Segments WriteCells(const Schema& shape, const Windows* windows, const SegmentOptions& options,
                      Make make);
  // These need the mutex.
  // Runs a change. If it is refused, tries once more if room could be freed.
  absl::Status Change(absl::FunctionRef<void(Scratch&)> change);
  void Hide(const Selection* selection, const Segments& added);
  void NoteHotUsage();
  void StartHotTable();

  std::list<Schema> schemas_;  // All that it has had.
  std::atomic<const Schema*> schema_;
  Engine& engine_;
  Resources& resources_;
  WriteQueue& queue_;
  const std::shared_ptr<Account> account_ = std::make_shared<Account>();
  std::shared_ptr<HotTable> hot_;

  mutable std::mutex history_mutex_;
  std::shared_ptr<const History> history_;
  TableUsage history_usage_;
  TableUsage hot_usage_;
};

}  // namespace headcount::HEADCOUNT_BACKEND
