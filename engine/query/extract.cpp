// Unites a selection into the cells of a coarser table, as fragments.
#include "engine/query/plans.h"
#include "engine/query/sorted_cells.h"
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// As a table has them: with no partition, and with windows in seconds.
template <typename Table>
const int64_t* CellKeys(Scratch& scratch, KeyLayout layout, Table table, const Slice& slice) {
  const uint32_t width = layout.width() - layout.first_label();
  auto* keys = scratch.Take<int64_t>(size_t{slice.groups} * width);
  scratch->ForEach(slice.groups, [=] HEADCOUNT_KERNEL(size_t i) {
    if (kLookAhead > 0 && i + kLookAhead < slice.groups) {
      Prefetch(table.KeyOf(slice.first_group + i + kLookAhead));
    }
    const int64_t* key = table.KeyOf(slice.first_group + i) + layout.first_label();
    for (uint32_t w = 0; w < width; ++w) {
      keys[i * width + w] = w < layout.labels ? key[w] : key[w] * layout.window_seconds;
    }
  });
  return keys;
}

void CheckSourcesNestIn(Scratch& scratch, const Scan& scan, const Windows& target) {
  if (target.seconds() == 0) return;
  for (const ScanSource& source : scan.sources()) {
    if (source.view.window_seconds == 0 || target.seconds() % source.view.window_seconds != 0) {
      throw Refusal{absl::InvalidArgumentError(
          "the target's window length must be a multiple of each source's")};
    }
    if (source.windows->runs().empty() || source.windows.get() == &target) continue;
    if (const std::optional<Bounds> starts = scan.FindWindows(scratch, source.side)) {
      OrThrow(source.windows->CheckNestsIn(target, {starts->least, starts->most + 1}));
    }
  }
}

void SplitByTime(Scratch& scratch, GroupedCells& grouped, const ExtractQuery& query) {
  const ScanSource& first = grouped.scan().sources().front();
  std::shared_ptr<const Windows> windows = query.has_own_windows ? first.windows : query.windows;
  int64_t partition_seconds = query.partition_seconds;
  if (query.stepping.every) {
    partition_seconds = first.view.window_seconds;
    windows = std::make_shared<Windows>(
        Windows::Of(partition_seconds, grouped.LayOutSteps(scratch, query.stepping).steps));
  } else {
    if (windows == nullptr) windows = std::make_shared<Windows>(query.window_seconds);
    CheckSourcesNestIn(scratch, grouped.scan(), *windows);
  }
  scratch.Hold(windows);
  grouped.SplitBy(scratch, *windows, partition_seconds);
}

// The one group of a query without key words exists even if it has no cells.
bool IsVoid(Scratch& scratch, const GroupedCells& grouped, const Groups& groups) {
  if (groups.table.layout.width() > 0) return false;
  Scratch own = scratch.Nested();
  return own.Read(grouped.Unions(own, groups, {0, 1, 0, 1}, 0, {}, kMinPrecision)).is_void();
}

}  // namespace

absl::Status RunExtract(Scratch& scratch, const ExtractQuery& query,
                        const std::function<absl::Status(Fragment)>& take, size_t fragment_bytes) {
  const Side* sides[] = {&query.side};
  GroupedCells grouped(scratch, sides, query.by, {.by_time = query.stepping.every.has_value()});
  SplitByTime(scratch, grouped, query);
  Schema schema = query.side.sources.front().table->schema();
  schema.dimensions = grouped.by();
  schema.window_seconds = grouped.layout().window_seconds;

  absl::Status status;
  const auto hand_over = [&](Scratch& of_range, const auto& table, uint32_t groups,
                             size_t row_limit, auto unite) {
    uint32_t done = 0;  // Groups handed over. A slice that is tried again goes on from there.
    const auto extract = [&](Scratch& own, const Slice& slice, bool /*is_settled*/) {
      const Cell* cells = unite(own, slice);
      const int64_t* keys = CellKeys(own, grouped.layout(), table, slice);
      while (status.ok() && done < slice.first_group + slice.groups) {
        own.CheckInterruption();
        const uint32_t at = done - slice.first_group;
        CellList rest{cells + at, keys + size_t{at} * schema.key_words(), {}, slice.groups - at};
        Fragment fragment = PackFront(own, schema, rest, fragment_bytes);
        done += fragment.cells;
        // Not thrown, or a lack of memory there would pass for one that smaller slices can mend.
        status = Catching([&] { return take(std::move(fragment)); });
      }
      return status.ok();
    };
    ForEachSlice(of_range, 1, groups, false, extract, row_limit);
  };
  const auto by_folding = [&](Scratch& of_range, const Groups& groups) {
    if (IsVoid(of_range, grouped, groups)) return true;
    hand_over(of_range, groups.table, groups.count, kUsualSliceRows,
              [&](Scratch& own, const Slice& slice) {
                return grouped.Unions(own, groups, slice, 0, {}, query.max_precision);
              });
    return status.ok();
  };
  const Entries all = grouped.scan().All();
  const auto by_sorting = [&](const KeyRange& range) {
    Scratch of_range = scratch.Nested();
    const auto sorted = Catching([&]() -> absl::StatusOr<std::optional<SortedCells>> {
      return SortedCells::Of(of_range, all, grouped.layout(), range);
    });
    if (absl::IsResourceExhausted(sorted.status()) || !OrThrow(sorted)) return false;
    const SortedCells& cells = **sorted;
    // These slices need no scan each, so they can be small.
    hand_over(of_range, cells, cells.groups(), CellsAtOnce(),
              [&](Scratch& own, const Slice& slice) {
                return cells.Unions(own, slice, query.max_precision);
              });
    return true;
  };

  if (!grouped.are_cells() || grouped.layout().width() == 0) {
    grouped.ForEachRange(scratch, by_folding);
    return status;
  }
  // A range that cannot be sorted meets many blocks, which its neighbours are likely to meet too.
  // So with each such range in a row, twice as many are folded together.
  const std::vector<KeyRange> ranges = SortedCells::Ranges(scratch, all, grouped.layout());
  for (size_t next = 0, joined = 1; status.ok() && next < ranges.size();) {
    if (by_sorting(ranges[next])) {
      ++next;
      joined = 1;
      continue;
    }
    const size_t end = std::min(next + joined, ranges.size());
    grouped.ForEachRange(scratch, by_folding, {ranges[next].least, ranges[end - 1].end});
    next = end;
    joined *= 2;
  }
  return status;
}

uint64_t RunCountGroups(Scratch& scratch, const ExtractQuery& query) {
  const Side* sides[] = {&query.side};
  GroupedCells grouped(scratch, sides, query.by, {.by_time = query.stepping.every.has_value()});
  SplitByTime(scratch, grouped, query);
  uint64_t count = 0;
  grouped.ForEachRange(scratch, [&](Scratch& own, const Groups& groups) {
    if (!IsVoid(own, grouped, groups)) count += groups.count;
    return true;
  });
  return count;
}

}  // namespace headcount::HEADCOUNT_BACKEND
