// Goes through a tile in stretches of cells that a query cannot tell apart.
//
// A block is sorted, so most queries see long stretches: all its cells if they have no groups, or
// those of one site if they group by site. A stretch is tested, looked up and added as one cell.
#pragma once

#include "engine/query/parts.h"

namespace headcount::HEADCOUNT_BACKEND {

// What a query tells cells apart by, beside its conditions.
struct Grouping {
  KeyLayout layout;
  // They ascend and do not overlap. None stands for all time.
  const Span* spans = nullptr;
  uint32_t span_count = 0;
};

class StretchCursor {
 public:
  HEADCOUNT_DEVICE StretchCursor(const Wave& wave, const Grouping& grouping, uint32_t tile,
                                 Team team)
      : share_(wave.Tile(tile)),
        reader_(wave.parts[share_.part]),
        grouping_(grouping),
        is_timeless_(reader_.part().source->window_seconds == 0) {
    is_shared_ = team.size > 1 && IsOneLightStretch();
    if (!is_shared_) share_ = share_.For(team);
    stretch_.end = alike_end_ =
        reader_.RulesOut(share_.begin, share_.end) ? share_.end : share_.begin;
  }

  // Whether every thread of the team sees the whole tile, and not its own share.
  HEADCOUNT_DEVICE bool is_shared() const { return is_shared_; }
  HEADCOUNT_DEVICE uint32_t part() const { return share_.part; }
  HEADCOUNT_DEVICE const CellReader& reader() const { return reader_; }
  HEADCOUNT_DEVICE Stretch stretch() const { return stretch_; }
  HEADCOUNT_DEVICE uint32_t span() const { return span_; }

  // Moves to the next stretch that counts and lies in a span. False at the end.
  HEADCOUNT_DEVICE bool Next() {
    while (stretch_.end < share_.end) {
      const uint32_t cell = stretch_.end;
      if (cell == alike_end_) alike_end_ = AlikeUntil(cell);
      stretch_ = {cell, PeriodUntil(cell)};
      if (span_ != kNoSpan && reader_.Counts(cell)) return true;
    }
    return false;
  }

 private:
  static constexpr uint32_t kNoSpan = ~0U;

  // Calls visit(column) for those that end a stretch by changing. Later labels change more often.
  template <typename Visit>
  HEADCOUNT_DEVICE void ForEachWatched(Visit visit) const {
    for (uint32_t rest = reader_.part().watched; rest != 0;) {
      const uint32_t dimension = BitWidth(rest) - 1;
      visit(reader_.block().header().first_label_column + dimension);
      rest ^= 1U << dimension;
    }
    visit(kShapeColumn);
  }

  HEADCOUNT_DEVICE uint32_t AlikeUntil(uint32_t cell) const {
    const BlockView& block = reader_.block();
    if (!reader_.part().is_block || block.ShapeAt(cell).dense()) return cell + 1;
    uint32_t end = share_.end;
    ForEachWatched([&](uint32_t column) { end = block.SameUntil(column, cell, end); });
    return end;
  }

  HEADCOUNT_DEVICE uint32_t PeriodUntil(uint32_t cell) {
    if (!is_timeless_ && !IsInPeriod(reader_.WindowAt(cell))) FindPeriod(reader_.WindowAt(cell));
    if (is_timeless_) return alike_end_;
    ++cell;
    while (cell < alike_end_ && IsInPeriod(reader_.WindowAt(cell))) ++cell;
    return cell;
  }

  HEADCOUNT_DEVICE bool IsInPeriod(int64_t window) const {
    return window >= period_.start && window < period_.end;
  }

  // The time about a window in which no span, group or condition begins or ends.
  HEADCOUNT_DEVICE void FindPeriod(int64_t window) {
    period_ = {INT64_MIN, INT64_MAX};
    const auto cut = [&](int64_t time) {
      if (time <= window) period_.start = std::max(period_.start, time);
      if (time > window) period_.end = std::min(period_.end, time);
    };
    const auto cut_ends = [&](Span span) {
      cut(span.start);
      cut(span.end);
    };
    if (const Span* spans = grouping_.spans; grouping_.span_count > 0) {
      span_ = Bisect(0, grouping_.span_count, [&](uint32_t i) { return spans[i].end <= window; });
      if (span_ > 0) cut(spans[span_ - 1].end);
      if (span_ < grouping_.span_count) cut_ends(spans[span_]);
      if (span_ == grouping_.span_count || window < spans[span_].start) span_ = kNoSpan;
    }
    const ScanPart& part = reader_.part();
    if (!part.is_block) return;
    const auto cut_by = [&](int64_t unit) {
      if (unit == 0) return;
      const int64_t start = FloorDivide(window, unit) * unit;
      cut_ends({start, start + unit});
    };
    cut_by(grouping_.layout.partition_seconds);
    cut_by(grouping_.layout.window_seconds);
    if (!part.is_selected) cut_ends(part.source->selection.range);
    for (uint32_t t = part.first_tombstone; t < part.end_tombstone; ++t) {
      cut_ends(part.source->tombstones[t].range);
    }
    is_timeless_ = IsInPeriod(part.windows.least) && IsInPeriod(part.windows.most);
  }

  // As far as the tile's header shows.
  HEADCOUNT_DEVICE bool IsOneLightStretch() {
    if (!reader_.part().is_block) return false;
    const BlockView& block = reader_.block();
    bool varies = false;
    ForEachWatched([&](uint32_t column) { varies |= block.RunOf(column, share_.begin).width > 0; });
    if (varies) return false;
    if (!is_timeless_) FindPeriod(reader_.WindowAt(share_.begin));
    const Stretch all{share_.begin, share_.end};
    return is_timeless_ && !IsLarge(block.SketchOf(all), all.cells());
  }

  Wave::Share share_;
  const CellReader reader_;
  const Grouping grouping_;
  Stretch stretch_{};
  uint32_t alike_end_ = 0;  // Of the cells with the stretch's shape and watched labels.
  Span period_{0, 0};
  uint32_t span_ = 0;
  bool is_timeless_;  // All the part's windows are in one period.
  bool is_shared_ = false;
};

}  // namespace headcount::HEADCOUNT_BACKEND
