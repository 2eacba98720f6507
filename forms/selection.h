// From the flags that select cells to the API's Selection.
#pragma once

#include "common/status.h"
#include "forms/answers.h"
#include "headcount/v1/headcount.pb.h"

namespace headcount::forms {

// Names the flag in the error.
template <typename T>
absl::StatusOr<T> Flag(const char* name, absl::StatusOr<T> parsed) {
  if (parsed.ok()) return parsed;
  return Invalid("{}: {}", name, Message(parsed.status()));
}

absl::StatusOr<google::protobuf::Timestamp> TimeOf(const char* flag, const std::string& text,
                                                   const std::string& zone);

// DIM=V or DIM!=V.
struct Assignment {
  std::string dimension;
  bool is_negated;
  std::string text;
};
absl::StatusOr<Assignment> AssignmentOf(const char* flag, const std::string& text);

// Adds to `to`, whose cells must then pass both.
absl::Status Select(const SelectionArguments& given, const std::string& zone, v1::Selection& to);

// `DIM=$UNSET` must not choose what is removed.
absl::Status CheckRemoved(const Arguments& arguments);

// For a command that found nothing: says so if a --where looks like a pattern or a list.
void HintAtWhere(const Context& context);

}  // namespace headcount::forms
