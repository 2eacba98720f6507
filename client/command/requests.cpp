#include "client/command/requests.h"

#include <google/protobuf/util/time_util.h>

#include "common/status.h"
#include "common/text.h"
#include "input/time_parser.h"

namespace headcount::command {
namespace {

template <typename T>
absl::StatusOr<T> Flag(const char* name, absl::StatusOr<T> parsed) {
  if (parsed.ok()) return parsed;
  return Invalid("{}: {}", name, Message(parsed.status()));
}

absl::StatusOr<google::protobuf::Timestamp> TimeOf(const char* flag, const std::string& text,
                                                   const std::string& zone) {
  HEADCOUNT_ASSIGN(auto parser,
                   input::TimeParser::Create({.time_column = flag, .time_zone = zone}));
  const absl::StatusOr<int64_t> time = parser.Parse(text);
  if (time.ok()) return google::protobuf::util::TimeUtil::MillisecondsToTimestamp(*time);
  return Invalid(
      "{}: {} is not one time such as 2024-03-10, '2024-03-10 14:00' or "
      "2024-03-10T14:00:00+01:00",
      flag, Quoted(text));
}

absl::StatusOr<int64_t> RetentionOf(const std::string& text) {
  if (text.empty() || text == "forever" || text == "0") return 0;
  return Flag("--retain", ParseSeconds(text));
}

struct Assignment {
  std::string dimension;
  bool is_negated;
  v1::Label label;
};

absl::StatusOr<Assignment> AssignmentOf(const char* flag, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || !IsUtf8(text.substr(0, equals))) {
    return Invalid("{}: {} is not of the form DIM=V", flag, Quoted(text));
  }
  const bool is_negated = text[equals - 1] == '!';
  Assignment assignment{text.substr(0, equals - (is_negated ? 1 : 0)), is_negated, {}};
  assignment.label.set_binary(text.substr(equals + 1));
  return assignment;
}

// `DIM=$UNSET` must not choose what is removed.
absl::Status CheckRemoved(const Arguments& arguments) {
  for (const std::string& text : arguments.selection.where) {
    if (arguments.means_null_label || text.find('=') + 1 != text.size()) continue;
    return Invalid("--where: {} has no label; if the null label is meant, add --null-label",
                   Quoted(text));
  }
  return absl::OkStatus();
}

absl::Status Select(const SelectionArguments& given, const std::string& zone, v1::Selection& to) {
  for (const std::string& text : given.where) {
    HEADCOUNT_ASSIGN(const Assignment assignment, AssignmentOf("--where", text));
    auto& filters = *to.mutable_where();
    const auto same = std::find_if(filters.begin(), filters.end(), [&](const v1::Filter& filter) {
      return filter.dimension() == assignment.dimension &&
             filter.exclude() == assignment.is_negated;
    });
    v1::Filter& filter = same == filters.end() ? *filters.Add() : *same;
    filter.set_dimension(assignment.dimension);
    filter.set_exclude(assignment.is_negated);
    *filter.add_labels() = assignment.label;
  }
  if (!given.from.empty()) {
    HEADCOUNT_ASSIGN(*to.mutable_start(), TimeOf("--from", given.from, zone));
  }
  if (!given.to.empty()) {
    HEADCOUNT_ASSIGN(*to.mutable_end(), TimeOf("--to", given.to, zone));
  }
  if (!given.last.empty()) {
    HEADCOUNT_ASSIGN(const int64_t last, Flag("--last", ParseSeconds(given.last)));
    to.set_last_seconds(last);
  }
  return absl::OkStatus();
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
  schema.set_key_type(arguments.key_type == "int"    ? v1::KEY_TYPE_INT
                      : arguments.key_type == "uuid" ? v1::KEY_TYPE_UUID
                                                     : v1::KEY_TYPE_STRING);
  for (const std::string& text : arguments.by) {
    const std::string name = text.substr(0, text.find(':'));
    if (text != name && text != name + ":int" && text != name + ":string") {
      return Invalid("--by: {} is none of NAME, NAME:string and NAME:int", Quoted(text));
    }
    v1::Dimension& dimension = *schema.add_dimensions();
    dimension.set_name(name);
    dimension.set_type(text == name + ":int" ? v1::LABEL_TYPE_INT : v1::LABEL_TYPE_STRING);
  }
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
  if (arguments.retain.empty() && !arguments.memory_limit && !arguments.disk_limit) {
    return Invalid("give --retain, --memory-limit or --disk-limit");
  }
  v1::AlterCounterRequest request;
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
  v1::OverlapRequest request;
  request.mutable_a()->add_counters(arguments.counters.front());
  request.mutable_b()->add_counters(arguments.counters.back());
  HEADCOUNT_TRY(Select(arguments.a, arguments.zone, *request.mutable_a()->mutable_selection()));
  HEADCOUNT_TRY(Select(arguments.b, arguments.zone, *request.mutable_b()->mutable_selection()));
  request.mutable_by()->Add(arguments.by.begin(), arguments.by.end());
  request.set_every(arguments.every);
  request.set_time_zone(arguments.zone);
  return request;
}

absl::StatusOr<v1::DistributionRequest> DistributionRequest(const Arguments& arguments) {
  HEADCOUNT_ASSIGN(auto request, Query<v1::DistributionRequest>(arguments));
  request.mutable_quantiles()->Add(arguments.quantiles.begin(), arguments.quantiles.end());
  return request;
}

absl::StatusOr<v1::ExportRequest> ExportRequest(const Arguments& arguments) {
  if (arguments.path.empty() && arguments.by.empty()) return Invalid("give --to-file or --by");
  return Query<v1::ExportRequest>(arguments);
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
    if (assignment.is_negated ||
        !request.mutable_labels()->insert({assignment.dimension, assignment.label}).second) {
      return Invalid("--label: give each dimension once, as DIM=V");
    }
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

}  // namespace headcount::command
