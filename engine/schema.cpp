#include "engine/schema.h"

#include <algorithm>

#include "common/status.h"
#include "common/text.h"
#include "engine/cell.h"

namespace headcount {
namespace {

// Keeps a window's length in nanoseconds within 64 bits.
constexpr int64_t kMaxWindowSeconds = int64_t{3660} * 86'400;

}  // namespace

absl::Status Schema::Check() const {
  if (key_type > KeyType::kIp) return Invalid("key_type must be string, int, uuid or ip");
  if (precision < kMinPrecision || precision > kMaxPrecision) {
    return Invalid("precision must be from {} to {}, not {}", kMinPrecision, kMaxPrecision,
                   precision);
  }
  if (window_seconds < 0 || window_seconds > kMaxWindowSeconds) {
    return Invalid("window_seconds must be from 0 to {}, not {}", kMaxWindowSeconds,
                   window_seconds);
  }
  if (value_decimals && (*value_decimals < 0 || *value_decimals > kMaxDecimals)) {
    return Invalid("value_decimals must be from 0 to {}, not {}", kMaxDecimals, *value_decimals);
  }
  if (dimensions.size() > kMaxDimensions) {
    return Invalid("dimensions: a counter has at most {}, not {}", kMaxDimensions,
                   dimensions.size());
  }
  if (added_dimensions > dimensions.size()) return Invalid("added_dimensions is too great");
  for (size_t d = 0; d < dimensions.size(); ++d) {
    const std::string& name = dimensions[d].name;
    if (name.empty() || name.size() > kMaxNameBytes || Printable(name) != name ||
        name.find_first_of(",:=!") != std::string::npos) {
      return Invalid(
          "dimensions: the name {} must be 1 to {} bytes of text with no control character and "
          "none of , : = !",
          Quoted(name), kMaxNameBytes);
    }
    if (dimensions[d].type > LabelType::kInt) {
      return Invalid("dimensions: the type of {} must be string or int", Quoted(name));
    }
    if (*Find(name) != d) return Invalid("dimensions: {} is named twice", Quoted(name));
  }
  return absl::OkStatus();
}

Schema Schema::Earlier(size_t count) const {
  Schema earlier = *this;
  earlier.dimensions.resize(std::clamp(count, first_dimensions(), dimensions.size()));
  earlier.added_dimensions = earlier.dimensions.size() - first_dimensions();
  return earlier;
}

absl::StatusOr<size_t> Schema::Find(std::string_view dimension) const {
  for (size_t d = 0; d < dimensions.size(); ++d) {
    if (dimensions[d].name == dimension) return d;
  }
  std::string names;
  for (const Dimension& known : dimensions) names += (names.empty() ? "" : ", ") + known.name;
  return Invalid("there is no dimension {}; the counter has {}", Quoted(dimension),
                 names.empty() ? "none" : names);
}

std::string_view Name(KeyType type) { return kKeyTypeNames[static_cast<size_t>(type)]; }

}  // namespace headcount
