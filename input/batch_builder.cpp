#include "input/batch_builder.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/limits.h"
#include "common/rounding.h"
#include "common/status.h"
#include "common/text.h"
#include "fmt/ranges.h"

namespace headcount::input {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 20;
// Adding up the columns' sizes after every row would show in the time per row.
constexpr size_t kRowsPerSizeCheck = 16;
static_assert(kBatchBytes + kRowsPerSizeCheck * (kMaxKeyBytes + kMaxDimensions * kMaxLabelBytes) <
              kMaxMessageBytes / 2);
static_assert(kBatchBytes / sizeof(uint32_t) + kRowsPerSizeCheck <= kMaxBatchRows);

std::string_view Trimmed(std::string_view text) {
  const auto trimmed = absl::StripAsciiWhitespace(absl::string_view(text.data(), text.size()));
  return {trimmed.data(), trimmed.size()};
}

absl::Status CheckLength(std::string_view what, std::string_view text, size_t limit) {
  if (text.size() <= limit) return absl::OkStatus();
  return Invalid("the {} {} has {} bytes, and the limit is {}", what, Quoted(text), text.size(),
                 limit);
}

// Such as 1.23457E+15, which a spreadsheet makes of a long number.
bool IsRoundedId(std::string_view text) {
  if (text.size() < 7 || text[1] != '.' || text.substr(text.size() - 4, 2) != "E+") return false;
  return std::ranges::count_if(text, absl::ascii_isdigit) == std::ssize(text) - 3;
}

absl::Status RoundedId(std::string_view text) {
  return Invalid(
      "{} is a number that a spreadsheet has rounded, so it has lost digits; export ids as text",
      Quoted(text));
}

// Refuses a whole number that has been a float which could not hold it.
absl::Status CheckUnrounded(std::string_view text, int64_t number) {
  constexpr int64_t kExactInFloat = int64_t{1} << 53;
  // Of the characters in a number, only that of an exponent comes after the digits.
  if (std::ranges::any_of(text, [](char c) { return c > '9'; })) {
    return Invalid("{} has an exponent, so it may have lost digits; export ids in full",
                   Quoted(text));
  }
  if ((number < kExactInFloat && number > -kExactInFloat) || text.find('.') == text.npos) {
    return absl::OkStatus();
  }
  return Invalid(
      "{} is written as a float, and one this large has lost digits; export ids as integers or "
      "text",
      Quoted(text));
}

absl::Status Store(const absl::StatusOr<int64_t>& result, std::string_view advice,
                   int64_t& number) {
  if (!result.ok()) return Invalid("{}{}", Message(result.status()), advice);
  number = *result;
  return absl::OkStatus();
}

// The usual form, which needs no other check.
bool ParsePlain(std::string_view text, int64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() &&
         number != std::numeric_limits<int64_t>::min();
}

}  // namespace

absl::StatusOr<BatchBuilder> BatchBuilder::Create(const Options& options, const Mapping& mapping) {
  HEADCOUNT_ASSIGN(TimeParser times, TimeParser::Create(options));
  BatchBuilder builder(options, mapping, std::move(times));
  for (size_t d = 0; d < mapping.labels.size(); ++d) {
    const absl::Status status =
        builder.Convert(mapping.labels[d].constant, builder.columns_[1 + d]);
    if (!status.ok()) return Invalid("--set {}: {}", options.dimensions[d].name, Message(status));
  }
  return builder;
}

BatchBuilder::BatchBuilder(const Options& options, const Mapping& mapping, TimeParser times)
    : options_(&options), mapping_(&mapping), times_(std::move(times)) {
  using Form = Column::Form;
  if (options.key_type == KeyType::kString) columns_.emplace_back(Kind::kStringKey, Form::kString);
  if (options.key_type == KeyType::kInt) columns_.emplace_back(Kind::kIntKey, Form::kInt64);
  if (options.key_type == KeyType::kUuid) columns_.emplace_back(Kind::kUuidKey, Form::kUuid);
  for (const Dimension& dimension : options.dimensions) {
    if (dimension.type == LabelType::kInt) {
      columns_.emplace_back(Kind::kIntLabel, Form::kInt64);
    } else {
      columns_.emplace_back(Kind::kStringLabel, Form::kDictionary);
    }
  }
  if (!options.time_column.empty()) columns_.emplace_back(Kind::kTime, Form::kInt64);
  if (!options.value_column.empty()) columns_.emplace_back(Kind::kValue, Form::kInt64);
}

Fault BatchBuilder::Blame(std::span<const size_t> fields, const absl::Status& status) const {
  const auto name = [&](size_t field) { return mapping_->wanted[field]; };
  return {fmt::to_string(fmt::join(fields | std::views::transform(name), ",")), Message(status)};
}

std::optional<Fault> BatchBuilder::ConvertKey(std::span<const std::string_view> fields) {
  Slot& slot = columns_.front();
  const bool is_text = slot.kind == Kind::kStringKey;
  const bool takes_other = mapping_->key_else && (is_text ? fields[0] : Trimmed(fields[0])).empty();
  const size_t first = takes_other ? *mapping_->key_else : 0;
  const size_t end = first + mapping_->key_fields;
  for (size_t i = first; is_text && i < end; ++i) {
    if (IsRoundedId(fields[i])) return Blame({&i, 1}, RoundedId(fields[i]));
  }
  if (end - first > 1) JoinKey(fields.first(end), joined_key_);
  const absl::Status status = Convert(end - first > 1 ? joined_key_ : fields[first], slot);
  if (status.ok()) return std::nullopt;
  return Blame(std::ranges::to<std::vector>(std::views::iota(first, end)), status);
}

