#include "engine/query/groups.h"

#include "common/id.h"
#include "engine/primitives/dictionary.h"
#include "engine/query/keyed_stretches.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kLeastCapacity = 2;
// In a slot: its group has no key of its own yet, but is that of | part (17) | cell (14) |.
constexpr uint32_t kCellBit = 1U << 31;

HEADCOUNT_DEVICE void ReadClaimedKey(const Wave& wave, const KeyLayout& layout, uint32_t claim,
                                     int64_t* key) {
  CellReader(wave.parts[(claim - kCellBit) / kBlockCells])
      .ReadKey(layout, claim % kBlockCells, key);
}

// The first cell to come with a new key claims a slot. They are counted in `claims`, and it gives
// up once that passes `room`.
// Its threads must not go in step: one that finds the table full ends only by the others' counts.
void ClaimSlots(Scratch& scratch, const Wave& wave, GroupTable table, KeyFilter filter,
                uint32_t numbered, uint32_t* claims, uint32_t room) {
  scratch->ForEachTeam(
      wave.tiles, wave.TeamFor(room), [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
        if (Everyone::LoadFresh(claims) > room) return;
        const KeyLayout layout = table.layout;
        KeyedCursor::Keys keys;
        KeyedCursor cursor(wave, {layout}, table, numbered, false, tile, team, keys);
        if (cursor.is_shared() && team.lane > 0) return;

        uint32_t claimed = 0;
        while (cursor.Next()) {
          const KeyedStretch& item = cursor.item();
          const uint32_t cell = item.stretch.begin;
          const int64_t* key = item.key;
          if (!item.has_new_key || !filter.Passes(layout, key)) continue;
          const uint64_t hash = item.hash;
          const uint64_t own = hash << 32 | kCellBit | (cursor.part() * kBlockCells + cell);
          for (uint32_t probes = 1;; ++probes) {
            uint64_t* slot = table.SlotOf(hash, probes - 1);
            uint64_t entry = Everyone::Load(slot);
            if (entry == GroupTable::kFree)
              entry = Everyone::CompareSwap(slot, +GroupTable::kFree, own);
            if (entry == GroupTable::kFree) {
              ++claimed;
              break;
            }
            if (entry >> 32 == own >> 32) {
              const auto found = static_cast<uint32_t>(entry);
              int64_t other[kMaxGroupWords];
              if (found >= kCellBit) ReadClaimedKey(wave, layout, found, other);
              if (table.Same(found >= kCellBit ? other : table.KeyOf(found), key)) break;
            }
            if (probes % 32 != 0) continue;
            if (Everyone::Add(claims, claimed) + claimed > room) return;
            claimed = 0;
          }
        }
        if (claimed > 0) Everyone::Add(claims, claimed);
      });
}

// Whether to take so many groups in the order of their cells. They are then read faster, and those
// of one segment need no other sort. On a GPU, few would not repay the launches.
bool KeepsCellOrder(uint32_t groups) { return kLookAhead > 0 || groups > kManyGroups; }

// Makes groups of `count` claims, numbered from `first`.
void SettleClaims(Scratch& scratch, const Wave& wave, GroupTable table, int64_t* keys,
                  uint32_t first, uint32_t count) {
  const uint32_t slots = table.slot_mask + 1;
  auto* places = scratch.Take<uint32_t>(slots + 1);
  scratch->ForEach(slots, [=] HEADCOUNT_KERNEL(size_t i) {
    places[i] = table.slots[i] != GroupTable::kFree && (table.slots[i] & kCellBit) != 0 ? 1 : 0;
  });
  scratch.ScanOnly(places, slots);
  SortArrays<uint32_t> cells = scratch.TakeSortArrays<uint32_t>(count);  // With their slots.
  scratch->ForEach(slots, [=] HEADCOUNT_KERNEL(size_t i) {
    if (places[i] == places[i + 1] || places[i] >= count) return;
    cells.keys[places[i]] = table.slots[i];
    cells.values[places[i]] = i;
  });
  if (KeepsCellOrder(count))
    scratch->SortPairs(cells, count, BitWidth(wave.count * kBlockCells - 1));
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (kLookAhead > 0 && i + kLookAhead < count)
      Prefetch(table.slots + cells.values[i + kLookAhead]);
    const uint32_t group = first + i;
    ReadClaimedKey(wave, table.layout, cells.keys[i], keys + size_t{group} * table.layout.width());
    uint64_t& entry = table.slots[cells.values[i]];
    entry = entry >> 32 << 32 | group;
  });
}

