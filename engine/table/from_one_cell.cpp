// Many keys for one sketch, at the speed of reading them.
//
// Each register's ranks are gathered in a 64-bit set, where an update is one atomic OR. Once every
// register has risen, low ranks can change nothing: the keys are taken in slices of growing size,
// and each slice dismisses the keys below that floor from the top bits of their hash.
#include "engine/primitives/sketches.h"
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// Below this, going through every register costs more than sorting the rows.
uint64_t LeastRows(uint32_t precision) { return 1024 + (uint64_t{1} << precision) / 4; }

struct Found {
  uint32_t cell;
  Sketch sketch;
};

Found FindCell(Scratch& scratch, CellsView view, const int64_t* key) {
  if (view.count == 0) return {kNoCell, {}};
  auto* found = scratch.Take<Found>(1);
  scratch->ForEach(1, [=] HEADCOUNT_KERNEL(size_t /*only*/) {
    const uint32_t cell = view.Find(key);
    *found = {cell, cell == kNoCell ? Sketch() : view.cells[cell].sketch};
  });
  return scratch.Read(found);
}

// Fills the table with the distinct tokens of some tiles. False once they pass the sparse limit.
bool GatherTokens(Scratch& scratch, const Tiles& tiles, uint32_t first, uint32_t end, Sketch table,
                  uint32_t* count) {
  const uint32_t limit = SparseLimit(table.precision);
  scratch->ForEachTeam(end - first, TeamSize::kLarge, [=] HEADCOUNT_KERNEL(size_t t, Team team) {
    const Tiles::Tile tile = tiles[first + t];
    uint32_t seen = Everyone::Add(count, 0U);
    WithHasher(tile, [&](auto hash) {
      for (uint32_t i = team.lane; i < tile.rows && seen <= limit; i += team.size) {
        if (HasKey(tile, i) && Insert(Everyone(), table, hash(i).token())) {
          seen = Everyone::Add(count, 1U);
        }
      }
    });
  });
  return scratch.Read(count) <= limit;
}

// The lowest rank that could change the register.
HEADCOUNT_DEVICE uint32_t FloorOf(RankSet ranks) {
  const Register r = Pack(ranks);
  const uint32_t top = TopRank(r);
  if (top >= 3 && (r & 1) == 0) return top - 2;
  return top >= 2 && (r & 2) == 0 ? top - 1 : top + 1;
}

void LowerFloor(Scratch& scratch, const RankSet* ranks, uint32_t m, uint32_t* floor) {
  const uint32_t share = std::min(m, 512U);
  scratch->ForEachTeam(m / share, TeamSize::kSmall, [=] HEADCOUNT_KERNEL(size_t block, Team team) {
    uint32_t lowest = kMaxRank;
    for (uint32_t i = team.lane; i < share; i += team.size) {
      lowest = std::min(lowest, FloorOf(ranks[block * share + i]));
    }
    Everyone::Min(floor, lowest);
  });
}

void GatherRanks(Scratch& scratch, const Tiles& tiles, uint32_t first, uint32_t end, RankSet* ranks,
                 uint32_t precision, const uint32_t* floor) {
  scratch->ForEachTeam(end - first, TeamSize::kLarge, [=] HEADCOUNT_KERNEL(size_t t, Team team) {
    const Tiles::Tile tile = tiles[first + t];
    const uint32_t bar = Hash::BarFor(*floor);
    WithHasher(tile, [&](auto hash) {
      team.Sift(
          tile.rows, [=](size_t i) { return hash(i).Clears(bar); },
          [&](size_t i) {
            const Token token = hash(i).token();
            RankSet* set = ranks + RegisterOf(token, precision);
            const RankSet bit = RankSet{1} << RankOf(token);
            if ((Everyone::Load(set) & bit) == 0 && HasKey(tile, i)) Everyone::Or(set, bit);
          });
    });
  });
}

// The ranks of all the keys, added to those of `start` if that has registers.
const RankSet* SiftKeys(Scratch& scratch, const Tiles& tiles, uint32_t precision,
                        const Register* start) {
  constexpr uint32_t kMaxSlices = 32;
  const uint32_t m = 1U << precision;
  auto* ranks = scratch.Take<RankSet>(m);
  auto* floors = scratch.Filled<uint32_t>(kMaxSlices, 0xff);
  scratch->ForEach(
      m, [=] HEADCOUNT_KERNEL(size_t i) { ranks[i] = start == nullptr ? 0 : RanksSeen(start[i]); });
  const auto warm_up = static_cast<uint32_t>(
      std::max<uint64_t>(m, 1U << 15) * 128 * tiles.count / std::max<uint64_t>(tiles.rows, 1) + 1);
  for (uint32_t first = 0; first < tiles.count; ++floors) {
    const uint32_t end = std::min<uint64_t>(uint64_t{first} * 4 + warm_up, tiles.count);
    LowerFloor(scratch, ranks, m, floors);
    GatherRanks(scratch, tiles, first, end, ranks, precision, floors);
    first = end;
  }
  return ranks;
}

