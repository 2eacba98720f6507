#include "engine/query/unions.h"

#include "engine/primitives/sketches.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kLeastPiece = 16;
constexpr uint32_t kBlockPlaces = 4;

enum UnionNeed : int { kUnionBytes, kUnionBuilds };

size_t RoundBytes(const Scratch& scratch) {
  return std::min<size_t>(Device::kUnionBytes, scratch.budget().limit() / 12);
}

// One team makes each union. A range with one sketch in it shares that sketch.
const Cell* UniteDirectly(Scratch& scratch, Members members, const Range* ranges, uint32_t count,
                          uint8_t max_precision, uint32_t results) {
  auto* united = scratch.Take<Cell>(count);
  Scratch temporary = scratch.Nested();
  auto* needs = temporary.Take<Sums>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    Cell sum{{.precision = max_precision}, {}};
    Sketch last;
    uint32_t sketches = 0;
    uint64_t tokens = 0;
    for (uint32_t k = ranges[i].begin; k < ranges[i].end; ++k) {
      const Cell& member = members[k];
      sum.totals = sum.totals + member.totals;
      sum.sketch.Admit(member.sketch);
      if (member.sketch.empty()) continue;
      last = member.sketch;
      tokens += member.sketch.count;
      ++sketches;
    }
    needs[i] = {};
    if (sketches == 1 && last.precision == sum.sketch.precision) {
      last.flags |= sum.sketch.flags;
      sum.sketch = last;
    } else if (sketches > 0) {
      if (sum.sketch.dense()) {
        sum.sketch.MakeDense();
      } else {
        MakeRoomForUnion(sum.sketch, tokens);
      }
      needs[i] = {{sum.sketch.bytes(), 1}};
    }
    united[i] = sum;
  });
  if (members.longest <= 1 && max_precision == kMaxPrecision) return united;

  const Sums need = scratch.Scan(needs, count);
  if (need.of[kUnionBuilds] == 0) return united;
  LimitRound(scratch, need.of[kUnionBytes], results);
  char* room = scratch.Take<char>(need.of[kUnionBytes]);
  const bool are_large = need.of[kUnionBytes] >= need.of[kUnionBuilds] * 4096;
  scratch->ForEachTeam(count, are_large ? TeamSize::kLarge : TeamSize::kSmall,
                       [=] HEADCOUNT_KERNEL(size_t i, Team team) {
                         if (needs[i].of[kUnionBuilds] == needs[i + 1].of[kUnionBuilds]) return;
                         const Range range = ranges[i];
                         Sketch sketch = united[i].sketch;
                         sketch.data = room + needs[i].of[kUnionBytes];
                         sketch = Build(team, sketch, range.end - range.begin, [&](uint32_t k) {
                           return members[range.begin + k].sketch;
                         });
                         if (team.lane == 0) united[i].sketch = sketch;
                       });
  return united;
}

// For each list of places, its union in every group.
const Cell* UniteLists(Scratch& scratch, const Cell* cells, uint32_t groups,
                       const std::vector<std::vector<uint32_t>>& lists) {
  std::vector<uint32_t> flat(lists.size() + 1);  // Where each list starts, and then the lists.
  size_t longest = 0;
  for (size_t i = 0; i < lists.size(); ++i) {
    flat[i + 1] = flat[i] + lists[i].size();
    flat.insert(flat.end(), lists[i].begin(), lists[i].end());
    longest = std::max(longest, lists[i].size());
  }
  Scratch temporary = scratch.Nested();
  const uint32_t count = lists.size() * groups;
  const uint32_t* starts = temporary.Copy(flat);
  const uint32_t* places = starts + lists.size() + 1;
  auto* order = temporary.Take<uint32_t>(size_t{flat[lists.size()]} * groups);
  auto* ranges = temporary.Take<Range>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    const uint32_t start = starts[i / groups];
    const uint32_t length = starts[i / groups + 1] - start;
    const uint32_t group = i % groups;
    const uint32_t begin = start * groups + group * length;
    ranges[i] = {begin, begin + length};
    for (uint32_t k = 0; k < length; ++k) order[begin + k] = places[start + k] * groups + group;
  });
  return Unite(scratch, {cells, {order}, static_cast<uint32_t>(longest)}, ranges, count);
}

void AppendPlaces(std::vector<uint32_t>& list, uint32_t begin, uint32_t end) {
  for (uint32_t place = begin; place < end; ++place) list.push_back(place);
}

}  // namespace

