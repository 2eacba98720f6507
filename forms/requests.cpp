#include "forms/requests.h"

#include "absl/strings/str_split.h"
#include "common/text.h"
#include "forms/selection.h"

namespace headcount::forms {
namespace {

absl::StatusOr<int64_t> RetentionOf(const std::string& text) {
  if (text.empty() || text == "forever" || text == "0") return 0;
  return Flag("--retain", ParseSeconds(text));
}

absl::Status AddDimensions(const char* flag, const std::vector<std::string>& texts,
                           google::protobuf::RepeatedPtrField<v1::Dimension>& to) {
  for (const std::string& text : texts) {
    const std::string name = text.substr(0, text.find(':'));
    if (text != name && text != name + ":int" && text != name + ":string") {
      return Invalid("{}: {} is none of NAME, NAME:string and NAME:int", flag, Quoted(text));
    }
    v1::Dimension& dimension = *to.Add();
    dimension.set_name(name);
    dimension.set_type(text == name + ":int" ? v1::LABEL_TYPE_INT : v1::LABEL_TYPE_STRING);
  }
  return absl::OkStatus();
}

template <typename Request>
absl::Status AddRollups(const Arguments& arguments, Request& request) {
  for (const std::string& text : arguments.rollups) {
    if (text == "none") continue;
    const std::vector<std::string> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
    if (words.size() != 3 || words[1] != "after" || !IsUtf8(text)) {
      return Invalid("--rollup: {} is not of the form '1d after 7d', in quotes", Quoted(text));
    }
    HEADCOUNT_ASSIGN(const int64_t after, Flag("--rollup", ParseSeconds(words[2])));
    v1::Rollup& rule = *request.add_rollups();
    rule.set_window(words[0]);
    rule.set_after_seconds(after);
  }
  if (!arguments.rollup_zone.empty()) request.set_rollup_time_zone(arguments.rollup_zone);
  return absl::OkStatus();
}

template <typename Request>
absl::StatusOr<Request> TwoSided(const Arguments& arguments) {
  Request request;
  request.mutable_a()->add_counters(arguments.counters.front());
  request.mutable_b()->add_counters(arguments.counters.back());
  for (const auto& [own, side] :
       {std::pair{&arguments.a, request.mutable_a()}, {&arguments.b, request.mutable_b()}}) {
    HEADCOUNT_TRY(Select(arguments.selection, arguments.zone, *side->mutable_selection()));
    HEADCOUNT_TRY(Select(*own, arguments.zone, *side->mutable_selection()));
  }
  request.mutable_by()->Add(arguments.by.begin(), arguments.by.end());
  request.set_every(arguments.every);
  request.set_time_zone(arguments.zone);
  return request;
}

template <typename Request>
absl::StatusOr<Request> Query(const Arguments& arguments) {
  Request request;
  request.mutable_counters()->Add(arguments.counters.begin(), arguments.counters.end());
  request.mutable_by()->Add(arguments.by.begin(), arguments.by.end());
  HEADCOUNT_TRY(Select(arguments.selection, arguments.zone, *request.mutable_selection()));
  return request;
}

}  // namespace

absl::StatusOr<v1::CreateCounterRequest> CreateRequest(const Arguments& arguments) {
  v1::CreateCounterRequest request;
  request.set_name(arguments.counters[0]);
  v1::Schema& schema = *request.mutable_schema();
  schema.set_key_type(static_cast<v1::KeyType>(
      std::ranges::find(kKeyTypeNames, arguments.key_type) - kKeyTypeNames));
  HEADCOUNT_TRY(AddDimensions("--by", arguments.by, *schema.mutable_dimensions()));
  HEADCOUNT_TRY(AddRollups(arguments, request));
  if (!arguments.window.empty()) {
    HEADCOUNT_ASSIGN(const int64_t window, Flag("--window", ParseSeconds(arguments.window)));
    schema.set_window_seconds(window);
  }
  if (arguments.value_decimals) schema.set_value_decimals(*arguments.value_decimals);
  if (arguments.precision) schema.set_precision(*arguments.precision);
  HEADCOUNT_ASSIGN(const int64_t retain, RetentionOf(arguments.retain));
  request.set_retain_seconds(retain);
  request.set_memory_limit(arguments.memory_limit.value_or(0));
  if (arguments.disk_limit) request.set_disk_limit(*arguments.disk_limit);
  return request;
}

absl::StatusOr<v1::AlterCounterRequest> AlterRequest(const Arguments& arguments) {
  if (arguments.retain.empty() && !arguments.memory_limit && !arguments.disk_limit &&
      arguments.rollups.empty() && arguments.rollup_zone.empty() &&
      arguments.added_dimensions.empty()) {
    return Invalid("give --retain, --rollup, --add-dimension, --memory-limit or --disk-limit");
  }
  v1::AlterCounterRequest request;
  HEADCOUNT_TRY(AddRollups(arguments, request));
  request.set_stop_rollups(std::ranges::contains(arguments.rollups, "none"));
  HEADCOUNT_TRY(AddDimensions("--add-dimension", arguments.added_dimensions,
                              *request.mutable_add_dimensions()));
  request.set_name(arguments.counters[0]);
  HEADCOUNT_ASSIGN(const int64_t retain, RetentionOf(arguments.retain));
  if (!arguments.retain.empty()) request.set_retain_seconds(retain);
  if (arguments.memory_limit) request.set_memory_limit(*arguments.memory_limit);
  if (arguments.disk_limit) request.set_disk_limit(*arguments.disk_limit);
  return request;
}

absl::StatusOr<v1::CountRequest> CountRequest(const Arguments& arguments) {
  HEADCOUNT_ASSIGN(auto request, Query<v1::CountRequest>(arguments));
  request.set_every(arguments.every);
  request.set_time_zone(arguments.zone);
  request.set_rolling(arguments.rolling);
  request.set_cumulative(arguments.cumulative);
  request.set_top(arguments.top);
  request.set_measure(arguments.measure == "events" ? v1::MEASURE_EVENTS
                      : arguments.measure == "sum"  ? v1::MEASURE_SUM
                                                    : v1::MEASURE_DISTINCT);
  request.set_at_least(arguments.at_least);
  request.set_limit(arguments.limit);
  return request;
}

absl::StatusOr<v1::OverlapRequest> OverlapRequest(const Arguments& arguments) {
  HEADCOUNT_ASSIGN(auto request, TwoSided<v1::OverlapRequest>(arguments));
  request.set_step_both(arguments.steps_both);
  return request;
}

absl::StatusOr<v1::CohortsRequest> CohortsRequest(const Arguments& arguments) {
  HEADCOUNT_ASSIGN(auto request, TwoSided<v1::CohortsRequest>(arguments));
  if (arguments.periods) request.set_periods(*arguments.periods);
  return request;
}

absl::StatusOr<v1::DistributionRequest> DistributionRequest(const Arguments& arguments) {
  HEADCOUNT_ASSIGN(auto request, Query<v1::DistributionRequest>(arguments));
  request.mutable_quantiles()->Add(arguments.quantiles.begin(), arguments.quantiles.end());
  return request;
}

absl::StatusOr<v1::ExportRequest> ExportRequest(const Arguments& arguments) {
  if (!arguments.is_http && arguments.path.empty() && arguments.by.empty() &&
      arguments.every.empty()) {
    return Invalid("give --to-file, --by or --every");
  }
  HEADCOUNT_ASSIGN(auto request, Query<v1::ExportRequest>(arguments));
  request.set_every(arguments.every);
  request.set_time_zone(arguments.zone);
  return request;
}

absl::StatusOr<v1::MergeRequest> MergeRequest(const Arguments& arguments) {
  v1::MergeRequest request;
  request.mutable_sources()->Add(arguments.counters.begin(), arguments.counters.end());
  request.set_target(arguments.into);
  request.set_replace(arguments.replace);
  request.set_allow_shrink(arguments.allow_shrink);
  if (arguments.replace) HEADCOUNT_TRY(CheckRemoved(arguments));
  HEADCOUNT_TRY(Select(arguments.selection, arguments.zone, *request.mutable_selection()));
  return request;
}

absl::StatusOr<v1::ImportRequest> ImportRequest(const Arguments& arguments) {
  v1::ImportRequest request;
  request.set_counter(arguments.counters[0]);
  HEADCOUNT_ASSIGN(*request.mutable_sketch(), ReadFile(arguments.path));
  for (const std::string& text : arguments.labels) {
    HEADCOUNT_ASSIGN(const Assignment assignment, AssignmentOf("--label", text));
    if (assignment.is_negated || request.labels().contains(assignment.dimension)) {
      return Invalid("--label: give each dimension once, as DIM=V");
    }
    (*request.mutable_labels())[assignment.dimension].set_binary(assignment.text);
  }
  if (!arguments.at.empty()) {
    HEADCOUNT_ASSIGN(*request.mutable_time(), TimeOf("--at", arguments.at, arguments.zone));
  }
  return request;
}

absl::StatusOr<v1::DeleteRequest> DeleteRequest(const Arguments& arguments) {
  HEADCOUNT_TRY(CheckRemoved(arguments));
  v1::DeleteRequest request;
  request.set_counter(arguments.counters[0]);
  HEADCOUNT_TRY(Select(arguments.selection, arguments.zone, *request.mutable_selection()));
  return request;
}

absl::Status FitToCounter(const v1::Schema& schema, input::Options& options) {
  if (!v1::KeyType_IsValid(schema.key_type())) {
    return Invalid("the counter has a key type of a later release; upgrade this command");
  }
  if (!options.time_column.empty() && schema.window_seconds() == 0) {
    return Invalid("--time: the counter was created without --window, so it keeps no times");
  }
  if (!options.value_column.empty() && !schema.has_value_decimals()) {
    return Invalid("--value: the counter was created without --value-decimals");
  }
  options.key_type = static_cast<KeyType>(schema.key_type());
  for (const v1::Dimension& dimension : schema.dimensions()) {
    options.dimensions.push_back({dimension.name(), static_cast<LabelType>(dimension.type())});
  }
  options.added_dimensions = schema.added_dimensions();
  options.value_decimals = static_cast<int>(schema.value_decimals());
  return absl::OkStatus();
}

}  // namespace headcount::forms
