#include "input/header.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::input {
namespace {

constexpr uint64_t kMaxTitleLines = 30;

absl::string_view Trimmed(std::string_view text) {
  return absl::StripAsciiWhitespace(absl::string_view(text.data(), text.size()));
}

// A row that might be the header.
struct Candidate {
  Header header;                     // Without its columns.
  size_t filled = 0;                 // Fields that are not blank.
  size_t found = 0;                  // Wanted names that it has.
  std::vector<std::string> missing;  // Those that it lacks.

  // For the error, the likeliest header has the most wanted names, and then the most names.
  auto rank() const { return std::tuple(found, filled); }
};

// kNoColumn if it is not among them.
absl::StatusOr<size_t> Locate(const std::string& wanted, const std::vector<std::string>& names,
                              const LineReader& lines) {
  for (const Match match : {Match::kExact, Match::kLoose}) {
    const auto matches = [&](const std::string& name) { return MatchName(name, wanted) == match; };
    const auto first = std::ranges::find_if(names, matches);
    if (first == names.end()) continue;
    const auto second = std::find_if(first + 1, names.end(), matches);
    if (second == names.end()) return static_cast<size_t>(first - names.begin());
    return Invalid("{}, line {}: columns {} and {} are both named {}; rename one", lines.name(),
                   lines.first_line(), first - names.begin() + 1, second - names.begin() + 1,
                   Quoted(wanted));
  }
  return kNoColumn;
}

Candidate Examine(LineReader& lines, Delimiter delimiter, std::span<const std::string> wanted) {
  Candidate candidate;
  Header& header = candidate.header;
  header.delimiter = delimiter;
  CsvSplitter splitter(delimiter);
  if (splitter.Split(lines) == CsvSplitter::Result::kRow) {
    header.text = WithoutLineEnd(lines.row());
    for (size_t i = 0; i < std::min(splitter.size(), CsvSplitter::kMaxColumns); ++i) {
      header.names.emplace_back(splitter.field(i));
      if (!IsBlank(splitter.field(i))) ++candidate.filled;
    }
  }
  for (const std::string& name : wanted) {
    const auto matches = [&](const std::string& own) { return MatchesLoosely(own, name); };
    if (std::ranges::none_of(header.names, matches)) candidate.missing.push_back(name);
  }
  candidate.found = wanted.size() - candidate.missing.size();
  return candidate;
}

absl::Status NoHeader(const std::string& file, const Candidate& best, std::string_view first_line) {
  if (first_line.starts_with('{') || first_line.starts_with("[{") || first_line == "[") {
    return Invalid("{} has no column {}: it looks like JSON, which needs --format jsonl", file,
                   ListNames(best.missing));
  }
  if (first_line.find('\0') != std::string_view::npos) {
    return Invalid(
        "{} has NUL bytes where its header should be, as UTF-16 and binary files do; "
        "save it as CSV in UTF-8",
        file);
  }
  if (best.header.names.empty()) {
    return Invalid(
        "{} has no header: the quotes in {} do not enclose whole fields; give --quote none if they "
        "are ordinary text",
        file, Quoted(first_line));
  }
  std::string_view advice;
  if (!IsUtf8(best.header.text)) {
    advice = ". The header is not UTF-8; save the file as UTF-8";
  } else if (best.found == 0 && best.header.names.size() == 1) {
    advice = ". Give --delimiter if that is several columns, or --format lines if it is a key";
  } else if (best.found == 0) {
    advice = ". If those are data, name the columns with --columns";
  }
  return Invalid("{} has no column {}; it has {}{}", file, ListNames(best.missing),
                 ListNames(best.header.names), advice);
}

// Moves to the next line that is neither blank nor a comment, and takes any names from those.
bool NextData(LineReader& lines, const Layout& layout, std::vector<std::string>& names,
              bool& has_passed_blank) {
  while (lines.NextRow()) {
    if (lines.too_long()) return true;
    if (IsBlank(lines.line())) {
      has_passed_blank = true;
    } else if (!layout.IsComment(lines.line())) {
      return true;
    } else if (auto found = NamesInComment(lines.line(), layout.comment); !found.empty()) {
      names = std::move(found);
    }
  }
  return false;
}

// For a table whose names are known, with `lines` at its first row.
absl::StatusOr<Header> FitNames(LineReader& lines, const Layout& layout,
                                std::vector<std::string> names) {
  Header header{.is_of_log = layout.columns.empty()};
  std::vector<Delimiter> delimiters = layout.delimiters;
  if (delimiters.size() > 1) delimiters.emplace_back(delimiters.front()).byte = ' ';
  for (Delimiter& delimiter : delimiters) {
    // Zeek never quotes.
    delimiter.quotes &= !header.is_of_log || delimiter.byte != '\t' || layout.quote_given;
  }
  const auto fields = [&](Delimiter delimiter) {
    const size_t count = Examine(lines, delimiter, {}).header.names.size();
    lines.Unwind();
    return count;
  };
  // If none fits, the first row is a bad one, and the one that splits it most is the likeliest.
  const auto fit = std::ranges::find(delimiters, names.size(), fields);
  header.delimiter =
      fit != delimiters.end() ? *fit : std::ranges::max(layout.delimiters, {}, fields);
  HEADCOUNT_TRY(lines.status());
  HEADCOUNT_TRY(Rename(header, std::move(names), lines, layout));
  lines.Repeat();
  return header;
}

}  // namespace

