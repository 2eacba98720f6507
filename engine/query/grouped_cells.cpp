#include "engine/query/grouped_cells.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

KeyLayout LayOutKeys(const Side& side, std::span<const Dimension> by,
                     const GroupingOptions& options) {
  for (const Source& source : side.sources) {
    const int64_t window = source.table->schema().window_seconds;
    if (options.window_seconds > 0 && (window == 0 || options.window_seconds % window != 0)) {
      throw Refusal{absl::InvalidArgumentError(
          "the target's window length must be a multiple of each source's")};
    }
  }
  if (options.partition_seconds > 0 &&
      (options.window_seconds <= 0 || options.partition_seconds % options.window_seconds != 0)) {
    throw Refusal{absl::InvalidArgumentError("a partition must be whole windows")};
  }
  KeyLayout layout{options.partition_seconds, options.window_seconds,
                   static_cast<uint32_t>(by.size())};
  layout.text = TextWords::Of(by, layout.first_label());
  return layout;
}

}  // namespace

GroupedCells::GroupedCells(Scratch& scratch, std::span<const Side* const> sides,
                           std::span<const std::string> by, const GroupingOptions& options)
    : sides_(sides),
      by_(OrThrow(GroupDimensions(sides, by))),
      layout_(LayOutKeys(*sides.back(), by_, options)),
      by_time_(options.by_time),
      scan_(scratch, sides, by, options.read_from) {}

Timeline GroupedCells::LayOutSteps(Scratch& scratch, const Stepping& stepping) const {
  const Side& side = *sides_.back();
  std::vector<int64_t> windows;
  windows.reserve(side.sources.size());
  for (const Source& source : side.sources)
    windows.push_back(source.table->schema().window_seconds);
  const Span range = side.selection.range;
  std::optional<Span> data;
  if (by_time_ && !(range.has_start() && range.has_end())) {
    if (const std::optional<Bounds> starts = scan_.FindWindows(scratch, sides_.size() - 1)) {
      const int64_t longest = *std::max_element(windows.begin(), windows.end());
      data = {starts->least, (FloorDivide(starts->most, longest) + 1) * longest};
    }
  }
  return OrThrow(LayOut(stepping, range, data, windows));
}

bool GroupedCells::are_cells() const {
  const Schema& schema = sides_.front()->sources.front().table->schema();
  return by_.size() == schema.dimensions.size() && layout_.window_seconds == schema.window_seconds;
}

const Cell* GroupedCells::Unions(Scratch& scratch, const Groups& groups, const Slice& slice,
                                 uint32_t side, std::span<const Span> spans,
                                 int max_precision) const {
  const auto unite = [&](std::span<const Span> apart) {
    const uint32_t rows = std::max<size_t>(apart.size(), 1) * slice.groups;
    return Fold(scratch, scan_, groups, slice, side, apart).Unite({rows, {}}, max_precision);
  };
  if (!by_time_ || side + 1 < sides_.size()) return unite({});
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