// A token for each rank that the registers would gain. Gives their number.
uint32_t NewRanks(Scratch& scratch, const RankSet* ranks, const Register* old, uint32_t m,
                  Token* tokens) {
  auto* count = scratch.Filled<uint32_t>(1, 0);
  scratch->ForEach(m, [=] HEADCOUNT_KERNEL(size_t i) {
    for (RankSet gained = RanksSeen(Pack(ranks[i])) & ~RanksSeen(old[i]); gained != 0;) {
      const uint32_t rank = 63 - LeadingZeros(gained);
      tokens[Everyone::Add(count, 1U)] = TokenOf(MakeCoupon(rank, i));
      gained ^= RankSet{1} << rank;
    }
  });
  return scratch.Read(count);
}

Register* PackRanks(Scratch& scratch, const RankSet* ranks, uint32_t m) {
  auto* registers = scratch.Take<Register>(m);
  scratch->ForEach(m, [=] HEADCOUNT_KERNEL(size_t i) { registers[i] = Pack(ranks[i]); });
  return registers;
}

// Everything small that the one update points to, so that it takes one upload.
struct Header {
  Totals totals;
  Sketch sketch;
  uint32_t cell;
  uint32_t offsets[2];
};

}  // namespace

std::optional<Updates> FromRowsOfOneCell(Scratch& scratch, const HotTable& hot, const Tiles& tiles,
                                         absl::FunctionRef<bool(bool is_dense)> keep_tokens) {
  if (!hot.schema.dimensions.empty() || tiles.any_values || !tiles.only_window ||
      tiles.rows < LeastRows(hot.schema.precision)) {
    return std::nullopt;
  }
  const int64_t* key = &tiles.parts->window_now;
  const Found found = FindCell(scratch, hot.index.view(), key);
  if (found.sketch.dense() && keep_tokens(true)) return std::nullopt;

  Updates updates;
  Header header{Totals::OfEvents(tiles.rows), {}, found.cell, {}};
  header.sketch.precision = hot.schema.precision;
  if (found.sketch.dense()) {
    const uint32_t m = found.sketch.bytes();
    const Register* old = found.sketch.registers();
    auto* tokens = scratch.Take<Token>(3 * m);
    updates.rows =
        NewRanks(scratch, SiftKeys(scratch, tiles, found.sketch.precision, old), old, m, tokens);
    updates.tokens = tokens;
  } else {
    Sketch table = header.sketch;
    // So roomy that it cannot fill before all threads have seen the overflow, which would be slow.
    table.MakeRoom(std::max(4 * SparseLimit(table.precision), 1U << 15));
    table.data = scratch.Filled<Token>(table.slots(), 0);
    auto* count = scratch.Filled<uint32_t>(1, 0);
    bool is_sparse = true;
    for (uint32_t first = 0; is_sparse && first < tiles.count;) {
      const uint32_t end = std::min<uint64_t>(uint64_t{first} * 8 + 2, tiles.count);
      is_sparse = GatherTokens(scratch, tiles, first, end, table, count);
      first = end;
    }
    if (is_sparse) {
      updates.rows = table.slots();
      updates.tokens = table.tokens();
    } else {
      if (keep_tokens(false)) return std::nullopt;
      header.sketch.MakeDense();
      header.sketch.data = PackRanks(scratch, SiftKeys(scratch, tiles, table.precision, nullptr),
                                     header.sketch.bytes());
    }
  }

  if (found.cell == kNoCell) header.cell = hot.index.count();
  header.offsets[1] = updates.rows;
  const Header* uploaded = scratch.Copy(std::span(&header, 1));
  updates.count = 1;
  updates.cells = &uploaded->cell;
  updates.offsets = uploaded->offsets;
  updates.owners = scratch.Filled<uint32_t>(updates.rows, 0);
  updates.totals = &uploaded->totals;
  if (header.sketch.dense()) updates.sketches = &uploaded->sketch;
  if (found.cell == kNoCell) updates.fresh = {1, key, uploaded->offsets};
  return updates;
}

}  // namespace headcount::HEADCOUNT_BACKEND
