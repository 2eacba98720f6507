#include "engine/query.h"

#include <algorithm>

#include "common/status.h"
#include "engine/engine.h"

namespace headcount {
namespace {

constexpr size_t kMaxSources = 64;

void AddMissing(std::span<const Dimension> dimensions, Schema& schema) {
  for (const Dimension& dimension : dimensions) {
    if (std::ranges::count(schema.dimensions, dimension.name, &Dimension::name) > 0) continue;
    schema.dimensions.push_back(dimension);
  }
}

absl::Status AddSide(const Side& side, QueryShape& shape) {
  if (side.sources.empty() || side.sources.size() > kMaxSources) {
    return Invalid("counters: name from 1 to {}", kMaxSources);
  }
  Schema all;
  for (const Source& source : side.sources) {
    if (std::ranges::count(side.sources, source.table, &Source::table) > 1) {
      return Invalid("counters: one is named twice, which would double its totals");
    }
    const Schema& own = source.table->schema();
    shape.sources.push_back({&own, own});
    AddMissing(own.dimensions, all);
  }
  AddMissing(side.assumed, all);
  for (QueryShape::OfSource& source : std::span(shape.sources).last(side.sources.size())) {
    AddMissing(all.dimensions, source.read);
    HEADCOUNT_TRY(side.selection.Check(source.read));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<QueryShape> ShapeOf(std::span<const Side* const> sides,
                                   std::span<const std::string> by) {
  QueryShape shape;
  for (const Side* side : sides) HEADCOUNT_TRY(AddSide(*side, shape));
  const Schema& first = shape.sources.front().read;
  for (const auto& [own, schema] : shape.sources) {
    if (schema.key_type != first.key_type) {
      return Invalid("counters with {} keys and with {} keys cannot be combined",
                     Name(first.key_type), Name(schema.key_type));
    }
    // An overlap gives no totals.
    if (sides.size() == 1 && schema.value_decimals != first.value_decimals) {
      return Invalid("counters with different value decimals cannot be combined");
    }
    for (size_t i = 0; i < by.size(); ++i) {
      HEADCOUNT_ASSIGN(const size_t d, schema.Find(by[i]));
      if (std::ranges::count(by.first(i), by[i]) > 0) {
        return Invalid("by: {} is named twice", Quoted(by[i]));
      }
      if (i == kMaxDimensions) return Invalid("by: name at most {} dimensions", kMaxDimensions);
      if (shape.by.size() == i) shape.by.push_back(schema.dimensions[d]);
      if (shape.by[i] != schema.dimensions[d]) {
        return Invalid("{} has int labels in one counter and string labels in another",
                       Quoted(by[i]));
      }
    }
  }
  return shape;
}

}  // namespace headcount