std::string_view BatchBuilder::TimeOf(std::span<const std::string_view> fields) {
  const std::vector<size_t>& parts = mapping_->time;
  if (parts.size() == 1) return fields[parts[0]];
  const std::string_view date = Trimmed(fields[parts[0]]);
  const std::string_view time = Trimmed(fields[parts[1]]);
  if (date.empty() || time.empty()) return {};
  return joined_time_.assign(date).append(" ").append(time);
}

std::optional<Fault> BatchBuilder::Add(const RowParser& parser) {
  if (parser.fault()) return parser.fault();
  const std::span<const std::string_view> fields = parser.fields();
  if (std::optional<Fault> fault = ConvertKey(fields)) return fault;
  auto next = columns_.begin() + 1;
  for (const auto& [field, constant] : mapping_->labels) {
    const absl::Status status = Convert(field ? fields[*field] : constant, *next++);
    if (!status.ok()) return Blame({&*field, 1}, status);
  }
  if (!mapping_->time.empty()) {
    const absl::Status status = Convert(TimeOf(fields), *next++);
    if (!status.ok()) return Blame(mapping_->time, status);
  }
  if (const std::optional<size_t>& field = mapping_->value) {
    const absl::Status status = Convert(fields[*field], *next);
    if (!status.ok()) return Blame({&*field, 1}, status);
  }
  for (Slot& slot : columns_) {
    if (slot.bytes.empty()) {
      slot.builder.AddMissing();
    } else if (slot.builder.form() == Column::Form::kInt64) {
      slot.builder.AddInt(slot.number);
    } else {
      slot.builder.AddBytes(slot.bytes);
    }
  }
  return std::nullopt;
}

absl::Status BatchBuilder::ConvertValue(std::string_view text, int64_t& units) {
  const int decimals = options_->value_decimals;
  const auto with_point = [&]() -> std::string_view {
    std::ranges::replace(pointed_value_.assign(text), ',', '.');
    return pointed_value_;
  };
  if (options_->decimal_comma && text.contains('.')) {
    return Invalid("{} has a point, but --decimal-comma is given; write numbers like 1234,5",
                   Quoted(text));
  }
  const std::string_view number = options_->decimal_comma ? with_point() : text;
  const absl::StatusOr<int64_t> parsed =
      options_->round ? RoundDecimal(number, decimals) : ParseDecimal(number, decimals);
  if (parsed.ok()) return Store(parsed, "", units);
  if (RoundDecimal(number, decimals).ok()) {
    return Store(parsed, " (values are never rounded unless --round is given)", units);
  }
  return Store(parsed,
               RoundDecimal(with_point(), decimals).ok()
                   ? ", or give --decimal-comma"
                   : " (a missing value is empty or named by --null)",
               units);
}

absl::Status BatchBuilder::Convert(std::string_view text, Slot& slot) {
  slot.bytes = text;
  if (slot.kind == Kind::kStringKey) return CheckLength("key", text, kMaxKeyBytes);
  if (slot.kind == Kind::kStringLabel) return CheckLength("label", text, kMaxLabelBytes);

  const bool is_int = slot.kind == Kind::kIntKey || slot.kind == Kind::kIntLabel;
  if (is_int && ParsePlain(text, slot.number)) return absl::OkStatus();

  slot.bytes = text = Trimmed(text);
  if (slot.kind == Kind::kTime) return Store(times_.Parse(text), "", slot.number);
  if (text.empty()) return absl::OkStatus();
  if (slot.kind == Kind::kValue) return ConvertValue(text, slot.number);
  if (slot.kind == Kind::kUuidKey) {
    HEADCOUNT_ASSIGN(uuid_, ParseUuid(text));
    slot.bytes = {uuid_.data(), uuid_.size()};
    return absl::OkStatus();
  }
  if (slot.kind == Kind::kIntLabel) {
    HEADCOUNT_TRY(Store(ParseDecimal(text, 0), " (the dimension has int labels)", slot.number));
    if (slot.number != std::numeric_limits<int64_t>::min())
      return CheckUnrounded(text, slot.number);
    return Invalid("{} is out of range: the least label is {}", Quoted(text), slot.number + 1);
  }
  HEADCOUNT_TRY(Store(ParseDecimal(text, 0), " (the counter has int keys)", slot.number));
  return CheckUnrounded(text, slot.number);
}

bool BatchBuilder::full() const {
  if (rows() % kRowsPerSizeCheck != 0) return false;
  size_t bytes = 0;
  for (const Slot& slot : columns_) bytes += slot.builder.bytes();
  return bytes >= kBatchBytes;
}

Rows BatchBuilder::View() {
  Rows rows;
  for (Slot& slot : columns_) {
    const Column column = slot.builder.View();
    if (slot.kind == Kind::kStringLabel || slot.kind == Kind::kIntLabel) {
      rows.labels.push_back(column);
    } else if (slot.kind == Kind::kTime) {
      rows.times = column;
    } else if (slot.kind == Kind::kValue) {
      rows.values = column;
    } else {
      rows.keys = column;
    }
  }
  return rows;
}

void BatchBuilder::Clear() {
  for (Slot& slot : columns_) slot.builder.Clear();
}

}  // namespace headcount::input
