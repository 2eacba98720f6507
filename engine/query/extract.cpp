// Unites a selection into the cells of a coarser table, as fragments.
#include "engine/query/plans.h"
#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

const int64_t* KeysOf(Scratch& scratch, GroupKeys group_keys, const Slice& slice, int64_t window) {
  const uint32_t width = group_keys.words.used;
  auto* keys = scratch.Take<int64_t>(size_t{slice.groups} * width);
  scratch->ForEach(slice.groups, [=] HEADCOUNT_KERNEL(size_t i) {
    group_keys.CopyKey(slice.GroupOf(i), keys, i);
    if (window > 0) keys[(i + 1) * width - 1] *= window;
  });
  return keys;
}

}  // namespace

absl::Status RunExtract(Scratch& scratch, const ExtractQuery& query,
                        const std::function<absl::Status(Fragment)>& take) {
  const Side* sides[] = {&query.side};
  const GroupedCells grouped(scratch, sides, query.by, {.group_window = query.window_seconds});
  Schema schema = query.side.sources.front().table->schema();
  schema.dimensions = grouped.labels().by;
  schema.window_seconds = query.window_seconds;
  const auto text = [&](size_t d, int64_t word) { return (*grouped.labels().text[d])[word]; };

  absl::Status status;
  uint32_t done = 0;  // Groups handed over. A slice that is tried again goes on from there.
  const auto extract = [&](Scratch& own, const Slice& slice, bool /*is_settled*/) {
    const Span always[] = {{}};
    const Cell* cells = grouped.Unions(own, slice, 0, always, query.max_precision);
    const int64_t* keys = KeysOf(own, grouped.keys(), slice, query.window_seconds);
    while (status.ok() && done < slice.first_group + slice.groups) {
      own.CheckInterruption();
      const uint32_t at = done - slice.first_group;
      const CellList list{cells + at,
                          keys + size_t{at} * schema.key_words(),
                          {},
                          std::min(slice.groups - at, kFragmentCells)};
      Fragment fragment = PackCells(own, schema, list, text, kFragmentBytes);
      done += fragment.cells;
      status = take(std::move(fragment));
    }
    return status.ok();
  };
  ForEachSlice(scratch, 1, grouped.cells() == 0 ? 0 : grouped.groups(), false, extract);
  return status;
}

}  // namespace headcount::HEADCOUNT_BACKEND
