// The commands that make up their own events.
#include "client/command/commands.h"
#include "client/workload/load.h"
#include "common/id.h"
#include "common/status.h"

namespace headcount::command {
namespace {

using forms::Field;

constexpr uint64_t kGeneratedEvents = 1'000'000;
constexpr uint64_t kBenchEvents = 50'000'000;
constexpr uint64_t kPieceRows = uint64_t{1} << 18;

absl::StatusOr<std::shared_ptr<const Events>> EventsOf(const Arguments& arguments, uint64_t first,
                                                       uint64_t count) {
  HEADCOUNT_ASSIGN(const Workload keys, Workload::Parse(arguments.keys, arguments.seed));
  std::optional<Workload> groups;
  if (!arguments.groups.empty()) {
    HEADCOUNT_ASSIGN(groups, Workload::Parse(arguments.groups, ~arguments.seed));
  }
  return Events::Generate(first, count, keys, groups);
}

Row RowOf(const Truth& truth, bool has_groups) {
  if (!has_groups) return {};
  return {{"group", truth.group ? Field::Kind::kId : Field::Kind::kCode,
           truth.group ? std::to_string(*truth.group) : "all"}};
}

absl::Status ShowTruth(const Context& context, const Events& events) {
  HEADCOUNT_ASSIGN(const auto engine, Engine::Open());
  std::vector<Truth> truths(1);
  if (events.has_groups()) {
    HEADCOUNT_ASSIGN(truths, TruthByGroup(*engine, events));
  } else {
    HEADCOUNT_ASSIGN(truths[0], TruthOfAll(*engine, events));
  }
  for (const Truth& truth : truths) {
    Row row = RowOf(truth, events.has_groups());
    row.insert(row.end(), {Field::Number("distinct", truth.census.distinct),
                           Field::Number("events", truth.events),
                           Field::Real("entropy_bits", truth.census.entropy_bits)});
    context.output.Add(row);
  }
  return absl::OkStatus();
}

absl::Status Measure(const Context& context, const std::string& counter,
                     const std::shared_ptr<const Events>& events) {
  HEADCOUNT_ASSIGN(const auto writer, context.patient.OpenWriter(
                                          counter, {.connections = context.arguments.connections}));
  const absl::Time start = absl::Now();
  HEADCOUNT_TRY(writer->Write(RowsOf(events)));
  HEADCOUNT_TRY(writer->Flush());
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
  const double rate = static_cast<double>(events->keys.size()) / seconds;

  HEADCOUNT_ASSIGN(const std::vector<Checked> results,
                   CheckCounter(context.patient, counter, *events));
  for (const auto& [truth, given] : results) {
    Row row = RowOf(truth, events->has_groups());
    const double ratio =
        static_cast<double>(given.count().distinct()) / static_cast<double>(truth.census.distinct);
    row.insert(row.end(),
               {EstimateField("distinct", given.count()),
                Field::Number("true", truth.census.distinct),
                {"error_percent", Field::Kind::kNumber, fmt::format("{:.2f}", 100 * (ratio - 1))},
                Field::Number("events", given.events())});
    if (!context.output.is_table()) {
      row.push_back(Field::Real("seconds", seconds));
      row.push_back(Field::Number("events_per_second", static_cast<uint64_t>(rate)));
    }
    context.output.Add(row);
  }
  context.output.AddLine(
      fmt::format("\nIngest took {:.3f} s: {:.1f} million events a second.", seconds, rate / 1e6));
  return absl::OkStatus();
}

}  // namespace

absl::Status Generate(const Context& context) {
  const Arguments& arguments = context.arguments;
  const uint64_t count = arguments.events > 0 ? arguments.events : kGeneratedEvents;
  if (arguments.truth) {
    HEADCOUNT_ASSIGN(const auto events, EventsOf(arguments, 0, count));
    return ShowTruth(context, *events);
  }
  Output output(context.output.is_json() ? "json" : "csv", WriteOut);
  Row row = {{"key", Field::Kind::kId}};
  if (!arguments.groups.empty()) row.push_back({"group", Field::Kind::kId});
  for (uint64_t first = 0; first < count; first += kPieceRows) {
    HEADCOUNT_ASSIGN(const auto events,
                     EventsOf(arguments, first, std::min(kPieceRows, count - first)));
    for (size_t i = 0; i < events->keys.size(); ++i) {
      row[0].text = fmt::format_int(events->keys[i]).c_str();
      if (events->has_groups()) row[1].text = fmt::format_int(events->GroupOf(i)).c_str();
      output.Add(row);
    }
    HEADCOUNT_TRY(output.Flush());
  }
  return absl::OkStatus();
}

absl::Status Bench(const Context& context) {
  const Arguments& arguments = context.arguments;
  HEADCOUNT_TRY(context.prompt.Status().status());
  HEADCOUNT_ASSIGN(const auto events,
                   EventsOf(arguments, 0, arguments.events > 0 ? arguments.events : kBenchEvents));
  const std::string counter = "bench-" + IdText(NewId());
  HEADCOUNT_TRY(context.patient.Create(CounterFor(counter, events->has_groups())).status());
  absl::Status status = Measure(context, counter, events);
  status.Update(context.prompt.Drop(counter));
  return status;
}

}  // namespace headcount::command
