// Fragments to updates, and cells to fragments.
#include "engine/primitives/sketches.h"
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// The fragment's keys in the table's own words, row by row.
const int64_t* ResolveKeys(Scratch& scratch, HotTable& hot, const Fragment& fragment,
                           CellColumns columns) {
  std::vector<int64_t> host;  // The labels of every dimension, each after a null one.
  std::array<uint32_t, kMaxKeyWords> firsts{};
  const TextWords text = TextWords::Of(hot.schema.dimensions);
  for (uint32_t d = 0; d < fragment.labels.size(); ++d) {
    if (!text[d]) continue;
    const TextList& list = fragment.labels[d];
    const char* bytes = scratch.View(list.bytes);
    firsts[d] = host.size();
    host.push_back(0);
    for (size_t i = 0; i < list.size(); ++i) {
      host.push_back(TextWord(bytes + list.StartOf(i), list[i].size()));
    }
  }
  int64_t* labels = scratch.Copy(host);
  hot.dictionary->Resolve(scratch, {labels, 1, static_cast<uint32_t>(host.size())});
  auto* keys = scratch.Take<int64_t>(columns.cells * columns.key_words);
  scratch->ForEach(columns.cells, [=] HEADCOUNT_KERNEL(size_t i) {
    for (uint32_t word = 0; word < columns.key_words; ++word) {
      const int64_t given = columns.key(i, word);
      keys[i * columns.key_words + word] = text[word] ? labels[firsts[word] + given] : given;
    }
  });
  return keys;
}

bool AllDistinct(Scratch& parent, const uint32_t* cells, uint32_t count, uint32_t bound) {
  Scratch scratch = parent.Nested();
  auto* last = scratch.Take<uint32_t>(bound);
  auto* repeats = scratch.Filled<uint32_t>(1, 0);
  scratch->ForEach(
      count, [=] HEADCOUNT_KERNEL(size_t i) { Everyone::Store<uint32_t>(last + cells[i], i); });
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (last[cells[i]] != i) Everyone::Store(repeats, 1U);
  });
  return scratch.Read(repeats) == 0;
}

struct SparseArrays {
  Token* tokens;
  uint32_t* coupons;

  // As the sketch's token number k.
  HEADCOUNT_DEVICE void Put(const Sketch& sketch, const Sums& place, uint32_t k,
                            Token token) const {
    if (sketch.fidelity == Fidelity::kTokens) {
      tokens[place.of[kTokenPayload] + k] = token;
    } else {
      coupons[place.of[kCouponPayload] + k] = CouponOf(token);
    }
  }
};

uint32_t CellsWithin(Scratch& scratch, const Sums* offsets, uint32_t count, size_t max_bytes) {
  auto* fitting = scratch.Take<uint32_t>(1);
  scratch->ForEach(1, [=] HEADCOUNT_KERNEL(size_t /*only*/) {
    *fitting =
        Bisect(1, count, [&](uint32_t i) { return offsets[i].of[kPayloadBytes] < max_bytes; });
  });
  return scratch.Read(fitting);
}

}  // namespace

Updates FromFragment(Scratch& scratch, HotTable& hot, const Fragment& fragment) {
  const size_t rows = fragment.tokens.size() + fragment.coupons.size();
  if (!fragment.Suits(hot.schema) || rows > kMaxCells) {
    throw Refusal{absl::InvalidArgumentError("the fragment does not suit the counter's schema")};
  }
  const auto count = static_cast<uint32_t>(fragment.cells);
  auto* cells = scratch.Take<uint32_t>(count);
  Scratch temporary = scratch.Nested();
  CellColumns columns = fragment.columns();
  columns.words = const_cast<int64_t*>(temporary.View(fragment.words));
  const FreshKeys fresh = hot.index.Resolve(scratch, ResolveKeys(scratch, hot, fragment, columns),
                                            nullptr, count, cells);
  if (!AllDistinct(scratch, cells, count, hot.index.count() + fresh.count)) {
    throw Refusal{absl::InvalidArgumentError("the fragment holds a cell twice")};
  }

  auto* places = temporary.Take<Sums>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    places[i] = PayloadOf(UnpackShape(columns.field(i, kShape)));
  });
  scratch.ScanOnly(places, count);

  auto* sketches = scratch.Take<Sketch>(count);
  auto* totals = scratch.Take<Totals>(count);
  auto* offsets = scratch.Take<uint32_t>(count + 1);
  const Register* registers = scratch.View(fragment.registers);
  scratch->ForEach(count + 1, [=] HEADCOUNT_KERNEL(size_t i) {
    offsets[i] = places[i].of[kTokenPayload] + places[i].of[kCouponPayload];
    if (i == count) return;
    const Cell cell = columns.Get(i);
    totals[i] = cell.totals;
    sketches[i] = cell.sketch;
    if (!cell.sketch.dense()) return;
    sketches[i].log_bytes = cell.sketch.precision;
    sketches[i].data = const_cast<Register*>(registers + places[i].of[kRegisterPayload]);
  });

  auto* tokens = scratch.Take<Token>(rows);
  auto* owners = scratch.Take<uint32_t>(rows);
  const Token* whole = temporary.View(fragment.tokens);
  const uint32_t* coupons = temporary.View(fragment.coupons);
  scratch->ForEachTeam(count, TeamSize::kSmall, [=] HEADCOUNT_KERNEL(size_t i, Team team) {
    const bool is_whole = sketches[i].fidelity == Fidelity::kTokens;
    const size_t from = places[i].of[is_whole ? kTokenPayload : kCouponPayload];
    const size_t to = offsets[i];
    team.ForEach(sketches[i].count, [=](size_t k) {
      tokens[to + k] = is_whole ? whole[from + k] : TokenOf(coupons[from + k]);
      owners[to + k] = i;
    });
  });
  return {count,  cells,    fresh, static_cast<uint32_t>(rows), tokens, offsets,
          owners, sketches, totals};
}

