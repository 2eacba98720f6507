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

// What a row must beat to be in its step's top. Of equal counts, the earlier row wins.
struct Bar {
  uint64_t least = UINT64_MAX;
  uint32_t last_row = 0;

  HEADCOUNT_DEVICE bool MayYieldTo(uint64_t count, uint32_t row) const {
    return count > least || (count == least && row < last_row);
  }
};

const Bar* BarsOf(Scratch& scratch, const Slice& slice, Picked leaders, const Estimate* counts) {
  Bar* bars = scratch.Copy(std::vector<Bar>(slice.steps));
  scratch->ForEach(leaders.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const uint32_t row = leaders.rows[i];
    Everyone::Min(&bars[row / slice.groups].least, counts[row].distinct);
    Everyone::Max(&bars[row / slice.groups].last_row, row);
  });
  return bars;
}

// The rows not yet counted that may reach `at_least`, and pass their step's bar if there are bars.
Picked Challengers(Scratch& scratch, const Slice& slice, const Tally* tallies,
                   const uint32_t* is_counted, const Bar* bars, uint64_t at_least) {
  auto* marks = scratch.Take<uint32_t>(slice.rows() + 1);
  scratch->ForEach(slice.rows(), [=] HEADCOUNT_KERNEL(size_t row) {
    const uint64_t most = MostKeys(tallies[row]);
    const bool may_reach =
        most >= at_least && (bars == nullptr || bars[row / slice.groups].MayYieldTo(most, row));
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
  const Bar* bars = nullptr;
  if (TotalsBoundTheTop(query)) {
    Scratch temporary = scratch.Nested();
    const Picked favourites =
        GreatestByTotals(temporary, slice, fold.tallies(), query.measure, Favourites(query));
    CountRows(temporary, fold, favourites, cells, counts, is_counted);
    if (query.measure == Measure::kDistinct) {
      const Picked leaders =
          Greatest(temporary, slice, {favourites, cells, counts}, query.measure, query.top);
      bars = BarsOf(scratch, slice, leaders, counts);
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
