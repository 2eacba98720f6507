// What a Table does in the same way on every back end.
#include "common/status.h"
#include "engine/engine.h"
#include "engine/segment/compaction.h"

namespace headcount {

absl::StatusOr<Skipped> Table::Add(const Batch& batch) {
  HEADCOUNT_ASSIGN(const Skipped skipped, Inspect(schema(), batch));
  HEADCOUNT_TRY(AddInspected({&batch, 1}, nullptr, nullptr));
  return skipped;
}

ExtractQuery Table::OwnCells(std::shared_ptr<const History> only) {
  ExtractQuery query;
  query.windows = only != nullptr ? only->windows : windows();
  query.has_own_windows = true;
  query.side.sources.push_back({.table = shared_from_this(), .only = std::move(only)});
  for (const Dimension& dimension : schema().dimensions) query.by.push_back(dimension.name);
  query.window_seconds = schema().window_seconds;
  return query;
}

absl::StatusOr<uint64_t> Table::CountCells(const Selection& selection) {
  ExtractQuery query = OwnCells();
  query.side.selection = selection;
  query.partition_seconds = PartitionSeconds(schema(), 0);
  return engine().CountGroups(query);
}

absl::Status Table::Dump(const std::function<absl::Status(Fragment)>& take) {
  return engine().Extract(OwnCells(), take);
}

absl::StatusOr<uint64_t> Table::Erase(const Selection& selection) {
  HEADCOUNT_ASSIGN(const uint64_t removed, CountCells(selection));
  if (removed == 0) return 0;
  HEADCOUNT_TRY(Replace(&selection, {}));
  // The cells are gone by now. Without the memory for what follows, only their room stays taken.
  Repack().IgnoreError();
  const std::shared_ptr<const History> now = history();
  const auto is_hidden = [&](const auto& segment) { return segment.epoch < now->epoch; };
  for (const History& inputs :
       PlanCompactions(*now, {.least_inputs = SIZE_MAX, .must_rewrite = is_hidden})) {
    Rewrite(inputs).IgnoreError();
  }
  return removed;
}

absl::Status Table::Compact() {
  Freeze();
  History frozen = *history();
  frozen.segments.clear();
  HEADCOUNT_TRY(Rewrite(std::exchange(frozen, {})));
  for (History& inputs : PlanFullCompaction(*history(), PartitionSeconds(schema(), 0))) {
    HEADCOUNT_TRY(Rewrite(std::exchange(inputs, {})));
  }
  return absl::OkStatus();
}

absl::Status Table::Rewrite(const History& inputs) {
  HEADCOUNT_ASSIGN(
      const Segments outputs,
      WriteSegments(OwnCells(std::make_shared<History>(inputs)), {PartitionSeconds(schema(), 0)}));
  ChangeHistory([&](History& history) { history.Replace(inputs, outputs); });
  return absl::OkStatus();
}

}  // namespace headcount
