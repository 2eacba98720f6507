// What the commands show of a counter.
#include <google/protobuf/util/time_util.h>

#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"
#include "forms/answers.h"
#include "forms/requests.h"
#include "forms/serialize.h"

namespace headcount::forms {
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

absl::Status List(const Context& context) {
  HEADCOUNT_ASSIGN(const v1::ListCountersResponse response, context.api.List());
  context.output.AddHeader(CounterRow(v1::Counter()));
  for (const v1::Counter& counter : response.counters()) context.output.Add(CounterRow(counter));
  if (response.counters().empty() && context.output.is_decorated()) {
    context.output.AddLine("There are no counters yet; `headcount create` makes one.");
  }
  return absl::OkStatus();
}

absl::Status Create(const Context& context) {
  HEADCOUNT_ASSIGN(const auto request, CreateRequest(context.arguments));
  HEADCOUNT_ASSIGN(const v1::Counter counter, context.api.Create(request));
  const auto is_in_force = [&](const v1::Rollup& rule) {
    return std::ranges::any_of(counter.rollups(), [&](const v1::Rollup& own) {
      return own.window() == rule.window() && own.after_seconds() == rule.after_seconds() &&
             counter.rollup_time_zone() == request.rollup_time_zone();
    });
  };
  if (!std::ranges::all_of(request.rollups(), is_in_force) ||
      (!context.arguments.retain.empty() && counter.retain_seconds() != request.retain_seconds()) ||
      (context.arguments.memory_limit && counter.memory_limit() != request.memory_limit()) ||
      (context.arguments.disk_limit && counter.disk_limit() != request.disk_limit())) {
    context.say("the counter exists with another retention, roll-up or limit; alter changes those");
  }
  context.output.AddRecord(CounterRow(counter));
  return absl::OkStatus();
}

absl::Status Describe(const Context& context) {
  Output& output = context.output;
  const std::string& name = context.arguments.counters[0];
  HEADCOUNT_ASSIGN(v1::Counter counter, context.api.Describe(name, false));
  // These need a scan. If that fails, the rest is still worth showing.
  absl::StatusOr<v1::Counter> detailed = counter;
  if (output.is_table() || output.is_json()) detailed = context.api.Describe(name, true);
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

}  // namespace headcount::forms
