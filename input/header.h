// Finds the header of a table, and with it the delimiter.
//
// Nothing is guessed from how the text looks: the header is the first row that, split at one of the
// possible delimiters, has every column that the user asked for. If the user or a comment gives
// the names instead, the delimiter is the first that splits the first row into as many fields.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "input/row_parser.h"

namespace headcount::input {

struct Header {
  Delimiter delimiter;
  std::string text;                // The whole row, without its line end.
  std::vector<std::string> names;  // As written. None if the file is blank.
  std::vector<size_t> columns;     // Where each wanted name is, or kNoColumn.
  bool is_of_log = false;          // It came from a comment. "-" and "(empty)" then mean missing.
};

inline constexpr size_t kNoColumn = SIZE_MAX;

// Leaves `lines` before the first row. Earlier delimiters are preferred.
absl::StatusOr<Header> FindHeader(LineReader& lines, const Layout& layout);

// The names in a comment such as "#fields ts uid", as Zeek and W3C logs have. None in any other.
std::vector<std::string> NamesInComment(std::string_view line, std::string_view comment);
// Gives the header these names, which must have all that are required.
absl::Status Rename(Header& header, std::vector<std::string> names, const LineReader& lines,
                    const Layout& layout);

// From worst to best. A loose match differs in ASCII letter case or in surrounding spaces.
enum class Match : uint8_t { kNone, kLoose, kExact };
bool MatchesLoosely(std::string_view name, std::string_view wanted);
// By the first bytes of two names. Every field of every JSON row comes here, and most differ so.
inline bool MayMatch(char name, char wanted) {
  return name <= ' ' || wanted <= ' ' || (name | ' ') == (wanted | ' ');
}
inline Match MatchName(std::string_view name, std::string_view wanted) {
  if (!name.empty() && !wanted.empty() && !MayMatch(name[0], wanted[0])) return Match::kNone;
  if (name == wanted) return Match::kExact;
  return MatchesLoosely(name, wanted) ? Match::kLoose : Match::kNone;
}

// Such as "a", "b" and 12 more, for messages.
std::string ListNames(std::span<const std::string> names);

}  // namespace headcount::input
