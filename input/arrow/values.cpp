#include "input/arrow/values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/util/decimal.h>
#include <arrow/visit_array_inline.h>
#include <fmt/ranges.h>

#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/time/time.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::input {
namespace {

using arrow::Type;
using Use = Mapping::Use;

std::string_view BytesOf(const int64_t& number) { return {Column::Bytes(&number), sizeof number}; }

int64_t TicksPerSecond(arrow::TimeUnit::type unit) {
  constexpr int64_t kTicks[] = {1, 1000, 1'000'000, 1'000'000'000};
  return kTicks[unit];
}

// Each Visit gives `reader` a function for one kind of array.
struct Visitor {
  // `value` gives a view, or else text or a number that the reader then holds.
  template <typename Array, typename Value>
  arrow::Status Read(const Array& array, const Value& value) {
    using Held = decltype(value(int64_t{}));
    reader = [&array, value, has_nulls = array.null_count() > 0,
              held = Held()](int64_t row) mutable -> std::string_view {
      if (has_nulls && array.IsNull(row)) return {};
      held = value(row);
      if constexpr (std::is_same_v<Held, int64_t>) {
        return BytesOf(held);
      } else {
        return held;
      }
    };
    return arrow::Status::OK();
  }

  template <typename Array>
  arrow::Status ReadTimes(const Array& array, absl::Duration tick, const char* format) {
    return Read(array, [&array, tick, format](int64_t row) {
      return absl::FormatTime(format, absl::UnixEpoch() + array.Value(row) * tick,
                              absl::UTCTimeZone());
    });
  }

  arrow::Status Visit(const arrow::Array& /*nulls*/) {
    reader = [](int64_t /*row*/) { return std::string_view(); };
    return arrow::Status::OK();
  }

  template <typename Array, typename T = Array::TypeClass>
    requires arrow::is_integer_type<T>::value
  arrow::Status Visit(const Array& array) {
    if (is_native) return Read(array, [&](int64_t row) -> int64_t { return array.Value(row); });
    return Read(array, [&](int64_t row) { return fmt::to_string(+array.Value(row)); });
  }

  // pandas writes whole numbers as floats once one is missing. Those too large to be exact get an
  // exponent, for which they are refused as ids.
  template <typename Array, typename Float = Array::value_type>
    requires std::floating_point<Float>
  arrow::Status Visit(const Array& array) {
    return Read(array, [&](int64_t row) {
      constexpr auto kExactUpTo = Float(uint64_t{1} << std::numeric_limits<Float>::digits);
      const Float number = array.Value(row);
      if (std::isnan(number)) return std::string();
      std::array<char, 32> text{};
      char* const end = text.data() + text.size();
      const auto format = std::abs(number) < kExactUpTo && number == std::trunc(number)
                              ? std::chars_format::fixed
                          : std::abs(number) < kExactUpTo ? std::chars_format::general
                                                          : std::chars_format::scientific;
      return std::string(text.data(), std::to_chars(text.data(), end, number, format).ptr);
    });
  }

  // Arrow's own text has an exponent if the number is small.
  template <typename Array, typename T = Array::TypeClass>
    requires arrow::is_decimal_type<T>::value
  arrow::Status Visit(const Array& array) {
    return Read(array, [&array, scale = static_cast<const T&>(*array.type()).scale()](int64_t row) {
      std::string text =
          typename arrow::TypeTraits<T>::CType(array.GetValue(row)).ToIntegerString();
      if (scale <= 0) return text.append(-scale, '0');
      const int sign = text.starts_with('-') ? 1 : 0;
      text.insert(sign, std::max<int64_t>(scale + 1 + sign - std::ssize(text), 0), '0');
      return text.insert(text.size() - scale, 1, '.');
    });
  }

  template <typename Array, typename T = Array::TypeClass>
    requires(arrow::is_base_binary_type<T>::value || arrow::is_binary_view_like_type<T>::value)
  arrow::Status Visit(const Array& array) {
    if (T::is_utf8 || use != Use::kUuid)
      return Read(array, [&](int64_t row) { return array.GetView(row); });
    return Read(array, [&](int64_t row) {
      const std::string_view bytes = array.GetView(row);
      return bytes.size() == 16 ? absl::BytesToHexString(bytes) : std::string(bytes);
    });
  }

  arrow::Status Visit(const arrow::FixedSizeBinaryArray& array) {
    if (use != Use::kIp || array.byte_width() != 4) {
      return Read(array, [&](int64_t row) { return array.GetView(row); });
    }
    return Read(array, [&](int64_t row) {
      return fmt::to_string(fmt::join(std::span(array.GetValue(row), 4), "."));
    });
  }

  arrow::Status Visit(const arrow::BooleanArray& array) {
    return Read(array, [&](int64_t row) -> std::string_view {
      return array.Value(row) ? "true" : "false";
    });
  }

  arrow::Status Visit(const arrow::Date32Array& array) {
    return ReadTimes(array, absl::Hours(24), "%E4Y-%m-%d");
  }
  arrow::Status Visit(const arrow::Date64Array& array) {
    return ReadTimes(array, absl::Milliseconds(1), "%E4Y-%m-%d");
  }
  template <typename Array, typename T = Array::TypeClass>
    requires arrow::is_time_type<T>::value
  arrow::Status Visit(const Array& array) {
    const int64_t ticks = TicksPerSecond(static_cast<const T&>(*array.type()).unit());
    return ReadTimes(array, absl::Seconds(1) / ticks, "%H:%M:%E*S");
  }

  arrow::Status Visit(const arrow::TimestampArray& array) {
    const auto& type = static_cast<const arrow::TimestampType&>(*array.type());
    const int64_t ticks = TicksPerSecond(type.unit());
    if (!is_native) {
      return ReadTimes(
          array, absl::Seconds(1) / ticks,
          type.timezone().empty() ? "%E4Y-%m-%d %H:%M:%E*S" : "%E4Y-%m-%dT%H:%M:%E*SZ");
    }
    return Read(array, [&array, per_millisecond = ticks / 1000](int64_t row) -> int64_t {
      const int64_t time = array.Value(row);
      if (per_millisecond == 0) return std::clamp(time, INT64_MIN / 1000, INT64_MAX / 1000) * 1000;
      return time / per_millisecond - (time % per_millisecond < 0 ? 1 : 0);
    });
  }

  arrow::Status Visit(const arrow::DictionaryArray& array) {
    return Read(array, [&array, entry = ValueReader(*array.dictionary(), path)](int64_t row) {
      return entry(array.GetValueIndex(row));
    });
  }

  arrow::Status Visit(const arrow::ExtensionArray& array) {
    reader = ValueReader(*array.storage(), path);
    if (is_native || array.extension_type()->extension_name() != "arrow.uuid") {
      return arrow::Status::OK();
    }
    return Read(array, [bytes = reader](int64_t row) {
      std::string text = absl::BytesToHexString(bytes(row));
      for (const size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
      return text;
    });
  }

  const FieldPath& path;
  const bool is_native = path.is_native;
  const Use use = path.use;
  FieldReader reader;
};

}  // namespace

absl::StatusOr<bool> IsNative(const arrow::DataType& type, Use use, std::string_view name) {
  const Type::type id = type.id();
  if (id == Type::DICTIONARY) {
    return IsNative(*static_cast<const arrow::DictionaryType&>(type).value_type(), use, name);
  }
  if (id == Type::EXTENSION) {
    return IsNative(*static_cast<const arrow::ExtensionType&>(type).storage_type(), use, name);
  }
  if (id == Type::STRUCT || id == Type::MAP || arrow::is_list(id)) {
    const std::string example = id == Type::STRUCT && type.num_fields() > 0
                                    ? "." + type.field(0)->name()
                                : id == Type::MAP ? ".key"
                                                  : "[0]";
    return Invalid("this is a {}; name a field within it, as in {}", type.name(),
                   Quoted(std::string(name) + example));
  }
  if (id == Type::TIMESTAMP) {
    const bool is_instant = !static_cast<const arrow::TimestampType&>(type).timezone().empty();
    return use == Use::kTime || (use == Use::kLocalTime && is_instant);
  }
  if (arrow::is_integer(id)) return use == Use::kInt && id != Type::UINT64;
  if (id == Type::FIXED_SIZE_BINARY)
    return (use == Use::kUuid || use == Use::kIp) && type.byte_width() == 16;

  if (id == Type::NA || id == Type::BOOL || id == Type::FLOAT || id == Type::DOUBLE ||
      arrow::is_decimal(id) || arrow::is_date(id) || arrow::is_time(id) ||
      arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id)) {
    return false;
  }
  return Invalid("its type is {}; write it as integers or text", type.ToString());
}

FieldReader ValueReader(const arrow::Array& array, const FieldPath& path) {
  Visitor visitor{path};
  std::ignore = arrow::VisitArrayInline(array, &visitor);
  return visitor.reader;
}

}  // namespace headcount::input