bool AreInOrder(Scratch& scratch, GroupTable table, uint32_t count) {
  auto* descents = scratch.Filled<uint32_t>(1, 0);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (i == 0 || Everyone::Load(descents) != 0) return;
    if (IsBefore(table.layout, table.KeyOf(i), table.KeyOf(i - 1))) Everyone::Store(descents, 1U);
  });
  return scratch.Read(descents) == 0;
}

// Numbers the groups anew, in order of key. True if their slots may now be wrong.
bool SortGroups(Scratch& parent, GroupTable table, int64_t* keys, uint32_t count) {
  Scratch scratch = parent.Nested();
  const uint32_t width = table.layout.width();
  if (KeepsCellOrder(count) && AreInOrder(scratch, table, count)) return false;
  const Permutation order = SortKeys(scratch, {keys, width, width}, table.layout.text, count);
  if (order.rows == nullptr) return false;
  auto* sorted = scratch.Take<int64_t>(size_t{count} * width);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    for (uint32_t w = 0; w < width; ++w) sorted[i * width + w] = table.KeyOf(order[i])[w];
  });
  scratch->Copy(keys, sorted, size_t{count} * width * sizeof(int64_t));
  return true;
}

// Into no more slots than they need, which are then more often in a cache.
GroupTable EnterGroups(Scratch& parent, GroupTable table, uint32_t count) {
  Scratch scratch = parent.Nested();
  table.slot_mask = SlotsFor(std::max(count, 1U)) - 1;
  scratch->Fill(table.slots, 0xff, (size_t{table.slot_mask} + 1) * sizeof(uint64_t));
  auto* hashes = scratch.Take<uint64_t>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t group) {
    for (uint32_t w = 0; kLookAhead > 0 && group + kLookAhead < count && w < table.layout.width();
         ++w) {
      if (table.layout.text[w]) Prefetch(TextBytes(table.KeyOf(group + kLookAhead)[w]));
    }
    hashes[group] = table.HashOf(table.KeyOf(group));
  });
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t group) {
    if (kLookAhead > 0 && group + kLookAhead < count)
      Prefetch(table.SlotOf(hashes[group + kLookAhead]));
    const uint64_t entry = hashes[group] << 32 | group;
    for (uint32_t probes = 0;; ++probes) {
      uint64_t* place = table.SlotOf(hashes[group], probes);
      if (Everyone::CompareSwap(place, +GroupTable::kFree, entry) == GroupTable::kFree) return;
    }
  });
  return table;
}

// Points the keys at the dictionary's copies of their strings.
void CopyLabels(Scratch& parent, const KeyLayout& layout, int64_t* keys, uint32_t count,
                Dictionary& dictionary) {
  for (uint32_t w = 0; w < layout.width(); ++w) {
    if (!layout.text[w]) continue;
    Scratch scratch = parent.Nested();
    dictionary.Resolve(scratch, {keys + w, layout.width(), count});
    dictionary.Keep(scratch);
  }
}

struct Discovery {
  Groups groups;
  bool is_whole;  // Otherwise the groups are a sample, and cannot be looked up.
};

