// What the fuzz targets share: a small engine, and a workout for whatever a decoder accepts.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "engine/engine.h"

namespace headcount::fuzz {

inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "not true: %s\n", promise);
  std::abort();
}

inline Engine& SmallEngine() {
  static const std::unique_ptr<Engine> engine =
      *Engine::Open({.backend = Backend::kCpu, .memory_limit = uint64_t{256} << 20});
  return *engine;
}

inline Schema PlainSchema(int precision) {
  return {.key_type = KeyType::kInt, .precision = precision};
}
inline Schema FullSchema(int precision) {
  return {KeyType::kInt, {{"a"}, {"b", LabelType::kInt}}, 60, 0, precision};
}

inline std::shared_ptr<Table> NewTable(const Schema& schema) {
  auto table = SmallEngine().NewTable(schema);
  Require(table.ok(), "the schema is valid");
  return *std::move(table);
}

inline std::string Encoded(const Fragment& fragment) {
  Array<char> bytes;
  Encode(fragment, bytes);
  return {bytes.begin(), bytes.end()};
}

// Counts the table in all and by every dimension, and dumps it.
inline void ReadBack(const std::shared_ptr<Table>& table) {
  CountQuery query;
  query.side.sources.push_back({table});
  const auto count = [&] {
    const auto result = SmallEngine().Count(query);
    if (absl::IsResourceExhausted(result.status())) return;
    Require(result.ok(), "the table can be counted");
    for (const CountRow& row : result->rows) {
      Require(row.count.lower <= row.count.distinct && row.count.distinct <= row.count.upper,
              "an interval holds its estimate");
    }
  };
  count();
  for (const Dimension& dimension : table->schema().dimensions) query.by.push_back(dimension.name);
  count();
  const absl::Status dumped = table->Dump(
      [](const Fragment& fragment) { return DecodeFragment(Encoded(fragment)).status(); });
  Require(dumped.ok(), "a dump can be read again");
}

// Absorbs the fragment into an empty table, and then into the cells that this made.
inline void AbsorbAndCount(const Schema& schema, const Fragment& fragment) {
  const std::shared_ptr<Table> table = NewTable(schema);
  if (!table->Absorb({&fragment, 1}, {}, nullptr).ok()) {
    return Require(table->usage().cells == 0, "a refusal changes nothing");
  }
  std::vector<Fragment> changes;
  table->Absorb({&fragment, 1}, {}, &changes).IgnoreError();
  for (const Fragment& change : changes) {
    Require(DecodeFragment(Encoded(change)).ok(), "a log record can be read again");
  }
  Require(table->usage().hot_cells == fragment.cells, "each cell is held once");
  ReadBack(table);
}

}  // namespace headcount::fuzz
