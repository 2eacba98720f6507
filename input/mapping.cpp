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

using Use = Mapping::Use;

size_t Want(const std::string& name, Use use, Mapping& mapping) {
  mapping.uses.push_back(use);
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

  const auto want = [&](size_t d) {
    const Use use = dimensions[d].type == LabelType::kInt ? Use::kInt : Use::kText;
    mapping.labels[d].field = Want(fields[d].value_or(dimensions[d].name), use, mapping);
  };
  mapping.labels.resize(dimensions.size());
  std::vector<size_t> optional;
  for (size_t d = 0; d < dimensions.size(); ++d) {
    if (constants[d]) {
      mapping.labels[d].constant = Meant(*constants[d]);
    } else if (fields[d] || d + options.added_dimensions < dimensions.size()) {
      want(d);
    } else {
      optional.push_back(d);
    }
  }
  mapping.first_optional = mapping.wanted.size();
  for (const size_t d : optional) want(d);
  mapping.end_optional = mapping.wanted.size();
  return absl::OkStatus();
}

absl::Status MapFilters(const Options& options, Mapping& mapping) {
  for (const std::string& given : options.only) {
    HEADCOUNT_ASSIGN(const Pair pair, Split("--only", "FIELD=TEXT or 'FIELD=\\N'", given));
    auto filter = std::ranges::find(mapping.filters, pair.first,
                                    [&](const auto& each) { return mapping.wanted[each.field]; });
    if (filter == mapping.filters.end()) {
      filter = mapping.filters.insert(filter, {Want(pair.first, Use::kOther, mapping)});
    }
    filter->texts.push_back(Meant(pair.second));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Mapping> Mapping::Of(const Options& options) {
  Mapping mapping;
  constexpr Use kOfKeyType[] = {Use::kText, Use::kInt, Use::kUuid, Use::kIp};
  const Use key = kOfKeyType[static_cast<size_t>(options.key_type)];
  for (const std::string& name : options.key_columns) Want(name, key, mapping);
  if (mapping.wanted.empty()) Want("", key, mapping);
  mapping.key_fields = mapping.wanted.size();
  if (mapping.key_fields > 1 && options.key_type != KeyType::kString) {
    return Invalid("a --key of several columns needs a counter with string keys");
  }
  if (!options.key_else.empty()) {
    if (mapping.key_fields > 1) return Invalid("--key-else needs a --key of one column");
    mapping.key_else = Want(options.key_else, key, mapping);
  }
  HEADCOUNT_TRY(MapLabels(options, mapping));
  if (!options.time_column.empty()) {
    const std::vector<std::string> names = absl::StrSplit(options.time_column, ',');
    if (names.size() > 2 || std::ranges::contains(names, "")) {
      return Invalid("--time takes one column, or a date's and a time's as in --time date,time");
    }
    const Use use = names.size() > 1            ? Use::kOther
                    : options.time_zone.empty() ? Use::kTime
                                                : Use::kLocalTime;
    for (const std::string& name : names) mapping.time.push_back(Want(name, use, mapping));
  }
  if (!options.value_column.empty()) {
    mapping.value = Want(options.value_column, Use::kOther, mapping);
  } else if (options.round || options.decimal_comma) {
    return Invalid("--round and --decimal-comma need --value to name the value's column");
  }
  HEADCOUNT_TRY(MapFilters(options, mapping));
  return mapping;
}

bool Mapping::Passes(std::span<const std::string_view> fields) const {
  return std::ranges::all_of(filters, [&](const Filter& filter) {
    return std::ranges::contains(filter.texts, fields[filter.field]);
  });
}

}  // namespace headcount::input