Discovery Discover(Scratch& scratch, const Entries& entries, const KeyLayout& layout,
                   const KeyRange& range, uint32_t capacity, bool wants_sample) {
  static const uint64_t kSalt = NewId();
  const size_t slots = SlotsFor(capacity);
  auto* keys = scratch.Take<int64_t>(size_t{capacity} * layout.width());
  Discovery found{{{layout, keys, scratch.Filled<uint64_t>(slots, 0xff),
                    static_cast<uint32_t>(slots - 1), kSalt},
                   range},
                  true};
  const GroupTable& table = found.groups.table;
  uint32_t& count = found.groups.count;
  // The keys' text must outlast the waves that it came in, and equal labels must share it. Keys of
  // one word all differ, so they need no copy if those waves can stay.
  const bool may_borrow = layout.width() == 1 && layout.text[0];
  const auto dictionary = std::make_shared<Dictionary>();
  scratch.Hold(dictionary);
  {
    Scratch temporary = scratch.Nested();
    const KeyFilter filter(temporary, layout, range);
    Pass pass(may_borrow ? scratch : temporary, entries, false);
    pass.ForEachWave([&](Scratch& own, const Wave& wave) {
      const uint32_t room = capacity - count;
      auto* claimed = own.Filled<uint32_t>(1, 0);
      ClaimSlots(own, wave, table, filter, count, claimed, room);
      const uint32_t claims = own.Read(claimed);
      found.is_whole = claims <= room;
      const uint32_t fresh = found.is_whole || wants_sample ? std::min(claims, room) : 0;
      if (fresh == 0) return found.is_whole;
      SettleClaims(own, wave, table, keys, count, fresh);
      if (!may_borrow || !pass.stays()) {
        CopyLabels(own, layout, keys + size_t{count} * layout.width(), fresh, *dictionary);
      }
      count += fresh;
      if (dictionary->bytes() > scratch.budget().limit() / 8 && capacity > kLeastCapacity) {
        throw Refusal{absl::ResourceExhaustedError("the labels are too long to hold at once")};
      }
      return found.is_whole;
    });
  }
  const bool has_moved =
      (found.is_whole || wants_sample) && SortGroups(scratch, table, keys, count);
  if (found.is_whole && (has_moved || slots > 4 * SlotsFor(count))) {
    found.groups.table = EnterGroups(scratch, table, count);
  }
  return found;
}

}  // namespace

KeyRange Groups::RangeOf(Scratch& scratch, uint32_t begin, uint32_t end) const {
  return {begin == 0 ? range.least : FetchKey(scratch, table.layout, table.KeyOf(begin)),
          end == count ? range.end : FetchKey(scratch, table.layout, table.KeyOf(end))};
}

void ForEachRange(Scratch& parent, const Entries& all, const KeyLayout& layout,
                  const KeyRange& whole, bool are_cells, GroupsVisitor visit) {
  if (layout.width() == 0) {
    Scratch scratch = parent.Nested();
    return void(visit(scratch, {.count = 1}));
  }
  const size_t room = std::min(parent.budget().limit() / 8, parent.budget().available() / 3);
  size_t most =
      std::clamp<size_t>(room / (80 + 24 * layout.width()), kLeastCapacity, 2 * Device::kHotCells);
  size_t hoped = are_cells ? most : kManyGroups;
  uint64_t first = 0;
  std::vector<KeyRange> ranges = {whole};  // The next is the last.
  const auto split = [&](const std::vector<HostKey>& cuts) {
    const std::vector<KeyRange> pieces = ranges.back().Split(cuts);
    ranges.pop_back();
    ranges.insert(ranges.end(), pieces.rbegin(), pieces.rend());
    return !cuts.empty();
  };
  while (!ranges.empty()) {
    const KeyRange range = ranges.back();
    const Entries entries = range.Choose(layout, all);
    size_t cells = 0;
    for (const ScanEntry* entry : entries) cells += entry->part.cells;
    const auto split_by_blocks = [&] {
      return split(CutsByBlocks(entries, layout, range, most / 4 * 3));
    };
    if (are_cells && cells > most && !range.least && !range.end && split_by_blocks()) continue;

    Scratch scratch = parent.Nested();
    const size_t capacity = std::max(std::min({cells, hoped, most}), kLeastCapacity);
    absl::StatusOr<Discovery> found = Catching([&]() -> absl::StatusOr<Discovery> {
      return Discover(scratch, entries, layout, range, capacity, capacity == most);
    });
    if (absl::IsResourceExhausted(found.status()) && capacity > kLeastCapacity) {
      most = std::max(capacity / 2, kLeastCapacity);
      continue;
    }
    OrThrow(found.status());
    Groups& groups = found->groups;
    if (found->is_whole) {
      groups.first = std::exchange(first, first + groups.count);
      if (groups.count > 0 && !visit(scratch, groups)) return;
      ranges.pop_back();
    } else if (capacity < most) {
      hoped = capacity == kManyGroups ? 4 * capacity : most;
    } else if (!split_by_blocks()) {
      split({FetchKey(scratch, layout, groups.table.KeyOf(groups.count / 2))});
    }
  }
}

}  // namespace headcount::HEADCOUNT_BACKEND
