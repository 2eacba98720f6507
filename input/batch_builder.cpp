#include "input/batch_builder.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "fmt/ranges.h"
#include "input/digits.h"

namespace headcount::input {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 20;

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
  constexpr Kind kOfKeyType[] = {Kind::kStringKey, Kind::kIntKey, Kind::kUuidKey, Kind::kIpKey};
  columns_.emplace_back(kOfKeyType[std::to_underlying(options.key_type)], FormOf(options.key_type));
  for (const Dimension& dimension : options.dimensions) {
    if (dimension.type == LabelType::kInt) {
      columns_.emplace_back(Kind::kIntLabel, Form::kInt64);
    } else {
      columns_.emplace_back(Kind::kStringLabel, Form::kDictionary);
    }
  }
  if (!options.time_column.empty() || options.has_own_times)
    columns_.emplace_back(Kind::kTime, Form::kInt64);
  if (!options.value_column.empty()) columns_.emplace_back(Kind::kValue, Form::kInt64);
}

Fault BatchBuilder::Blame(std::span<const size_t> fields, const absl::Status& status) const {
  const auto name = [&](size_t field) { return mapping_->wanted[field]; };
  return {fmt::to_string(fmt::join(fields | std::views::transform(name), ",")), Message(status)};
}

inline bool BatchBuilder::TakePlain(const Row& row, size_t field, Slot& slot) {
  const std::string_view text(row.fields[field].data(), row.fields[field].size());
  slot.bytes = text;
  if (slot.kind == Kind::kStringLabel) return text.size() <= kMaxLabelBytes;
  if (slot.builder.form() != Column::Form::kInt64) return row.IsNative(field);
  if (!row.IsNative(field)) return ParseDigits(text, slot.number);
  if (text.empty()) return true;
  slot.number = Column::Load<int64_t>(text.data(), 0);
  return slot.number != std::numeric_limits<int64_t>::min();
}

absl::Status BatchBuilder::Convert(const Row& row, size_t field, Slot& slot) {
  if (TakePlain(row, field, slot)) return absl::OkStatus();
  if (!row.IsNative(field)) return Convert(row.fields[field], slot);
  return Convert(number_text_ = std::to_string(slot.number), slot);
}

std::optional<Fault> BatchBuilder::ConvertKey(const Row& row) {
  const std::span<const std::string_view> fields = row.fields;
  Slot& slot = columns_.front();
  const bool is_text = slot.kind == Kind::kStringKey;
  const bool takes_other =
      mapping_->key_else && (is_text || row.IsNative(0) ? fields[0] : Trimmed(fields[0])).empty();
  const size_t first = takes_other ? *mapping_->key_else : 0;
  const size_t end = first + mapping_->key_fields;
  for (size_t i = first; is_text && i < end; ++i) {
    if (IsRoundedId(fields[i])) return Blame({&i, 1}, RoundedId(fields[i]));
  }
  if (end - first > 1) JoinKey(fields.first(end), joined_key_);
  const absl::Status status =
      end - first > 1 ? Convert(joined_key_, slot) : Convert(row, first, slot);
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

absl::Status BatchBuilder::ConvertTime(const Row& row, std::optional<int64_t> own_time,
                                       Slot& slot) {
  const std::string_view text = mapping_->time.empty() ? "" : TimeOf(row.fields);
  if (!text.empty() && row.IsNative(mapping_->time[0])) {
    own_time = Column::Load<int64_t>(text.data(), 0);
  } else if (!text.empty() || !options_->has_own_times) {
    return Convert(text, slot);
  }
  slot.bytes = own_time ? "present" : "";
  slot.number = own_time.value_or(0);
  return TimeParser::CheckRange(slot.number);
}

std::optional<Fault> BatchBuilder::Add(const Row& row, std::optional<int64_t> own_time) {
  if (row.fault) return row.fault;
  const std::span<const std::string_view> fields = row.fields;
  auto next = columns_.begin();
  if (mapping_->key_else || !TakePlain(row, 0, *next)) {
    if (std::optional<Fault> fault = ConvertKey(row)) return fault;
  }
  ++next;
  for (const auto& [field, constant] : mapping_->labels) {
    Slot& slot = *next++;
    if (!field || TakePlain(row, *field, slot)) continue;
    const absl::Status status = Convert(row, *field, slot);
    if (!status.ok()) return Blame({&*field, 1}, status);
  }
  if (next != columns_.end() && next->kind == Kind::kTime) {
    const absl::Status status = ConvertTime(row, own_time, *next++);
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

  slot.bytes = text = Trimmed(text);
  if (slot.kind == Kind::kTime) return Store(times_.Parse(text), "", slot.number);
  if (text.empty()) return absl::OkStatus();
  if (slot.kind == Kind::kValue) return ConvertValue(text, slot.number);
  if (slot.kind == Kind::kUuidKey || slot.kind == Kind::kIpKey) {
    HEADCOUNT_ASSIGN(key_bytes_, (slot.kind == Kind::kIpKey ? ParseIp : ParseUuid)(text));
    slot.bytes = {key_bytes_.data(), key_bytes_.size()};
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

bool BatchBuilder::HasEnoughBytes() const {
  static_assert(kBatchBytes + kRowsPerSizeCheck * (kMaxKeyBytes + kMaxDimensions * kMaxLabelBytes) <
                kMaxMessageBytes / 2);
  static_assert(kBatchBytes / sizeof(uint32_t) + kRowsPerSizeCheck <= kMaxBatchRows);
  size_t bytes = 0;
  for (const Slot& slot : columns_) bytes += slot.builder.bytes();
  return bytes >= (options_->wants_one_batch ? 2 * kMaxMessageBytes : kBatchBytes);
}

Rows BatchBuilder::Take() {
  const auto owner = std::make_shared<std::vector<ColumnBuilder>>();
  owner->reserve(columns_.size());
  Rows rows{.owner = owner};
  const bool expects_more = !options_->wants_one_batch && HasEnoughBytes();
  for (Slot& slot : columns_) {
    ColumnBuilder& taken =
        owner->emplace_back(std::exchange(slot.builder, ColumnBuilder(slot.builder.form())));
    if (expects_more) slot.builder.ReserveLike(taken);
    taken.Narrow();
    const Column column = taken.View();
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

}  // namespace headcount::input
