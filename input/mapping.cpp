#include "input/mapping.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::input {
namespace {

using Pair = std::pair<std::string, std::string>;

// An empty side is most often a variable that was not set.
absl::StatusOr<Pair> Split(std::string_view flag, std::string_view form, const std::string& given) {
  Pair pair = absl::StrSplit(given, absl::MaxSplits('=', 1));
  if (!pair.first.empty() && !pair.second.empty()) return pair;
  return Invalid("{} takes {}, and not {}", flag, form, Quoted(given));
}

std::string Meant(const std::string& text) { return text == "\\N" ? "" : text; }

size_t Want(const std::string& name, Mapping& mapping) {
  mapping.wanted.push_back(name);
  return mapping.wanted.size() - 1;
}

absl::Status MapLabels(const Options& options, Mapping& mapping) {
  const std::vector<Dimension>& dimensions = options.dimensions;
  std::vector<std::optional<std::string>> fields(dimensions.size());
  std::vector<std::optional<std::string>> constants(dimensions.size());
  for (const bool is_constant : {false, true}) {
    const std::string_view flag = is_constant ? "--set" : "--label";
    for (const std::string& given : is_constant ? options.constants : options.labels) {
      HEADCOUNT_ASSIGN(const Pair pair,
                       Split(flag, is_constant ? "DIM=TEXT or 'DIM=\\N'" : "DIM=FIELD", given));
      const size_t d =
          std::ranges::find(dimensions, pair.first, &Dimension::name) - dimensions.begin();
      if (d == dimensions.size()) {
        return Invalid("{}: the counter has no dimension {}", flag, Quoted(pair.first));
      }
      if (fields[d] || constants[d]) {
        return Invalid("{}: the dimension {} is given twice", flag, Quoted(pair.first));
      }
      (is_constant ? constants : fields)[d] = pair.second;
    }
  }

  mapping.labels.resize(dimensions.size());
  std::vector<size_t> optional;
  for (size_t d = 0; d < dimensions.size(); ++d) {
    if (constants[d]) {
      mapping.labels[d].constant = Meant(*constants[d]);
    } else if (fields[d] || d + options.added_dimensions < dimensions.size()) {
      mapping.labels[d].field = Want(fields[d].value_or(dimensions[d].name), mapping);
    } else {
      optional.push_back(d);
    }
  }
  mapping.first_optional = mapping.wanted.size();
  for (const size_t d : optional) mapping.labels[d].field = Want(dimensions[d].name, mapping);
  mapping.end_optional = mapping.wanted.size();
  return absl::OkStatus();
}

absl::Status MapFilters(const Options& options, Mapping& mapping) {
  for (const std::string& given : options.only) {
    HEADCOUNT_ASSIGN(const Pair pair, Split("--only", "FIELD=TEXT or 'FIELD=\\N'", given));
    auto filter = std::ranges::find(mapping.filters, pair.first,
                                    [&](const auto& each) { return mapping.wanted[each.field]; });
    if (filter == mapping.filters.end()) {
      filter = mapping.filters.insert(filter, {Want(pair.first, mapping)});
    }
    filter->texts.push_back(Meant(pair.second));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Mapping> Mapping::Of(const Options& options) {
  Mapping mapping{.wanted = options.key_columns};
  if (mapping.wanted.empty()) mapping.wanted.emplace_back();
  mapping.key_fields = mapping.wanted.size();
  if (mapping.key_fields > 1 && options.key_type != KeyType::kString) {
    return Invalid("a --key of several columns needs a counter with string keys");
  }
  if (!options.key_else.empty()) {
    if (mapping.key_fields > 1) return Invalid("--key-else needs a --key of one column");
    mapping.key_else = Want(options.key_else, mapping);
  }
  HEADCOUNT_TRY(MapLabels(options, mapping));
  if (!options.time_column.empty()) {
    const std::vector<std::string> names = absl::StrSplit(options.time_column, ',');
    if (names.size() > 2 || std::ranges::contains(names, "")) {
      return Invalid("--time takes one column, or a date's and a time's as in --time date,time");
    }
    for (const std::string& name : names) mapping.time.push_back(Want(name, mapping));
  }
  if (!options.value_column.empty()) {
    mapping.value = Want(options.value_column, mapping);
  } else if (options.round || options.decimal_comma) {
    return Invalid("--round and --decimal-comma need --value to name the value's column");
  }
  HEADCOUNT_TRY(MapFilters(options, mapping));
  return mapping;
}

std::vector<std::string> Mapping::Required() const {
  std::vector<std::string> required;
  for (size_t field = 0; field < wanted.size(); ++field) {
    if (!IsOptional(field)) required.push_back(wanted[field]);
  }
  return required;
}

bool Mapping::Passes(std::span<const std::string_view> fields) const {
  return std::ranges::all_of(filters, [&](const Filter& filter) {
    return std::ranges::contains(filter.texts, fields[filter.field]);
  });
}

}  // namespace headcount::input
