// The engine: tables of cells, and queries over them on a GPU or the host.
// Every call is thread-safe. Both back ends give the same answers.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/clock.h"
#include "engine/batch.h"
#include "engine/query.h"
#include "engine/segment/history.h"

namespace headcount {

// Host memory from which the back end reads batches fastest. On a GPU it is pinned.
class Staging {
 public:
  virtual ~Staging() = default;

  virtual std::span<char> memory() = 0;
  // Starts copying the first `bytes` to the back end, beside other work. They must not change until
  // the last Add from them has returned.
  virtual void Send(size_t bytes) = 0;
  // Waits for that copy, and gives the seconds that it took.
  virtual double Wait() = 0;
};

class Engine;

struct TableUsage {
  // A cell counts once for each segment or hot table that has it, until a compaction.
  uint64_t cells = 0;
  uint64_t dense_cells = 0;
  uint64_t bytes = 0;  // In memory, with the cache.
  uint64_t hot_cells = 0;
  uint64_t hot_bytes = 0;
  uint64_t frozen_bytes = 0;
  uint64_t resident_bytes = 0;  // Of the segments that are in no file.
  uint64_t segments = 0;
  uint64_t disk_bytes = 0;  // Of the segments that are in files.
};

struct AbsorbOptions {
  // The fragments carry each cell's whole totals, not an amount to add.
  bool absolute_totals = false;
  // For data that has been accepted earlier, and so cannot be refused.
  bool ignore_limits = false;
  // Cells to remove first, in the same change.
  const Selection* replace = nullptr;
};

struct Absorbed {
  uint64_t written = 0;
  uint64_t removed = 0;
};

// Where and how to write segments.
struct SegmentOptions {
  int64_t partition_seconds = 0;
  // If null, they are resident in memory.
  SegmentSink* sink = nullptr;
};

// The cells of one counter: a hot table, which takes the changes, and a History.
//
// Each change is seen whole or not at all, and one that returns an error has changed nothing. A
// change can append to `changes` the fragments that repeat it when absorbed with absolute totals
// into the same hot table; absorbing those again does no harm.
class Table : public std::enable_shared_from_this<Table> {
 public:
  virtual ~Table() = default;

  // What it gives stays valid and unchanged, even once a dimension has been added.
  virtual const Schema& schema() const = 0;
  // The cells so far have the null label in it. Nothing is rewritten.
  virtual absl::Status AddDimension(const Dimension& dimension) = 0;
  virtual TableUsage usage() const = 0;
  // 0 leaves only the engine's limit.
  virtual void SetMemoryLimit(uint64_t bytes) = 0;

  absl::StatusOr<Skipped> Add(const Batch& batch);
  // Batches that have passed Inspect(), as one change. Columns may lie in `staging`, once sent.
  virtual absl::Status AddInspected(std::span<const Batch> batches, Staging* staging,
                                    std::vector<Fragment>* changes) = 0;

  virtual absl::StatusOr<Absorbed> Absorb(std::span<const Fragment> fragments,
                                          const AbsorbOptions& options,
                                          std::vector<Fragment>* changes) = 0;
  // Gives the number of cells removed, and frees their memory.
  absl::StatusOr<uint64_t> Erase(const Selection& selection);
  // Hands over every cell as it was at one moment, a few megabytes at a time.
  absl::Status Dump(const std::function<absl::Status(Fragment)>& take);
  // Moves all cells into one segment for each partition, where they take a fraction of the room.
  absl::Status Compact();

  // What follows is for an owner that keeps segments in files and decides when to write them.

  virtual Engine& engine() const = 0;
  virtual std::shared_ptr<const History> history() const = 0;
  std::shared_ptr<const Windows> windows() const { return history()->windows; }
  // Makes a changed copy of the history the table's.
  virtual void ChangeHistory(absl::FunctionRef<void(History&)> change) = 0;
  // Moves the hot table to the history, unless it is empty, and starts another.
  virtual void Freeze() = 0;
  // Gives back the room of the hot table's removed and expired cells, without freezing it.
  virtual absl::Status Repack() = 0;
  // Hides the selected cells, if a selection is given, and adds segments, as one change.
  virtual absl::Status Replace(const Selection* selection, const Segments& added) = 0;

  // Writes what the query gives, which must be cells of this table's shape. Changes nothing.
  virtual absl::StatusOr<Segments> WriteSegments(ExtractQuery query,
                                                 const SegmentOptions& options) = 0;
  // Writes the cells of batches that have passed Inspect(), with no hot table. Changes nothing.
  virtual absl::StatusOr<Segments> WriteRows(std::span<const Batch> batches, Staging* staging,
                                             const SegmentOptions& options) = 0;
  virtual absl::StatusOr<std::shared_ptr<const Segment>> OpenSegment(SegmentPlace place) = 0;

  // The query for the table's own cells, or for those in a part of a history.
  ExtractQuery OwnCells(std::shared_ptr<const History> only = nullptr);
  // How many cells a selection has.
  absl::StatusOr<uint64_t> CountCells(const Selection& selection);

 private:
  absl::Status Rewrite(const History& inputs);
};

// An estimate beside the exact count of the same keys.
struct AuditFinding {
  uint64_t exact = 0;
  Estimate estimate;
};

struct AuditReport {
  size_t cells = 0;  // Now in the sample.
  std::vector<AuditFinding> findings;
};

struct Census {
  uint64_t distinct = 0;
  double entropy_bits = 0;
};

enum class Backend : uint8_t { kAuto, kCuda, kCpu };

struct EngineOptions {
  Backend backend = Backend::kAuto;
  // 0: a share of what the device, or the host and its container, really have.
  uint64_t memory_limit = 0;
  // How many dense cells may keep all their tokens, so that their real error can be measured.
  size_t audit_cells = 0;
  // It must outlive the engine.
  const Clock* clock = &Clock::System();
};

struct EngineInfo {
  Backend backend = Backend::kCpu;
  std::string device;
  std::string reason;
  // How much to coalesce into one call of AddInspected.
  size_t apply_rows = 0;
  size_t staging_bytes = 0;
  // A hot table with more cells is worth a flush.
  size_t hot_cells = 0;
};

// It must outlive its tables, staging buffers and results.
class Engine {
 public:
  static absl::StatusOr<std::unique_ptr<Engine>> Open(const EngineOptions& options = {});
  virtual ~Engine() = default;

  virtual const EngineInfo& info() const = 0;
  virtual Budget& budget() = 0;
  virtual CacheUsage cache_usage() const = 0;

  virtual absl::StatusOr<std::shared_ptr<Table>> NewTable(const Schema& schema) = 0;
  virtual absl::StatusOr<std::unique_ptr<Staging>> NewStaging(size_t bytes) = 0;

  virtual absl::StatusOr<CountResult> Count(const CountQuery& query) = 0;
  virtual absl::StatusOr<OverlapResult> Overlap(const OverlapQuery& query) = 0;
  virtual absl::StatusOr<DistributionResult> Distribution(const DistributionQuery& query) = 0;
  virtual absl::StatusOr<uint64_t> CountGroups(const ExtractQuery& query) = 0;
  // The fragments have the dimensions of `by`, and their cells come in order of label.
  virtual absl::Status Extract(const ExtractQuery& query,
                               const std::function<absl::Status(Fragment)>& take) = 0;

  // Sorts the keys and encodes their runs: the truth that estimates are checked against.
  virtual absl::StatusOr<Census> CountExactly(std::span<const int64_t> keys) = 0;
  // Counts the audited cells that have changed, and gives all findings since the last call.
  virtual AuditReport Audit() = 0;
};

}  // namespace headcount