void LimitRound(const Scratch& scratch, uint64_t bytes, uint32_t results) {
  if (results > 1 && bytes > RoundBytes(scratch)) {
    throw Refusal{absl::ResourceExhaustedError("the unions are too large to make at once")};
  }
}

// A long range is cut into pieces, enough to keep the device busy, and their unions are united.
const Cell* Unite(Scratch& scratch, Members members, const Range* ranges, uint32_t count,
                  int max_precision) {
  if (members.longest <= kLeastPiece || count == 0) {
    return UniteDirectly(scratch, members, ranges, count, max_precision, count);
  }
  Scratch temporary = scratch.Nested();
  auto* lengths = temporary.Take<uint32_t>(count + 1);
  auto* firsts = temporary.Take<uint32_t>(count + 1);
  scratch->ForEach(
      count, [=] HEADCOUNT_KERNEL(size_t i) { lengths[i] = ranges[i].end - ranges[i].begin; });
  scratch.ScanOnly(lengths, count);
  const uint32_t teams = std::clamp<size_t>(RoundBytes(scratch) >> 20, 2, Device::BusyTeams());
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    const uint32_t piece = std::max(lengths[count] / teams + 1, +kLeastPiece);
    firsts[i] = std::max(1U, (lengths[i + 1] - lengths[i] + piece - 1) / piece);
  });
  const uint32_t pieces = scratch.Scan(firsts, count);
  if (pieces == count) return UniteDirectly(scratch, members, ranges, count, max_precision, count);

  auto* parts = temporary.Take<Range>(pieces);
  auto* wholes = temporary.Take<Range>(count);
  scratch->ForEach(pieces, [=] HEADCOUNT_KERNEL(size_t p) {
    const uint32_t i = Bisect(1, count, [&](uint32_t k) { return firsts[k] <= p; }) - 1;
    const uint64_t length = ranges[i].end - ranges[i].begin;
    const uint32_t shares = firsts[i + 1] - firsts[i];
    const uint32_t share = p - firsts[i];
    parts[p] = {static_cast<uint32_t>(ranges[i].begin + length * share / shares),
                static_cast<uint32_t>(ranges[i].begin + length * (share + 1) / shares)};
    if (share == 0) wholes[i] = {firsts[i], firsts[i + 1]};
  });
  const Cell* partial = UniteDirectly(scratch, members, parts, pieces, max_precision, count);
  return Unite(scratch, {partial, {}, pieces - count + 1}, wholes, count);
}

// A long range is a few places, then some whole blocks of places, then a few more. The ranges of
// blocks are the same problem at a quarter of the size.
const Cell* UniteSliding(Scratch& scratch, const Cell* cells, uint32_t groups, uint32_t length,
                         const std::vector<Range>& ranges) {
  std::vector<Range> inner;
  std::vector<std::vector<uint32_t>> lists;
  for (const Range& range : ranges) {
    std::vector<uint32_t>& list = lists.emplace_back();
    if (range.end - range.begin <= 2 * kBlockPlaces) {
      AppendPlaces(list, range.begin, range.end);
      continue;
    }
    const Range blocks{(range.begin + kBlockPlaces - 1) / kBlockPlaces, range.end / kBlockPlaces};
    if (inner.empty() || inner.back().begin != blocks.begin || inner.back().end != blocks.end) {
      inner.push_back(blocks);
    }
    AppendPlaces(list, range.begin, blocks.begin * kBlockPlaces);
    list.push_back(length + inner.size() - 1);
    AppendPlaces(list, blocks.end * kBlockPlaces, range.end);
  }
  if (inner.empty()) return UniteLists(scratch, cells, groups, lists);

  std::vector<std::vector<uint32_t>> blocks(length / kBlockPlaces);
  for (uint32_t b = 0; b < blocks.size(); ++b) {
    AppendPlaces(blocks[b], b * kBlockPlaces, (b + 1) * kBlockPlaces);
  }
  const Cell* middles = UniteSliding(scratch, UniteLists(scratch, cells, groups, blocks), groups,
                                     blocks.size(), inner);
  Scratch temporary = scratch.Nested();
  const size_t own = size_t{length} * groups;
  auto* all = temporary.Take<Cell>(own + inner.size() * groups);
  scratch->Copy(all, cells, own * sizeof(Cell));
  scratch->Copy(all + own, middles, inner.size() * groups * sizeof(Cell));
  return UniteLists(scratch, all, groups, lists);
}

}  // namespace headcount::HEADCOUNT_BACKEND
