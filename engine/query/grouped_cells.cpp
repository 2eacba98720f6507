#include "engine/query/grouped_cells.h"

#include <array>
#include <numeric>
#include <set>

#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// Orders the cells of a group by side, then time.
HEADCOUNT_HD int64_t Moment(int64_t side, int64_t time) { return side * 4 * Span::kOpen + time; }

// A member's words: its labels, then its side if there are two, then its window if that matters.
struct Layout {
  uint32_t labels;
  bool has_side;
  int64_t time_unit;  // Windows are counted in these, which keeps the sort short; 0 for none.

  HEADCOUNT_HD uint32_t width() const {
    return labels + (has_side ? 1 : 0) + (time_unit > 0 ? 1 : 0);
  }
};

// One table's share of the members.
struct Share {
  TableState* state;
  uint32_t side;
  Selection selection;
  std::array<uint32_t, kMaxDimensions> words{};  // Of the table's key, for each label.
  Picked picked;
  uint32_t first = 0;
  std::vector<std::shared_ptr<Dictionary>> dictionaries;  // For each label.
  std::vector<size_t> dictionary_sizes;
};

void CopyShare(Scratch& scratch, const Share& share, Layout layout, bool keeps_time, Cell* cells,
               int64_t* words) {
  const CellsView view = share.state->index.view();
  scratch->ForEach(
      share.picked.count, [=, rows = share.picked.rows, first = share.first, from = share.words,
                           side = share.side] HEADCOUNT_KERNEL(size_t i) {
        cells[first + i] = view.cells[rows[i]];
        const int64_t* key = view.KeyOf(rows[i]);
        int64_t* to = words + (first + i) * layout.width();
        for (uint32_t label = 0; label < layout.labels; ++label) *to++ = key[from[label]];
        if (layout.has_side) *to++ = side;
        if (layout.time_unit > 0) {
          *to = keeps_time ? FloorDivide(key[view.key_words - 1], layout.time_unit) : kNullInt;
        }
      });
}

// Replaces the dictionary numbers of one string label by ranks that all the tables share.
void RankLabel(Scratch& parent, const std::vector<Share>& shares, uint32_t label, uint32_t width,
               int64_t* words, GroupLabels& labels) {
  std::vector<std::shared_ptr<const SortedLabels>> sorted;
  for (const Share& share : shares) {
    sorted.push_back(share.dictionaries[label]->Sorted(share.dictionary_sizes[label]));
    labels.owners.push_back(share.dictionaries[label]);
  }
  const SharedOrder order = Interleave(sorted);
  labels.text[label] = order.text;
  for (size_t s = 0; s < shares.size(); ++s) {
    if (shares[s].picked.count == 0) continue;
    Scratch scratch = parent.Nested();
    const uint32_t* ranks = scratch.View(*order.ranks[s]);
    int64_t* column = words + size_t{shares[s].first} * width + label;
    scratch->ForEach(shares[s].picked.count, [=] HEADCOUNT_KERNEL(size_t i) {
      column[i * width] = ranks[column[i * width]];
    });
  }
}

RunStarts FindGroups(Scratch& scratch, Words keys, Permutation order, uint32_t count) {
  if (keys.used == 0) return {1, scratch.Copy(std::array{0U, count}), nullptr};
  auto* is_last = scratch.Take<uint32_t>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    is_last[i] =
        i + 1 == count || !SameWords(keys[order[i]], keys[order[i + 1]], keys.used) ? 1 : 0;
  });
  return RunsFromMarks(scratch, is_last, count);
}

const int64_t* FindMoments(Scratch& scratch, Words rows, Permutation order, uint32_t count,
                           Layout layout) {
  auto* moments = scratch.Take<int64_t>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    const int64_t* row = rows[order[i]] + layout.labels;
    const int64_t side = layout.has_side ? *row++ : 0;
    moments[i] =
        Moment(side, layout.time_unit > 0 && *row != kNullInt ? *row * layout.time_unit : 0);
  });
  return moments;
}

const Range* FindRanges(Scratch& scratch, const Slice& slice, const uint32_t* starts,
                        const int64_t* moments, uint32_t side, std::span<const Span> host_spans) {
  const uint32_t count = host_spans.size() * slice.groups;
  auto* ranges = scratch.Take<Range>(count);
  const Span* spans = moments == nullptr ? nullptr : scratch.Copy(host_spans);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    const uint32_t group = slice.GroupOf(i);
    ranges[i] = {starts[group], starts[group + 1]};
    if (moments == nullptr) return;
    const auto place = [&](int64_t time) {
      return Bisect(starts[group], starts[group + 1],
                    [&](uint32_t k) { return moments[k] < Moment(side, time); });
    };
    ranges[i] = {place(spans[i / slice.groups].start), place(spans[i / slice.groups].end)};
  });
  return ranges;
}

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw Refusal{result.status()};
  return *std::move(result);
}

std::vector<Share> PlanShares(std::span<const Side* const> sides, std::span<const std::string> by,
                              const GroupingOptions& options) {
  std::vector<Share> shares;
  for (uint32_t side = 0; side < sides.size(); ++side) {
    for (const Source& source : sides[side]->sources) {
      Share& share = shares.emplace_back();
      share.state = &DeviceTable::StateOf(*source.table);
      share.side = side;
      share.selection = sides[side]->selection;
      int64_t& start = share.selection.range.start;
      if (side + 1 == sides.size()) start = options.read_from.value_or(start);
      start = std::max(start, source.retained_from);
      for (size_t label = 0; label < by.size(); ++label) {
        share.words[label] = *share.state->schema.Find(by[label]);
      }
    }
  }
  return shares;
}

}  // namespace

