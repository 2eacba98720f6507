// What the commands show of a counter.
#include <google/protobuf/util/time_util.h>

#include "absl/strings/str_join.h"
#include "client/command/commands.h"
#include "client/command/serialize.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

using Kind = Field::Kind;

Field Duration(std::string_view name, int64_t seconds) {
  return seconds == 0 ? Field{name} : Field{name, Kind::kCode, FormatSeconds(seconds)};
}

Field TextOrNull(std::string_view name, const std::string& text) {
  return text.empty() ? Field{name} : Field::Text(name, text);
}

std::vector<Row> TierRows(const v1::Usage& usage) {
  const auto time = [](const char* name, bool is_given, const google::protobuf::Timestamp& at) {
    return is_given ? Field{name, Kind::kCode, google::protobuf::util::TimeUtil::ToString(at)}
                    : Field{name};
  };
  std::vector<Row> rows;
  for (const v1::Usage::Tier& tier : usage.tiers()) {
    rows.push_back(
        {Field::Text("window", tier.window()), time("from", tier.has_start(), tier.start()),
         time("to", tier.has_end(), tier.end()), Field::Number("segments", tier.segments()),
         Field::Number("cells", tier.cells()), Field::Number("bytes", tier.bytes(), Kind::kBytes)});
  }
  return rows;
}

std::vector<Row> DimensionRows(const v1::Counter& counter) {
  const v1::Schema& schema = counter.schema();
  std::vector<Row> rows;
  for (int d = 0; d < std::min(schema.dimensions_size(), counter.usage().labels_size()); ++d) {
    rows.push_back({Field::Text("dimension", schema.dimensions(d).name()),
                    Field::Number("labels", counter.usage().labels(d)),
                    Field::Bool("added", d + static_cast<int>(schema.added_dimensions()) >=
                                             schema.dimensions_size())});
  }
  return rows;
}

}  // namespace

Row CounterRow(const v1::Counter& counter) {
  const v1::Schema& schema = counter.schema();
  const std::string by =
      absl::StrJoin(schema.dimensions(), ",", [](std::string* to, const auto& d) {
        *to += d.name() + (d.type() == v1::LABEL_TYPE_INT ? ":int" : "");
      });
  const std::string rollups =
      absl::StrJoin(counter.rollups(), ", ", [](std::string* to, const v1::Rollup& rule) {
        *to += rule.window() + (rule.after_seconds() == 0
                                    ? " stopped"
                                    : " after " + FormatSeconds(rule.after_seconds()));
      });
  const v1::Usage& usage = counter.usage();
  const auto limit = [](const char* name, uint64_t bytes) {
    return bytes == 0 ? Field{name} : Field::Number(name, bytes, Kind::kBytes);
  };
  return {Field::Text("name", counter.name()),
          Field::Text("key_type",
                      std::string(kKeyTypeNames[schema.key_type() % std::size(kKeyTypeNames)])),
          TextOrNull("by", by),
          Duration("window", schema.window_seconds()),
          schema.has_value_decimals() ? Field::Number("value_decimals", schema.value_decimals())
                                      : Field{"value_decimals"},
          Field::Number("precision", schema.precision()),
          Duration("retain", counter.retain_seconds()),
          limit("memory_limit", counter.memory_limit()),
          Field::Number("cells", usage.sparse_cells() + usage.dense_cells()),
          Field::Number("dense_cells", usage.dense_cells()),
          Field::Number("bytes", usage.bytes(), Kind::kBytes),
          Field::Number("producers", usage.producers()),
          limit("disk_limit", counter.disk_limit()),
          Field::Number("disk_bytes", usage.disk_bytes(), Kind::kBytes),
          Field::Number("segments", usage.segments()),
          TextOrNull("rollup", rollups),
          TextOrNull("rollup_tz", counter.rollup_time_zone())};
}

absl::Status Describe(const Context& context) {
  Output& output = context.output;
  const std::string& name = context.arguments.counters[0];
  HEADCOUNT_ASSIGN(v1::Counter counter, context.prompt.Describe(name));
  // These need a scan. If that fails, the rest is still worth showing.
  absl::StatusOr<v1::Counter> detailed = counter;
  if (output.is_table() || output.is_json()) detailed = context.prompt.Describe(name, true);
  if (detailed.ok()) counter = *detailed;

  Row record = CounterRow(counter);
  const std::vector<Row> tiers = TierRows(counter.usage());
  const std::vector<Row> dimensions = DimensionRows(counter);
  if (output.is_json()) {
    record.insert(record.end(), {JsonArray("tiers", tiers), JsonArray("dimensions", dimensions)});
  }
  output.AddRecord(record);
  auto unflushed =
      static_cast<int64_t>(counter.usage().sparse_cells() + counter.usage().dense_cells());
  for (const auto& tier : counter.usage().tiers()) unflushed -= static_cast<int64_t>(tier.cells());
  for (const std::vector<Row>* rows : {&tiers, &dimensions}) {
    if (rows->empty() || !output.is_table()) continue;
    output.AddLine("");
    for (const Row& row : *rows) output.Add(row);
    if (rows == &tiers && unflushed > 0) {
      output.AddLine(
          fmt::format("{} cells are not in a segment yet.", Grouped(std::to_string(unflushed))));
    }
  }
  return detailed.status();
}

}  // namespace headcount::command
