// Finds the header of a table, and with it the delimiter.
//
// Nothing is guessed from how the text looks: the header is the first row that, split at one of the
// possible delimiters, has every column that the user asked for.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "input/csv_splitter.h"
#include "input/line_reader.h"

namespace headcount::input {

struct Header {
  Delimiter delimiter;
  std::string text;                // The whole row, without its line end.
  std::vector<std::string> names;  // As written. None if the file is blank.
  std::vector<size_t> columns;     // Where each wanted name is.
};

// Leaves `lines` at the header. Earlier delimiters are preferred.
absl::StatusOr<Header> FindHeader(LineReader& lines, std::span<const Delimiter> delimiters,
                                  std::span<const std::string> wanted);

// Where one more name is, or kNoColumn.
inline constexpr size_t kNoColumn = SIZE_MAX;
absl::StatusOr<size_t> FindColumn(const Header& header, const std::string& wanted,
                                  const LineReader& lines);

// From worst to best. A loose match differs in ASCII letter case or in surrounding spaces.
enum class Match : uint8_t { kNone, kLoose, kExact };
Match MatchName(std::string_view name, std::string_view wanted);

// Such as "a", "b" and 12 more, for messages.
std::string ListNames(std::span<const std::string> names);

}  // namespace headcount::input
