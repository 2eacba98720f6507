#include "input/arrow/fields.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include <charconv>

#include "common/status.h"
#include "common/text.h"
#include "input/arrow/values.h"
#include "input/header.h"

namespace headcount::input {
namespace {

using arrow::Type;

struct Located {
  std::vector<Step> steps;
  const arrow::DataType* type = nullptr;  // Null if there is no such field.
  bool is_ambiguous = false;
};

Located LocateAmong(const arrow::FieldVector& fields, std::string_view path);

// `rest` is what follows the name of a field of this type.
Located LocateWithin(const arrow::DataType& type, std::string_view rest) {
  if (rest.empty()) return {.type = &type};
  if (type.id() == Type::STRUCT && rest[0] == '.')
    return LocateAmong(type.fields(), rest.substr(1));
  if (type.id() == Type::MAP) {
    const auto& map = static_cast<const arrow::MapType&>(type);
    if (rest[0] != '.' || map.key_type()->id() != Type::STRING) return {};
    return {{std::string(rest.substr(1))}, map.item_type().get()};
  }
  uint32_t index = 0;
  const auto [end, error] = std::from_chars(rest.data() + 1, rest.data() + rest.size(), index);
  const std::string_view after(end, rest.data() + rest.size());
  if (!arrow::is_list(type.id()) || rest[0] != '[' || error != std::errc() ||
      !after.starts_with(']')) {
    return {};
  }
  Located located = LocateWithin(*type.field(0)->type(), after.substr(1));
  located.steps.insert(located.steps.begin(), int64_t{index});
  return located;
}

Located LocateAmong(const arrow::FieldVector& fields, std::string_view path) {
  Located best;
  Match best_match = Match::kNone;
  for (const auto& field : fields) {
    // A name may itself hold dots.
    for (size_t end = 0; end != path.size();) {
      end = std::min(path.find_first_of(".[", end + 1), path.size());
      const Match match = MatchName(field->name(), path.substr(0, end));
      if (match == Match::kNone || match < best_match) continue;
      Located located = LocateWithin(*field->type(), path.substr(end));
      if (located.type == nullptr) continue;
      located.steps.insert(located.steps.begin(), field->name());
      located.is_ambiguous |= std::exchange(best_match, match) == match;
      best = std::move(located);
    }
  }
  return best;
}

template <typename List>
FieldReader ItemReader(const arrow::Array& array, int64_t index, const auto& reader_of) {
  const auto& list = static_cast<const List&>(array);
  return [&list, index, item = reader_of(*list.values())](int64_t row) {
    const bool has_item = list.IsValid(row) && index < list.value_length(row);
    return has_item ? item(list.value_offset(row) + index) : std::string_view();
  };
}

FieldReader PathReader(const arrow::Array& array, std::span<const Step> steps,
                       const FieldPath& path) {
  if (steps.empty()) return ValueReader(array, path);
  const auto reader_of = [&](const arrow::Array& inner) {
    return PathReader(inner, steps.subspan(1), path);
  };
  if (const auto* index = std::get_if<int64_t>(&steps.front())) {
    if (array.type_id() == Type::LIST)
      return ItemReader<arrow::ListArray>(array, *index, reader_of);
    return array.type_id() == Type::LARGE_LIST
               ? ItemReader<arrow::LargeListArray>(array, *index, reader_of)
               : ItemReader<arrow::FixedSizeListArray>(array, *index, reader_of);
  }
  const auto& name = std::get<std::string>(steps.front());
  if (array.type_id() == Type::STRUCT) {
    const auto& parent = static_cast<const arrow::StructArray&>(array);
    return [&parent, field = reader_of(*parent.GetFieldByName(name))](int64_t row) {
      return parent.IsValid(row) ? field(row) : std::string_view();
    };
  }
  const auto& map = static_cast<const arrow::MapArray&>(array);
  return [&map, &name, item = reader_of(*map.items())](int64_t row) {
    const auto& keys = static_cast<const arrow::StringArray&>(*map.keys());
    for (int64_t at = map.value_offset(row); map.IsValid(row) && at < map.value_offset(row + 1);
         ++at) {
      if (keys.GetView(at) == name) return item(at);
    }
    return std::string_view();
  };
}

}  // namespace

absl::StatusOr<std::vector<FieldPath>> FindFields(const arrow::Schema& schema, const Layout& layout,
                                                  std::string_view file) {
  std::vector<FieldPath> paths(layout.wanted.size());
  std::vector<std::string> missing;
  for (size_t field = 0; field < paths.size(); ++field) {
    if (layout.given.contains(field)) continue;
    const std::string& name = layout.wanted[field];
    const Located located = LocateAmong(schema.fields(), name);
    if (located.type == nullptr) {
      if (!layout.MayLack(field)) missing.push_back(name);
      continue;
    }
    if (located.is_ambiguous) {
      return Invalid("{} has two columns named {}; rename one", file, Quoted(name));
    }
    const absl::StatusOr<bool> is_native = IsNative(*located.type, layout.uses[field], name);
    if (!is_native.ok()) {
      return Invalid("{}, column {}: {}", file, Quoted(name), Message(is_native.status()));
    }
    const Mapping::Use use = layout.uses[field];
    // Markers of null are compared with text.
    const bool needs_text = use == Mapping::Use::kInt && !layout.nulls.empty();
    paths[field] = {located.steps, use, *is_native && !needs_text && field < Row::kMostNatives,
                    use == Mapping::Use::kText && arrow::is_floating(located.type->id())};
  }
  if (missing.empty()) return paths;
  return Invalid("{} has no column {}; it has {}", file, ListNames(missing),
                 ListNames(schema.field_names()));
}

FieldReader ReaderOf(const arrow::RecordBatch& batch, const FieldPath& path) {
  return PathReader(*batch.GetColumnByName(std::get<std::string>(path.steps.front())),
                    std::span(path.steps).subspan(1), path);
}

}  // namespace headcount::input
