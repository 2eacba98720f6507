#include "forms/selection.h"

#include <google/protobuf/util/time_util.h>

#include "common/text.h"
#include "input/time_parser.h"

namespace headcount::forms {
namespace {

v1::Filter& AddFilter(const Assignment& assignment, v1::Selection& to) {
  v1::Filter& filter = *to.add_where();
  filter.set_dimension(assignment.dimension);
  filter.set_exclude(assignment.is_negated);
  return filter;
}

absl::Status AddLabels(const std::vector<std::string>& texts, v1::Selection& to) {
  const int first = to.where_size();
  for (const std::string& text : texts) {
    HEADCOUNT_ASSIGN(const Assignment assignment, AssignmentOf("--where", text));
    auto& filters = *to.mutable_where();
    const auto same = std::find_if(filters.begin() + first, filters.end(), [&](const auto& filter) {
      return filter.dimension() == assignment.dimension &&
             filter.exclude() == assignment.is_negated;
    });
    (same == filters.end() ? AddFilter(assignment, to) : *same)
        .add_labels()
        ->set_binary(assignment.text);
  }
  return absl::OkStatus();
}

absl::Status AddPattern(const std::string& text, v1::Selection& to) {
  HEADCOUNT_ASSIGN(const Assignment assignment, AssignmentOf("--match", text));
  if (!IsUtf8(assignment.text)) return Invalid("--match: {} is not UTF-8", Quoted(text));
  AddFilter(assignment, to).set_pattern(assignment.text);
  return absl::OkStatus();
}

absl::Status AddBetween(const std::string& text, v1::Selection& to) {
  HEADCOUNT_ASSIGN(const Assignment assignment, AssignmentOf("--between", text));
  const size_t dots = assignment.text.find("..");
  if (dots == std::string::npos || dots != assignment.text.rfind("..")) {
    return Invalid("--between: {} is not of the form DIM=LOW..HIGH, with .. once", Quoted(text));
  }
  v1::Filter::Between& between = *AddFilter(assignment, to).mutable_between();
  between.mutable_low()->set_binary(assignment.text.substr(0, dots));
  between.mutable_high()->set_binary(assignment.text.substr(dots + 2));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<google::protobuf::Timestamp> TimeOf(const char* flag, const std::string& text,
                                                   const std::string& zone) {
  HEADCOUNT_ASSIGN(auto parser,
                   input::TimeParser::Create({.time_column = flag, .time_zone = zone}));
  const absl::StatusOr<int64_t> time = parser.Parse(text);
  if (time.ok()) return google::protobuf::util::TimeUtil::MillisecondsToTimestamp(*time);
  return Invalid(
      "{}: {} is not one time such as 2024-03-10, '2024-03-10 14:00' or "
      "2024-03-10T14:00:00+01:00{}",
      flag, Quoted(text),
      text.contains('T') && text.contains(' ') ? "; in a URL, write + as %2B" : "");
}

absl::StatusOr<Assignment> AssignmentOf(const char* flag, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || !IsUtf8(text.substr(0, equals))) {
    return Invalid("{}: {} is not of the form DIM=V", flag, Quoted(text));
  }
  const bool is_negated = text[equals - 1] == '!';
  return Assignment{text.substr(0, equals - (is_negated ? 1 : 0)), is_negated,
                    text.substr(equals + 1)};
}

absl::Status Select(const SelectionArguments& given, const std::string& zone, v1::Selection& to) {
  HEADCOUNT_TRY(AddLabels(given.where, to));
  for (const std::string& text : given.match) HEADCOUNT_TRY(AddPattern(text, to));
  for (const std::string& text : given.between) HEADCOUNT_TRY(AddBetween(text, to));
  if ((to.has_start() && !given.from.empty()) || (to.has_end() && !given.to.empty()) ||
      (to.last_seconds() != 0 && !given.last.empty())) {
    return Invalid("a time is given both for one side and for both; give it once");
  }
  if (!given.from.empty()) {
    HEADCOUNT_ASSIGN(*to.mutable_start(), TimeOf("--from", given.from, zone));
  }
  if (!given.to.empty()) {
    HEADCOUNT_ASSIGN(*to.mutable_end(), TimeOf("--to", given.to, zone));
  }
  if (!given.snap.empty()) to.set_snap_outward(true);
  if (!given.last.empty()) {
    HEADCOUNT_ASSIGN(const int64_t last, Flag("--last", ParseSeconds(given.last)));
    to.set_last_seconds(last);
  }
  return absl::OkStatus();
}

absl::Status CheckRemoved(const Arguments& arguments) {
  for (const std::string& text : arguments.selection.where) {
    if (arguments.means_null_label || text.find('=') + 1 != text.size()) continue;
    return Invalid("--where: {} has no label; if the null label is meant, add --null-label",
                   Quoted(text));
  }
  return absl::OkStatus();
}

void HintAtWhere(const Context& context) {
  const Arguments& arguments = context.arguments;
  for (const SelectionArguments* selection : {&arguments.selection, &arguments.a, &arguments.b}) {
    for (const std::string& text : selection->where) {
      const absl::StatusOr<Assignment> given = AssignmentOf("--where", text);
      if (!given.ok() || given->is_negated) continue;
      if (given->text.find_first_of("*,") == std::string::npos) continue;
      return context.say(fmt::format(
          "nothing was selected. --where takes {} as one label; {}", Quoted(given->text),
          given->text.contains('*') ? "for a pattern, use --match, where .* is any text"
                                    : "for several, give --where once for each"));
    }
  }
}

}  // namespace headcount::forms
