// Fragments to updates, and cells to fragments.
#include "absl/container/flat_hash_map.h"
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// The fragment's keys in the table's own words, row by row.
Array<int64_t> InternKeys(TableState& state, const Fragment& fragment) {
  const CellColumns columns = fragment.columns();
  Array<int64_t> keys(fragment.cells * columns.key_words);
  for (uint32_t word = 0; word < columns.key_words; ++word) {
    const bool is_text =
        word < fragment.label_types.size() && fragment.label_types[word] == LabelType::kString;
    std::vector<uint32_t> numbers = {0};
    for (size_t i = 0; is_text && i < fragment.labels[word].size(); ++i) {
      numbers.push_back(state.dictionaries[word]->Intern(fragment.labels[word][i]));
    }
    for (size_t i = 0; i < fragment.cells; ++i) {
      keys[i * columns.key_words + word] =
          is_text ? numbers[columns.key(i, word)] : columns.key(i, word);
    }
  }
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

// Replaces each string label's word by its number in the fragment's own list.
void ListLabels(Fragment& fragment, LabelText text) {
  const CellColumns columns = fragment.columns();
  for (uint32_t d = 0; d < fragment.label_types.size(); ++d) {
    if (fragment.label_types[d] != LabelType::kString) continue;
    absl::flat_hash_map<int64_t, int64_t> numbers = {{0, 0}};
    for (size_t i = 0; i < fragment.cells; ++i) {
      int64_t& word = columns.key(i, d);
      const auto [entry, is_new] = numbers.try_emplace(word, numbers.size());
      if (is_new) fragment.labels[d].emplace_back(text(d, word));
      word = entry->second;
    }
  }
}

uint32_t CellsWithin(Scratch& scratch, const Sums* offsets, uint32_t count, size_t max_bytes) {
  auto* fitting = scratch.Take<uint32_t>(1);
  scratch->ForEach(1, [=] HEADCOUNT_KERNEL(size_t /*only*/) {
    *fitting =
        Bisect(1, count, [&](uint32_t i) { return offsets[i].of[kPayloadBytes] < max_bytes; });
  });
  return scratch.Read(fitting);
}

}  // namespace

Updates FromFragment(Scratch& scratch, TableState& state, const Fragment& fragment) {
  const size_t rows = fragment.tokens.size() + fragment.coupons.size();
  if (!fragment.Suits(state.schema) || rows > kMaxCells) {
    throw Refusal{absl::InvalidArgumentError("the fragment does not suit the counter's schema")};
  }
  const auto count = static_cast<uint32_t>(fragment.cells);
  auto* cells = scratch.Take<uint32_t>(count);
  const FreshKeys fresh = state.index.Resolve(scratch, scratch.Copy(InternKeys(state, fragment)),
                                              nullptr, count, cells);
  if (!AllDistinct(scratch, cells, count, state.index.count() + fresh.count)) {
    throw Refusal{absl::InvalidArgumentError("the fragment holds a cell twice")};
  }

  Scratch temporary = scratch.Nested();
  CellColumns columns = fragment.columns();
  columns.words = const_cast<int64_t*>(temporary.View(fragment.words));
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

Fragment PackCells(Scratch& parent, const Schema& schema, CellList list, LabelText text,
                   size_t max_bytes) {
  Scratch scratch = parent.Nested();
  auto* places = scratch.Take<Sums>(list.count + 1);
  scratch->ForEach(list.count,
                   [=] HEADCOUNT_KERNEL(size_t i) { places[i] = PayloadOf(list.cells[i].sketch); });
  Sums sizes = scratch.Scan(places, list.count);
  if (sizes.of[kPayloadBytes] > max_bytes) {
    list.count = CellsWithin(scratch, places, list.count, max_bytes);
    sizes = scratch.Read(places + list.count);
  }

  Fragment fragment = Fragment::Shaped(schema, list.count);
  CellColumns columns = fragment.columns();
  columns.words = scratch.Target(fragment.words, fragment.words.size());
  Token* tokens = scratch.Target(fragment.tokens, sizes.of[kTokenPayload]);
  uint32_t* coupons = scratch.Target(fragment.coupons, sizes.of[kCouponPayload]);
  Register* registers = scratch.Target(fragment.registers, sizes.of[kRegisterPayload]);

  scratch->ForEach(list.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const int64_t* key = list.keys + size_t{list.key_rows[i]} * columns.key_words;
    for (uint32_t word = 0; word < columns.key_words; ++word) columns.key(i, word) = key[word];
    Cell cell = list.cells[i];
    // An empty sketch has no shape of its own.
    if (cell.sketch.empty()) cell.sketch = {.flags = cell.sketch.flags};
    columns.Set(i, cell);
  });
  scratch->ForEachTeam(list.count, TeamSize::kSmall, [=] HEADCOUNT_KERNEL(size_t i, Team team) {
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
      if (token == 0) continue;
      const uint32_t k = team.Add(&written, 1U);
      if (sketch.fidelity == Fidelity::kTokens) {
        tokens[places[i].of[kTokenPayload] + k] = token;
      } else {
        coupons[places[i].of[kCouponPayload] + k] = CouponOf(token);
      }
    }
  });

  scratch.Collect(fragment.words, columns.words);
  scratch.Collect(fragment.tokens, tokens);
  scratch.Collect(fragment.coupons, coupons);
  scratch.Collect(fragment.registers, registers);
  ListLabels(fragment, text);
  return fragment;
}

}  // namespace headcount::HEADCOUNT_BACKEND