std::vector<std::string> NamesInComment(std::string_view line, std::string_view comment) {
  constexpr std::string_view kWord = "fields";
  line = WithoutLineEnd(line);
  if (!line.starts_with(comment)) return {};
  line.remove_prefix(comment.size());
  if (!absl::StartsWithIgnoreCase(line, kWord)) return {};
  line.remove_prefix(kWord.size());
  if (line.starts_with('\t')) return absl::StrSplit(line.substr(1), '\t');
  if (!line.starts_with(':') && !line.starts_with(' ')) return {};
  return absl::StrSplit(line.substr(1), absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

absl::Status Rename(Header& header, std::vector<std::string> names, const LineReader& lines,
                    const Layout& layout) {
  header.names = std::move(names);
  header.columns.clear();
  for (size_t field = 0; field < layout.wanted.size(); ++field) {
    HEADCOUNT_ASSIGN(const size_t column, Locate(layout.wanted[field], header.names, lines));
    if (column == kNoColumn && !layout.MayLack(field)) {
      return Error(absl::StatusCode::kFailedPrecondition,
                   "{} has no column {} at line {}; it has {}", lines.name(),
                   Quoted(layout.wanted[field]), lines.first_line(), ListNames(header.names));
    }
    header.columns.push_back(column);
  }
  // A file that has a header after all repeats this.
  if (header.text.empty()) {
    header.text = absl::StrJoin(header.names, std::string(1, header.delimiter.byte));
  }
  return absl::OkStatus();
}

absl::StatusOr<Header> FindHeader(LineReader& lines, const Layout& layout) {
  const std::vector<Delimiter>& delimiters = layout.delimiters;
  const std::vector<std::string> wanted = layout.Required();
  std::vector<std::string> names;
  Candidate best;
  best.missing.assign(wanted.begin(), wanted.end());
  std::string first_line;
  // For each delimiter, the most fields in a row since the last blank line.
  std::vector<size_t> widest(delimiters.size());
  bool has_passed_blank = false;
  for (uint64_t titles = 0;
       titles <= kMaxTitleLines && NextData(lines, layout, names, has_passed_blank);) {
    if (lines.too_long()) {
      return Invalid("{}, line {}: the line is longer than {}", lines.name(), lines.first_line(),
                     FormatBytes(kMaxRowBytes));
    }
    if (!layout.columns.empty()) return FitNames(lines, layout, layout.columns);
    if (!names.empty()) return FitNames(lines, layout, std::move(names));
    if (!NamesInComment(lines.line(), "#").empty()) {
      return Invalid("{}, line {}: a comment names the columns; give --comment '#'", lines.name(),
                     lines.first_line());
    }
    if (std::exchange(has_passed_blank, false)) std::ranges::fill(widest, 0);
    if (titles++ == 0) first_line = WithoutLineEnd(lines.line());
    for (size_t i = 0; i < delimiters.size(); ++i) {
      Candidate candidate = Examine(lines, delimiters[i], wanted);
      HEADCOUNT_TRY(lines.status());
      if (candidate.missing.empty()) {
        if (widest[i] < candidate.filled) {
          Header& header = candidate.header;
          HEADCOUNT_TRY(Rename(header, header.names, lines, layout));
          return std::move(header);
        }
        // Under rows as wide as itself, it may be data that happens to hold the names.
        return Invalid(
            "{}. Line {} has that name, but the lines above it look like rows; if they are a "
            "title, remove them or put a blank line below them",
            Message(NoHeader(lines.name(), best, first_line)), lines.first_line());
      }
      widest[i] = std::max(widest[i], candidate.filled);
      if (candidate.rank() > best.rank()) best = std::move(candidate);
      lines.Unwind();
    }
  }
  HEADCOUNT_TRY(lines.status());
  if (first_line.empty()) return Header{};
  return NoHeader(lines.name(), best, first_line);
}

bool MatchesLoosely(std::string_view name, std::string_view wanted) {
  return absl::EqualsIgnoreCase(Trimmed(name), Trimmed(wanted));
}

std::string ListNames(std::span<const std::string> names) {
  constexpr size_t kMostListed = 20;
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), kMostListed))) {
    list += (list.empty() ? "" : ", ") + Quoted(name);
  }
  if (names.size() > kMostListed) list += fmt::format(" and {} more", names.size() - kMostListed);
  return list;
}

}  // namespace headcount::input
