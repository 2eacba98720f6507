#include "engine/query/grouped_cells.h"

namespace headcount::HEADCOUNT_BACKEND {

GroupedCells::GroupedCells(Scratch& scratch, std::span<const Side* const> sides,
                           std::span<const std::string> by, const GroupingOptions& options)
    : sides_(sides),
      by_time_(options.by_time),
      first_stepped_(options.steps_both ? 0 : sides.size() - 1),
      scan_(scratch, sides, by, options.read_from),
      layout_{.labels = static_cast<uint32_t>(by.size()), .text = TextWords::Of(scan_.shape().by)} {
}

void GroupedCells::SplitBy(Scratch& scratch, const Windows& windows, int64_t partition_seconds) {
  const int64_t length = windows.seconds();
  if (partition_seconds > 0 && (length <= 0 || partition_seconds % length != 0)) {
    throw Refusal{absl::InvalidArgumentError("a partition must be whole windows")};
  }
  if (length == 0) return;
  layout_.partition_seconds = partition_seconds;
  layout_.window_seconds = length;
  layout_.text = TextWords::Of(by(), layout_.first_label());
  layout_.windows = &windows;
  layout_.runs = scratch.View(windows.runs());
  layout_.run_count = windows.runs().size();
}

Timeline GroupedCells::LayOutSteps(Scratch& scratch, const Stepping& stepping) const {
  std::vector<const Windows*> windows;
  int64_t longest = 0;
  for (const ScanSource& source : scan_.sources()) {
    if (source.side < first_stepped_) continue;
    windows.push_back(source.windows.get());
    longest = std::max(longest, source.view.window_seconds);
  }
  const Span range = sides_.back()->selection.range;
  const bool is_open = by_time_ && !(range.has_start() && range.has_end());
  std::optional<Span> data;
  for (uint32_t side = first_stepped_; is_open && side < sides_.size(); ++side) {
    const std::optional<Bounds> starts = scan_.FindWindows(scratch, side);
    if (!starts) continue;
    const Span own{starts->least, (FloorDivide(starts->most, longest) + 1) * longest};
    data = data ? Span{std::min(data->start, own.start), std::max(data->end, own.end)} : own;
  }
  return OrThrow(LayOut(stepping, range, data, windows));
}

bool GroupedCells::are_cells() const {
  const Schema& schema = *scan_.shape().sources.front().own;
  return by().size() >= schema.dimensions.size() && layout_.window_seconds == schema.window_seconds;
}

const Cell* GroupedCells::Unions(Scratch& scratch, const Groups& groups, const Slice& slice,
                                 uint32_t side, std::span<const Span> spans,
                                 int max_precision) const {
  const auto unite = [&](std::span<const Span> apart) {
    const uint32_t rows = std::max<size_t>(apart.size(), 1) * slice.groups;
    return Fold(scratch, scan_, groups, slice, side, apart).Unite({rows, {}}, max_precision);
  };
  if (!by_time_ || side < first_stepped_) return unite({});
  if (!AnyOverlap(spans)) return unite(spans);

  // Cut time at every end of a span, unite the cells of each piece once, and slide over the pieces.
  std::vector<int64_t> cuts;
  for (const Span& span : spans) cuts.insert(cuts.end(), {span.start, span.end});
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  std::vector<Span> pieces;
  for (size_t i = 1; i < cuts.size(); ++i) pieces.push_back({cuts[i - 1], cuts[i]});
  const auto place = [&](int64_t time) {
    return static_cast<uint32_t>(std::lower_bound(cuts.begin(), cuts.end(), time) - cuts.begin());
  };
  std::vector<Range> ranges;
  ranges.reserve(spans.size());
  for (const Span& span : spans) ranges.push_back({place(span.start), place(span.end)});
  return UniteSliding(scratch, unite(pieces), slice.groups, pieces.size(), ranges);
}

}  // namespace headcount::HEADCOUNT_BACKEND
