#include "engine/primitives/sorting.h"

#include <array>

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kMaxSortWords = kMaxKeyWords + 1;

// The words that one pass sorts by, side by side in 64 bits.
struct Packing {
  struct Place {
    uint32_t word;
    uint32_t shift;
    uint64_t least;
  };
  std::array<Place, kMaxSortWords> places;
  uint32_t count = 0;
  uint32_t bits = 0;
};

template <typename Key>
void SortPass(Scratch& scratch, SortArrays<Key>& arrays, Words rows, uint32_t count,
              const Packing& packing, bool is_first) {
  const SortArrays<Key> to = arrays;
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (is_first) to.values[i] = i;
    if (kLookAhead > 0 && !is_first && i + kLookAhead < count)
      Prefetch(rows[to.values[i + kLookAhead]]);
    const int64_t* row = rows[to.values[i]];
    uint64_t key = 0;
    for (uint32_t p = 0; p < packing.count; ++p) {
      const Packing::Place& place = packing.places[p];
      key |= (static_cast<uint64_t>(row[place.word]) - place.least) << place.shift;
    }
    to.keys[i] = static_cast<Key>(key);
  });
  scratch->SortPairs(arrays, count, packing.bits);
}

template <typename Key>
Permutation SortInPasses(Scratch& scratch, Words rows, uint32_t count,
                         std::span<const Packing> passes, RunStarts* runs) {
  Scratch keys = scratch.Nested();
  SortArrays<Key> arrays{keys.Take<Key>(count), keys.Take<Key>(count),
                         scratch.Take<uint32_t>(count), scratch.Take<uint32_t>(count)};
  for (const Packing& pass : passes) {
    SortPass(scratch, arrays, rows, count, pass, &pass == passes.data());
  }
  if (runs != nullptr) {
    *runs = passes.size() == 1 ? EncodeRuns<Key>(scratch, arrays.keys, count)
                               : EqualRows(scratch, rows, {arrays.values}, count);
  }
  return {arrays.values};
}

// Of each word. There must be rows.
std::vector<Bounds> FindBounds(Scratch& parent, Words rows, uint32_t count) {
  constexpr uint32_t kRowsPerTeam = 1024;
  Scratch scratch = parent.Nested();
  std::vector<Bounds> host(rows.used, {INT64_MAX, INT64_MIN});
  Bounds* bounds = scratch.Copy(host);
  scratch->ForEachTeam((count + kRowsPerTeam - 1) / kRowsPerTeam, TeamSize::kSmall,
                       [=] HEADCOUNT_KERNEL(size_t block, Team team) {
                         const uint32_t first = block * kRowsPerTeam;
                         const uint32_t length = std::min(count - first, +kRowsPerTeam);
                         for (uint32_t word = 0; word < rows.used; ++word) {
                           Bounds own{INT64_MAX, INT64_MIN};
                           for (uint32_t i = team.lane; i < length; i += team.size) {
                             own.least = std::min(own.least, rows[first + i][word]);
                             own.most = std::max(own.most, rows[first + i][word]);
                           }
                           Everyone::Min(&bounds[word].least, own.least);
                           Everyone::Max(&bounds[word].most, own.most);
                         }
                       });
  scratch->Download(host.data(), bounds, host.size() * sizeof(Bounds));
  return host;
}

// `is_last` has count + 1 places, and 1 at the last position of each run. It becomes `owners`.
RunStarts RunsFromMarks(Scratch& scratch, uint32_t* is_last, uint32_t count) {
  const uint32_t runs = scratch.Scan(is_last, count);
  const uint32_t* owners = is_last;
  auto* offsets = scratch.Take<uint32_t>(runs + 1);
  scratch->ForEach(count + 1, [=] HEADCOUNT_KERNEL(size_t i) {
    if (i == 0 || owners[i] != owners[i - 1]) offsets[owners[i]] = i;
  });
  return {runs, offsets, owners};
}

}  // namespace

Permutation SortRows(Scratch& scratch, Words rows, uint32_t count, RunStarts* runs) {
  std::vector<Bounds> bounds;
  if (count > 0 && rows.used > 0) bounds = FindBounds(scratch, rows, count);
  std::vector<Packing> passes;
  for (uint32_t word = bounds.size(); word-- > 0;) {
    const auto least = static_cast<uint64_t>(bounds[word].least);
    const uint32_t bits = BitWidth(static_cast<uint64_t>(bounds[word].most) - least);
    if (bits == 0) continue;
    if (passes.empty() || passes.back().bits + bits > 64) passes.emplace_back();
    Packing& pass = passes.back();
    pass.places[pass.count++] = {word, pass.bits, least};
    pass.bits += bits;
  }
  if (passes.empty()) {
    if (runs != nullptr) *runs = EqualRows(scratch, {rows.words, rows.stride, 0}, {}, count);
    return {};
  }
  return passes.size() == 1 && passes.front().bits <= 32
             ? SortInPasses<uint32_t>(scratch, rows, count, passes, runs)
             : SortInPasses<uint64_t>(scratch, rows, count, passes, runs);
}

RunStarts EqualRows(Scratch& scratch, Words rows, Permutation order, uint32_t count) {
  auto* is_last = scratch.Take<uint32_t>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (kLookAhead > 0 && i + kLookAhead < count) Prefetch(rows[order[i + kLookAhead]]);
    is_last[i] =
        i + 1 == count || !SameWords(rows[order[i]], rows[order[i + 1]], rows.used) ? 1 : 0;
  });
  return RunsFromMarks(scratch, is_last, count);
}

template <typename Key>
RunStarts EncodeRuns(Scratch& scratch, const Key* sorted, uint32_t count) {
  auto* is_last = scratch.Take<uint32_t>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    is_last[i] = i + 1 == count || sorted[i] != sorted[i + 1] ? 1 : 0;
  });
  return RunsFromMarks(scratch, is_last, count);
}
template RunStarts EncodeRuns(Scratch&, const uint32_t*, uint32_t);

SortedKeys SortAndEncode(Scratch& scratch, const uint64_t* keys, uint32_t count) {
  SortArrays<uint64_t> arrays = scratch.TakeSortArrays<uint64_t>(count);
  scratch->Copy(arrays.keys, keys, count * sizeof(uint64_t));
  scratch->Fill(arrays.values, 0, count * sizeof(uint32_t));
  scratch->SortPairs(arrays, count, 64);
  return {arrays.keys, EncodeRuns<uint64_t>(scratch, arrays.keys, count)};
}

Picked Pick(Scratch& scratch, uint32_t* marks, uint32_t count, Permutation among) {
  const uint32_t picked = scratch.Scan(marks, count);
  if (picked == count) return {count, among};
  auto* rows = scratch.Take<uint32_t>(picked);
  scratch->ForEach(picked == 0 ? 0 : count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (marks[i] != marks[i + 1]) rows[marks[i]] = among[i];
  });
  return {picked, {rows}};
}

}  // namespace headcount::HEADCOUNT_BACKEND