Fragment PackCells(Scratch& parent, const Schema& schema, CellList list, size_t max_bytes) {
  Scratch scratch = parent.Nested();
  auto* places = scratch.Take<Sums>(list.count + 1);
  const TextWords text = TextWords::Of(schema.dimensions);
  const uint32_t width = schema.key_words();
  scratch->ForEach(list.count, [=] HEADCOUNT_KERNEL(size_t i) {
    Sums sizes = PayloadOf(list.cells[i].sketch);
    for (uint32_t word = 0; max_bytes != SIZE_MAX && word < width; ++word) {
      if (!text[word]) continue;
      sizes.of[kPayloadBytes] += TextLength(list.keys[size_t{list.key_rows[i]} * width + word]);
    }
    places[i] = sizes;
  });
  Sums sizes = scratch.Scan(places, list.count);
  if (sizes.of[kPayloadBytes] > max_bytes) {
    list.count = CellsWithin(scratch, places, list.count, max_bytes);
    sizes = scratch.Read(places + list.count);
  }

  Fragment fragment = Fragment::Shaped(schema, list.count);
  CellColumns columns = fragment.columns();
  columns.words = scratch.Target(fragment.words, fragment.words.size());
  const SparseArrays out{scratch.Target(fragment.tokens, sizes.of[kTokenPayload]),
                         scratch.Target(fragment.coupons, sizes.of[kCouponPayload])};
  Register* registers = scratch.Target(fragment.registers, sizes.of[kRegisterPayload]);

  scratch->ForEach(list.count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (kLookAhead > 0 && i + kLookAhead < list.count) {
      Prefetch(list.cells[i + kLookAhead].sketch.data);
    }
    const int64_t* key = list.keys + size_t{list.key_rows[i]} * columns.key_words;
    for (uint32_t word = 0; word < columns.key_words; ++word) columns.key(i, word) = key[word];
    Cell cell = list.cells[i];
    // An empty sketch has no shape of its own.
    if (cell.sketch.empty()) cell.sketch = {.flags = cell.sketch.flags};
    columns.Set(i, cell);
    if (IsLarge(cell.sketch)) return;
    for (uint32_t slot = 0, k = 0; slot < cell.sketch.slots(); ++slot) {
      if (const Token token = cell.sketch.tokens()[slot])
        out.Put(cell.sketch, places[i], k++, token);
    }
  });
  const auto is_large = [=] HEADCOUNT_KERNEL(size_t i) { return IsLarge(list.cells[i].sketch); };
  scratch->ForEachTeamIf(
      list.count, TeamSize::kSmall, is_large, [=] HEADCOUNT_KERNEL(size_t i, Team team) {
        const Sketch sketch = list.cells[i].sketch;
        if (sketch.dense()) {
          auto* to = reinterpret_cast<uint64_t*>(registers + places[i].of[kRegisterPayload]);
          team.ForEach(sketch.bytes() / 8, [=](size_t word) { to[word] = sketch.tokens()[word]; });
          return;
        }
        HEADCOUNT_TEAM_SHARED uint32_t written;
        if (team.lane == 0) written = 0;
        team.Sync();
        for (uint32_t slot = team.lane; slot < sketch.slots(); slot += team.size) {
          const Token token = sketch.tokens()[slot];
          if (token != 0) out.Put(sketch, places[i], team.Add(&written, 1U), token);
        }
      });

  for (uint32_t d = 0; d < fragment.labels.size(); ++d) {
    if (text[d]) ListLabels(scratch, {&columns.key(0, d), 1, list.count}, fragment.labels[d]);
  }
  scratch.Collect(fragment.words, columns.words);
  scratch.Collect(fragment.tokens, out.tokens);
  scratch.Collect(fragment.coupons, out.coupons);
  scratch.Collect(fragment.registers, registers);
  return fragment;
}

Fragment PackFront(Scratch& scratch, const Schema& schema, CellList& list, size_t max_bytes) {
  constexpr size_t kColumnBytesPerCell = 64;  // About.
  CellList front = list;
  front.count = std::min<size_t>(list.count, max_bytes / kColumnBytesPerCell);
  Fragment fragment = PackCells(scratch, schema, front, max_bytes);
  list.cells += fragment.cells;
  list.keys += fragment.cells * schema.key_words();
  list.count -= fragment.cells;
  return fragment;
}

}  // namespace headcount::HEADCOUNT_BACKEND
