// Gives the text of a body a shape that the reader of files takes.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace headcount::server {

struct BodyShape {
  std::string format;     // As for --format.
  bool is_array = false;  // Each of its items is now a line.
};

// `format` is the parameter, which may be empty, and `type` the Content-Type. It also refuses text
// with too many lines, or nested too deeply.
absl::StatusOr<BodyShape> ShapeBody(std::string& text, std::string format, std::string_view type);

}  // namespace headcount::server
