// Which fields of a row make an event, whatever the row's format.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "input/options.h"

namespace headcount::input {

// A field is known by its place in `wanted`.
struct Mapping {
  // What a field is read as, where that matters to a format with types.
  enum class Use : uint8_t { kText, kInt, kUuid, kIp, kTime, kLocalTime, kOther };

  struct Label {
    std::optional<size_t> field;
    std::string constant;  // If it has no field. Empty is the null label.
  };
  struct Filter {
    size_t field;
    std::vector<std::string> texts;  // It must have one of them.
  };

  // Also checks the options that it reads.
  static absl::StatusOr<Mapping> Of(const Options& options);

  bool IsOptional(size_t field) const { return field >= first_optional && field < end_optional; }

  bool Passes(std::span<const std::string_view> fields) const;

  // The names of the fields to read, with the key's first. One that is empty is a whole line.
  std::vector<std::string> wanted;
  std::vector<Use> uses;
  // Those that a file may lack.
  size_t first_optional = 0;
  size_t end_optional = 0;

  size_t key_fields = 1;
  std::optional<size_t> key_else;
  std::vector<Label> labels;  // For each dimension.
  std::vector<size_t> time;   // None, one, or a date and a time of day.
  std::optional<size_t> value;
  std::vector<Filter> filters;
};

}  // namespace headcount::input
