// The commands that ask questions.
#include <deque>
#include <fstream>
#include <map>

#include "absl/strings/escaping.h"
#include "common/quantiles.h"
#include "common/status.h"
#include "common/text.h"
#include "forms/frame.h"
#include "forms/requests.h"
#include "forms/selection.h"
#include "forms/serialize.h"

namespace headcount::forms {
namespace {

using Kind = Field::Kind;

constexpr size_t kMaxSparklines = 12;
constexpr size_t kEmptySketchBytes = 8;

Field Decimal(std::string_view name, const std::string& text) {
  return {name, text.empty() ? Kind::kNull : Kind::kDecimal, text};
}

double MeasureOf(const v1::CountRow& row, v1::Measure measure) {
  if (measure == v1::MEASURE_SUM) return std::max(std::strtod(row.sum().c_str(), nullptr), 0.0);
  return static_cast<double>(measure == v1::MEASURE_EVENTS ? row.events() : row.count().distinct());
}

Row RowOf(const Frame& frame, const v1::CountRow& given, bool is_cumulative) {
  Row row = frame.Begin(given);
  row.push_back(EstimateField("distinct", given.count()));
  if (is_cumulative) {
    row.push_back(EstimateField("new", given.new_keys()));
    row.push_back(EstimateField("returning", given.returning_keys()));
  }
  row.push_back(Field::Number("events", given.events()));
  if (frame.info().has_values()) {
    row.insert(row.end(), {Decimal("sum", given.sum()), Decimal("min", given.min()),
                           Decimal("max", given.max())});
  }
  frame.End(given, row);
  return row;
}

Row RowOf(const Frame& frame, const v1::OverlapRow& given, const Output& output) {
  Row row = frame.Begin(given);
  row.insert(row.end(),
             {EstimateField("a", given.a()), EstimateField("b", given.b()),
              EstimateField("both", given.both()), EstimateField("only_a", given.only_a()),
              EstimateField("only_b", given.only_b()), EstimateField("either", given.either()),
              Field::Real("jaccard", given.jaccard())});
  if (output.is_table()) row.back().text = fmt::format("{:.4f}", given.jaccard());
  frame.End(given, row);
  return row;
}

Row RowOf(const Frame& frame, const v1::ExportResponse::Sketch& given) {
  Row row = frame.Begin(given);
  row.push_back({"sketch", Kind::kCode, absl::Base64Escape(given.sketch())});
  given.has_start() ? frame.End(given, row) : frame.AddRange(row);
  return row;
}

Row RowOf(const v1::DistributionResponse::Bin& bin) {
  return {Field::Number("lower", bin.lower()), Field::Number("upper", bin.upper()),
          Field::Number("groups", bin.groups())};
}

}  // namespace

absl::Status Count(const Context& context) {
  HEADCOUNT_ASSIGN(const v1::CountRequest request, CountRequest(context.arguments));
  Frame frame(context);
  const bool has_series = context.output.is_decorated() && !request.every().empty() &&
                          request.top() == 0 && request.at_least() == 0;
  std::map<std::string, std::vector<double>> series;
  bool has_any = request.at_least() > 0;
  HEADCOUNT_TRY(context.api.Count(request, [&](const v1::CountResponse& response) {
    frame.Note(response);
    for (const v1::CountRow& given : response.rows()) {
      const Row row = RowOf(frame, given, request.cumulative());
      if (has_series) {
        std::string name;
        for (int d = 0; d < given.group_size(); ++d) name += "  " + Printable(row[d].text);
        series[name].push_back(MeasureOf(given, v1::MEASURE_DISTINCT));
      }
      has_any |= given.events() > 0 || given.count().distinct() > 0;
      context.output.Add(row, request.top() > 0 ? MeasureOf(given, request.measure()) : -1);
    }
    return context.output.status();
  }));
  context.output.AddHeader(RowOf(frame, frame.Blank<v1::CountRow>(), request.cumulative()));
  frame.ShowRange();
  if (!has_any) HintAtWhere(context);
  if (series.size() > kMaxSparklines) return absl::OkStatus();
  for (const auto& [name, values] : series) context.output.AddLine(Sparkline(values) + name);
  return absl::OkStatus();
}

Field EstimateField(std::string_view name, const v1::Estimate& estimate) {
  return {name,
          Kind::kEstimate,
          std::to_string(estimate.distinct()),
          false,
          estimate.lower(),
          estimate.upper(),
          estimate.exact()};
}

absl::Status Overlap(const Context& context) {
  HEADCOUNT_ASSIGN(const v1::OverlapRequest request, OverlapRequest(context.arguments));
  Frame frame(context);
  bool has_a = false;
  bool has_b = false;
  HEADCOUNT_TRY(context.api.Overlap(request, [&](const v1::OverlapResponse& response) {
    frame.Note(response);
    for (const v1::OverlapRow& given : response.rows()) {
      has_a |= given.a().distinct() > 0;
      has_b |= given.b().distinct() > 0;
      context.output.Add(RowOf(frame, given, context.output),
                         given.has_start() ? static_cast<double>(given.both().distinct()) : -1);
    }
    return context.output.status();
  }));
  context.output.AddHeader(RowOf(frame, frame.Blank<v1::OverlapRow>(), context.output));
  frame.ShowRange();
  if (!has_a || !has_b) HintAtWhere(context);
  return absl::OkStatus();
}

absl::Status Distribution(const Context& context) {
  HEADCOUNT_ASSIGN(const v1::DistributionRequest request, DistributionRequest(context.arguments));
  HEADCOUNT_ASSIGN(const v1::DistributionResponse response, context.api.Distribution(request));
  Frame frame(context);
  frame.Note(response);
  if (response.groups() == 0) HintAtWhere(context);
  Row summary = {
      Field::Number("groups", response.groups()), Field::Number("events", response.events()),
      Field::Real("entropy_bits", response.entropy_bits()), Field::Bool("exact", response.exact())};
  std::deque<std::string> names;
  const auto add_quantile = [&](double quantile, uint64_t distinct) {
    summary.push_back(
        Field::Number(names.emplace_back(fmt::format("p{:g}", 100 * quantile)), distinct));
  };
  for (const auto& one : response.quantiles()) add_quantile(one.quantile(), one.distinct());
  Output& output = context.output;
  // With no groups there are no quantiles and no rows, but CSV's header still names them.
  if (response.groups() == 0 && !output.is_json() && !output.is_table()) {
    const std::span<const double> asked = request.quantiles();
    for (const double quantile : asked.empty() ? kDefaultQuantiles : asked)
      add_quantile(quantile, 0);
  }
  frame.End(response, summary);
  if (output.is_json()) {
    std::vector<Row> bins;
    for (const auto& bin : response.bins()) bins.push_back(RowOf(bin));
    summary.push_back(JsonArray("bins", bins));
    output.Add(summary);
    return absl::OkStatus();
  }
  // In CSV, each bin's row repeats the summary.
  if (output.is_table()) {
    output.AddRecord(summary);
    output.AddLine("");
  }
  summary.front().name = "all_groups";
  const auto row_of = [&](const v1::DistributionResponse::Bin& bin) {
    Row row = RowOf(bin);
    if (!output.is_table()) row.append_range(summary);
    return row;
  };
  output.AddHeader(row_of(v1::DistributionResponse::Bin()));
  for (const auto& bin : response.bins())
    output.Add(row_of(bin), static_cast<double>(bin.groups()));
  frame.ShowRange();
  return absl::OkStatus();
}

absl::Status Export(const Context& context) {
  HEADCOUNT_ASSIGN(const v1::ExportRequest request, ExportRequest(context.arguments));
  const std::string& path = context.arguments.path;
  Frame frame(context);
  bool has_any = false;
  HEADCOUNT_TRY(context.api.Export(request, [&](const v1::ExportResponse& response) {
    frame.Note(response);
    for (const auto& given : response.sketches()) {
      has_any |= given.sketch().size() > kEmptySketchBytes;
      if (path.empty()) {
        context.output.Add(RowOf(frame, given));
        continue;
      }
      if (!(std::ofstream(path, std::ios::binary) << given.sketch() << std::flush)) {
        return Invalid("cannot write {}: {}", Printable(path), std::strerror(errno));
      }
      Row record = {Field::Text("file", path),
                    Field::Number("bytes", given.sketch().size(), Kind::kBytes)};
      frame.AddRange(record);
      context.output.AddRecord(record);
    }
    return context.output.status();
  }));
  context.output.AddHeader(RowOf(frame, frame.Blank<v1::ExportResponse::Sketch>()));
  frame.ShowRange();
  if (!has_any) HintAtWhere(context);
  return absl::OkStatus();
}

}  // namespace headcount::forms