GroupedCells::GroupedCells(Scratch& scratch, std::span<const Side* const> sides,
                           std::span<const std::string> by, const GroupingOptions& options)
    : leases_{scratch.operator->(), {}}, last_side_(*sides.back()) {
  labels_.by = ValueOrThrow(GroupDimensions(sides, by));
  labels_.text.resize(by.size());
  std::vector<Share> shares = PlanShares(sides, by, options);
  Layout layout{static_cast<uint32_t>(by.size()), sides.size() > 1, options.group_window};
  int64_t longest_window = 0;
  for (const Source& source : last_side_.sources) {
    const int64_t window = source.table->schema().window_seconds;
    if (options.group_window > 0 && (window == 0 || options.group_window % window != 0)) {
      throw Refusal{absl::InvalidArgumentError(
          "the target's window length must be a multiple of each source's")};
    }
    if (options.by_time) layout.time_unit = std::gcd(layout.time_unit, window);
    longest_window = std::max(longest_window, window);
  }

  uint32_t count = 0;
  uint32_t first_of_last_side = 0;
  Cell* cells = nullptr;
  int64_t* words = nullptr;
  {
    std::set<FairMutex*> mutexes;  // In one order for all.
    for (const Share& share : shares) mutexes.insert(&share.state->mutex);
    std::vector<std::unique_lock<FairMutex>> locks;
    locks.reserve(mutexes.size());
    for (FairMutex* mutex : mutexes) locks.emplace_back(*mutex);
    const Leases until_copied{leases_.device, {}};

    Scratch temporary = scratch.Nested();
    for (Share& share : shares) {
      share.picked = Select(temporary, *share.state, share.selection, false);
      share.first = count;
      if (uint64_t{count} + share.picked.count > kMaxCells) {
        throw Refusal{absl::InvalidArgumentError("a query reads at most 2^30 cells")};
      }
      count += share.picked.count;
      if (share.side + 1 < sides.size()) first_of_last_side = count;
    }
    cells = scratch.Take<Cell>(count);
    words = scratch.Take<int64_t>(size_t{count} * layout.width());
    for (Share& share : shares) {
      const bool keeps_time = share.side + 1 == sides.size() && share.state->schema.windowed();
      CopyShare(scratch, share, layout, keeps_time, cells, words);
      leases_.held.push_back(share.state->Lend());
      for (uint32_t label = 0; label < layout.labels; ++label) {
        share.dictionaries.push_back(share.state->dictionaries[share.words[label]]);
        share.dictionary_sizes.push_back(share.dictionaries.back()->size());
      }
    }
  }

  for (uint32_t label = 0; label < layout.labels; ++label) {
    if (labels_.by[label].type != LabelType::kString) continue;
    RankLabel(scratch, shares, label, layout.width(), words, labels_);
  }
  const Words rows{words, layout.width(), layout.width()};
  const Ordered ordered = SortRows(scratch, rows, count);
  members_ = {cells, ordered.order, count};
  const Words keys{words, layout.width(), layout.labels + (options.group_window > 0 ? 1 : 0)};
  const RunStarts groups = FindGroups(scratch, keys, ordered.order, count);
  groups_ = groups.count;
  keys_ = {keys, ordered.order, groups.offsets};
  if (options.by_time || layout.has_side) {
    moments_ = FindMoments(scratch, rows, ordered.order, count, layout);
  }

  if (!options.by_time || layout.time_unit == 0 || first_of_last_side == count) return;
  const Words times{words + (size_t{first_of_last_side} + 1) * rows.stride - 1, rows.stride, 1};
  const Bounds windows = first_of_last_side == 0
                             ? ordered.bounds.back()
                             : FindBounds(scratch, times, count - first_of_last_side).front();
  if (windows.least == kNullInt) return;  // A table has no windows, which LayOut will report.
  data_ = {windows.least * layout.time_unit,
           (FloorDivide(windows.most * layout.time_unit, longest_window) + 1) * longest_window};
}

Timeline GroupedCells::LayOutSteps(const Stepping& stepping) const {
  std::vector<int64_t> windows;
  windows.reserve(last_side_.sources.size());
  for (const Source& source : last_side_.sources) {
    windows.push_back(source.table->schema().window_seconds);
  }
  return ValueOrThrow(LayOut(stepping, last_side_.selection.range, data_, windows));
}

const Cell* GroupedCells::Unions(Scratch& scratch, const Slice& slice, uint32_t side,
                                 std::span<const Span> spans, int max_precision) const {
  const auto unite = [&](std::span<const Span> apart) {
    Members members = members_;
    members.longest -= std::min(members.longest, groups_ - 1);  // Every other group has one.
    return Unite(scratch, members, FindRanges(scratch, slice, keys_.starts, moments_, side, apart),
                 apart.size() * slice.groups, max_precision);
  };
  const auto overlap = [](const Span& a, const Span& b) { return a.end > b.start; };
  if (std::adjacent_find(spans.begin(), spans.end(), overlap) == spans.end()) return unite(spans);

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
