// How to read one file.
#pragma once

#include <algorithm>
#include <map>

#include "input/csv_splitter.h"
#include "input/file.h"
#include "input/mapping.h"

namespace headcount::input {

// Their numbers are in fingerprints.
enum class Format : uint8_t { kCsv, kTsv, kJsonLines, kLines, kParquet, kArrow, kJsonMessages };

struct Layout : Mapping {
  bool is_columnar() const { return format == Format::kParquet || format == Format::kArrow; }
  bool MayLack(size_t field) const { return IsOptional(field) || given.contains(field); }
  // The names of the fields that the file must have.
  std::vector<std::string> Required() const;

  bool IsComment(std::string_view line) const {
    return !comment.empty() && line.starts_with(comment);
  }
  bool IsGivenNull(std::string_view text) const {
    return !nulls.empty() && std::ranges::find(nulls, text) != nulls.end();
  }
  // Whether an unquoted field means missing. Databases export their null as \N.
  bool IsNull(std::string_view text) const { return text == "\\N" || IsGivenNull(text); }

  Format format = Format::kCsv;
  std::vector<Delimiter> delimiters;  // Those that a table may have.
  std::vector<std::string> columns;   // From --columns.
  std::string comment;
  std::vector<std::string> nulls;  // From --null.
  bool quote_given = false;
  std::map<size_t, std::string> given;  // The fields that its path gives to every row.
};

// Also checks the options that it reads.
absl::StatusOr<Layout> ChooseLayout(const Options& options, const Mapping& mapping,
                                    const File& file);

}  // namespace headcount::input
