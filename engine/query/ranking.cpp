#include "engine/query/ranking.h"

#include "engine/query/unions.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// So many rows with the most events are counted first, in the hope that no other can beat them.
uint64_t Favourites(const CountQuery& query) {
  return query.measure == Measure::kDistinct ? uint64_t{4} * query.top + 16 : query.top;
}

// The top by another measure depends on which rows reach `at_least`.
bool TotalsBoundTheTop(const CountQuery& query) {
  return query.top > 0 && (query.measure == Measure::kDistinct || query.at_least == 0);
}

HEADCOUNT_DEVICE uint64_t MostKeys(const Tally& tally) {
  return (tally.seen & Tally::kImported) != 0 ? UINT64_MAX : tally.totals.events;
}

// The step and the RankWords of each of some rows.
struct Ranks {
  static constexpr uint32_t kWidth = 3;

  int64_t* words;

  HEADCOUNT_DEVICE int64_t StepOf(size_t i) const { return words[kWidth * i]; }
  HEADCOUNT_DEVICE void Set(size_t i, uint32_t step, std::array<int64_t, 2> rank) const {
    words[kWidth * i] = step;
    words[kWidth * i + 1] = rank[0];
    words[kWidth * i + 2] = rank[1];
  }
};

Ranks NewRanks(Scratch& scratch, uint32_t count) {
  return {scratch.Take<int64_t>(size_t{Ranks::kWidth} * count)};
}

// The sort is stable, so ties keep their order.
Picked FirstOfEachStep(Scratch& scratch, const Slice& slice, Picked rows, Ranks ranks,
                       uint32_t top) {
  const Permutation order =
      SortRows(scratch, {ranks.words, Ranks::kWidth, Ranks::kWidth}, rows.count);
  const uint32_t count = slice.steps == 1 ? std::min(top, rows.count) : rows.count;
  auto* ranked = scratch.Take<uint32_t>(count);
  auto* marks = scratch.Take<uint32_t>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    ranked[i] = rows.rows[order[i]];
    marks[i] = i < top || ranks.StepOf(order[i - top]) != ranks.StepOf(order[i]) ? 1 : 0;
  });
  return slice.steps == 1 ? Picked{count, {ranked}} : Pick(scratch, marks, count, {ranked});
}

Picked Greatest(Scratch& scratch, const Slice& slice, Counted counted, Measure measure,
                uint32_t top) {
  const Ranks ranks = NewRanks(scratch, counted.rows.count);
  scratch->ForEach(counted.rows.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const uint32_t row = counted.rows.rows[i];
    ranks.Set(i, slice.StepOf(row),
              RankWords(measure, counted.counts[row].distinct, counted.cells[row].totals));
  });
  return FirstOfEachStep(scratch, slice, counted.rows, ranks, top);
}

Picked GreatestByTotals(Scratch& scratch, const Slice& slice, const Tally* tallies, Measure measure,
                        uint32_t top) {
  const Ranks ranks = NewRanks(scratch, slice.rows());
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t row) {
    ranks.Set(row, slice.StepOf(row),
              RankWords(measure, MostKeys(tallies[row]), tallies[row].totals));
  });
  return FirstOfEachStep(scratch, slice, {slice.rows(), {}}, ranks, top);
}

// For each step, the least count among these rows.
const uint64_t* LeastCounts(Scratch& scratch, const Slice& slice, Picked rows,
                            const Estimate* counts) {
  auto* least = scratch.Filled<uint64_t>(slice.steps, 0xff);
  scratch->ForEach(rows.count, [=] HEADCOUNT_KERNEL(size_t i) {
    Everyone::Min(least + rows.rows[i] / slice.groups, counts[rows.rows[i]].distinct);
  });
  return least;
}

// The rows not yet counted that may reach `at_least`, and their step's bar if there are bars.
Picked Challengers(Scratch& scratch, const Slice& slice, const Tally* tallies,
                   const uint32_t* is_counted, const uint64_t* bars, uint64_t at_least) {
  auto* marks = scratch.Take<uint32_t>(slice.rows() + 1);
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t row) {
    const uint64_t most = MostKeys(tallies[row]);
    const bool may_reach =
        most >= at_least && (bars == nullptr || most >= bars[row / slice.groups]);
    marks[row] = may_reach && is_counted[row] == 0 ? 1 : 0;
  });
  return Pick(scratch, marks, slice.rows());
}

void CountRows(Scratch& scratch, Fold& fold, Picked rows, Cell* cells, Estimate* counts,
               uint32_t* is_counted) {
  const Cell* united = fold.Unite(rows);
  const Estimate* found = CountKeys(scratch, united, rows.count);
  scratch->ForEach(rows.count, [=] HEADCOUNT_KERNEL(size_t i) {
    cells[rows.rows[i]] = united[i];
    counts[rows.rows[i]] = found[i];
    is_counted[rows.rows[i]] = 1;
  });
}

Picked Reaching(Scratch& scratch, Counted counted, uint64_t at_least) {
  if (at_least == 0) return counted.rows;
  auto* marks = scratch.Take<uint32_t>(counted.rows.count + 1);
  scratch->ForEach(counted.rows.count, [=] HEADCOUNT_KERNEL(size_t i) {
    marks[i] = counted.counts[counted.rows.rows[i]].distinct >= at_least ? 1 : 0;
  });
  return Pick(scratch, marks, counted.rows.count, counted.rows.rows);
}

}  // namespace

bool HasFewContenders(const CountQuery& query, const Slice& slice) {
  return TotalsBoundTheTop(query) ? slice.groups > 2 * Favourites(query) : query.at_least > 0;
}

Counted CountContenders(Scratch& scratch, Fold& fold, const CountQuery& query, const Slice& slice) {
  auto* cells = scratch.Take<Cell>(slice.rows());
  auto* counts = scratch.Take<Estimate>(slice.rows());
  auto* is_counted = scratch.Filled<uint32_t>(slice.rows() + 1, 0);
  const uint64_t* bars = nullptr;
  if (TotalsBoundTheTop(query)) {
    Scratch temporary = scratch.Nested();
    const Picked favourites =
        GreatestByTotals(temporary, slice, fold.tallies(), query.measure, Favourites(query));
    CountRows(temporary, fold, favourites, cells, counts, is_counted);
    if (query.measure == Measure::kDistinct) {
      const Picked leaders =
          Greatest(temporary, slice, {favourites, cells, counts}, query.measure, query.top);
      bars = LeastCounts(scratch, slice, leaders, counts);
    }
  }
  if (bars != nullptr || !TotalsBoundTheTop(query)) {
    CountRows(scratch, fold,
              Challengers(scratch, slice, fold.tallies(), is_counted, bars, query.at_least), cells,
              counts, is_counted);
  }
  return {Pick(scratch, is_counted, slice.rows()), cells, counts};
}

Picked ChooseRows(Scratch& scratch, const Counted& counted, const CountQuery& query,
                  const Slice& slice) {
  const Picked reaching = Reaching(scratch, counted, query.at_least);
  if (query.top == 0) return reaching;
  return Greatest(scratch, slice, {reaching, counted.cells, counted.counts}, query.measure,
                  query.top);
}

}  // namespace headcount::HEADCOUNT_BACKEND
