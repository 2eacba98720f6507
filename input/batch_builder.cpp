#include "input/batch_builder.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/limits.h"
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

}  // namespace

absl::StatusOr<BatchBuilder> BatchBuilder::Create(const Options& options) {
  if (options.key_columns.size() > 1 && options.key_type != KeyType::kString) {
    return Invalid("a --key of several columns needs a counter with string keys");
  }
  HEADCOUNT_ASSIGN(TimeParser times, TimeParser::Create(options));
  return BatchBuilder(options, std::move(times));
}

BatchBuilder::BatchBuilder(const Options& options, TimeParser times)
    : options_(&options), times_(std::move(times)) {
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

std::optional<Fault> BatchBuilder::Add(std::span<const std::string_view> fields,
                                       std::span<const std::string> names) {
  const size_t last_key = fields.size() - columns_.size();
  if (columns_.front().kind == Kind::kStringKey) {
    for (size_t i = 0; i <= last_key; ++i) {
      if (IsRoundedId(fields[i])) return Fault{names[i], Message(RoundedId(fields[i]))};
    }
  }
  if (last_key > 0) JoinKey(fields.first(last_key + 1), joined_key_);
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string_view text = i == 0 && last_key > 0 ? joined_key_ : fields[last_key + i];
    if (const absl::Status status = Convert(text, columns_[i]); !status.ok()) {
      const std::string name =
          i > 0 ? names[last_key + i] : fmt::to_string(fmt::join(names.first(last_key + 1), ","));
      return Fault{name, Message(status)};
    }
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

absl::Status BatchBuilder::Convert(std::string_view text, Slot& slot) {
  slot.bytes = text;
  if (slot.kind == Kind::kStringKey) return CheckLength("key", text, kMaxKeyBytes);
  if (slot.kind == Kind::kStringLabel) return CheckLength("label", text, kMaxLabelBytes);

  slot.bytes = text = Trimmed(text);
  if (slot.kind == Kind::kTime) return Store(times_.Parse(text), "", slot.number);
  if (text.empty()) return absl::OkStatus();
  if (slot.kind == Kind::kValue) {
    return Store(ParseDecimal(text, options_->value_decimals),
                 " (values are never rounded, and a missing one is empty or named by --null)",
                 slot.number);
  }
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
