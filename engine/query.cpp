#include "engine/query.h"

#include <algorithm>

#include "common/status.h"
#include "engine/engine.h"

namespace headcount {
namespace {

constexpr size_t kMaxSources = 64;

}  // namespace

absl::StatusOr<std::vector<Dimension>> GroupDimensions(std::span<const Side* const> sides,
                                                       std::span<const std::string> by) {
  std::vector<Dimension> dimensions;
  const Schema* first = nullptr;
  for (const Side* side : sides) {
    if (side->sources.empty() || side->sources.size() > kMaxSources) {
      return Invalid("counters: name from 1 to {}", kMaxSources);
    }
    for (const Source& source : side->sources) {
      const Schema& schema = source.table->schema();
      if (first == nullptr) first = &schema;
      if (schema.key_type != first->key_type) {
        return Invalid("counters with {} keys and with {} keys cannot be combined",
                       Name(first->key_type), Name(schema.key_type));
      }
      // An overlap gives no totals.
      if (sides.size() == 1 && schema.value_decimals != first->value_decimals) {
        return Invalid("counters with different value decimals cannot be combined");
      }
      if (std::ranges::count(side->sources, source.table, &Source::table) > 1) {
        return Invalid("counters: one is named twice, which would double its totals");
      }
      HEADCOUNT_TRY(side->selection.Check(schema));
      for (size_t i = 0; i < by.size(); ++i) {
        HEADCOUNT_ASSIGN(const size_t d, schema.Find(by[i]));
        if (std::ranges::count(by.first(i), by[i]) > 0) {
          return Invalid("by: {} is named twice", Quoted(by[i]));
        }
        if (dimensions.size() == i) dimensions.push_back(schema.dimensions[d]);
        if (dimensions[i] != schema.dimensions[d]) {
          return Invalid("{} has int labels in one counter and string labels in another",
                         Quoted(by[i]));
        }
      }
    }
  }
  return dimensions;
}

}  // namespace headcount
