#include "common/column_builder.h"

#include <utility>

namespace headcount {

void ColumnBuilder::AddBytes(std::string_view bytes) {
  ++rows_;
  if (form_ == Column::Form::kDictionary) {
    const auto [entry, is_new] = entries_.try_emplace(absl::string_view(bytes.data(), bytes.size()),
                                                      static_cast<uint32_t>(entries_.size()));
    indexes_.push_back(entry->second);
    if (!is_new) return;
  }
  data_.append(bytes);
  if (form_ != Column::Form::kUuid) offsets_.push_back(static_cast<uint32_t>(data_.size()));
}

void ColumnBuilder::AddMissing() {
  if (form_ == Column::Form::kString || form_ == Column::Form::kDictionary) {
    AddBytes("");
    return;
  }
  missing_.push_back(static_cast<uint32_t>(rows_));
  if (form_ == Column::Form::kUuid) {
    AddBytes(std::string(16, '\0'));
  } else {
    AddInt(0);
  }
}

void ColumnBuilder::ReserveLike(const ColumnBuilder& other) {
  words_.reserve(other.words_.size());
  offsets_.reserve(other.offsets_.size());
  indexes_.reserve(other.indexes_.size());
  data_.reserve(other.data_.size());
  entries_.reserve(other.entries_.size());
}

void ColumnBuilder::Narrow() {
  if (form_ != Column::Form::kInt64 || words_.empty() || !std::in_range<int32_t>(words_[0])) return;
  // In one pass, which the compiler makes of vectors.
  indexes_.resize(words_.size());
  const std::span<const int64_t> words = words_;
  uint32_t* const halves = indexes_.data();
  uint64_t high_bits = 0;
  for (size_t row = 0; row < words.size(); ++row) {
    high_bits |= (static_cast<uint64_t>(words[row]) + (1U << 31)) >> 32;
    halves[row] = static_cast<uint32_t>(words[row]);
  }
  is_narrow_ = high_bits == 0;
}

void ColumnBuilder::Clear() {
  is_narrow_ = false;
  rows_ = 0;
  words_.clear();
  offsets_.resize(1);
  indexes_.clear();
  missing_.clear();
  data_.clear();
  entries_.clear();
}

Column ColumnBuilder::View() {
  Column column{.form = form_, .rows = rows_};
  if (column.is_text()) {
    column.entries = offsets_.size() - 1;
    column.offsets = Column::Bytes(offsets_.data());
    column.data = data_.data();
    column.data_bytes = data_.size();
    if (form_ == Column::Form::kDictionary) column.fixed = Column::Bytes(indexes_.data());
  } else if (is_narrow_) {
    column.form = Column::Form::kInt32;
    column.fixed = Column::Bytes(indexes_.data());
  } else {
    column.fixed = form_ == Column::Form::kUuid ? data_.data() : Column::Bytes(words_.data());
  }
  if (!missing_.empty()) {
    present_.assign((rows_ + 7) / 8, '\xff');
    for (const uint32_t row : missing_) {
      present_[row / 8] = static_cast<char>(present_[row / 8] & ~(1 << (row % 8)));
    }
    column.present = present_.data();
  }
  return column;
}

void JoinKey(std::span<const std::string_view> parts, std::string& key) {
  key.clear();
  for (const std::string_view part : parts) {
    if (part.empty()) {
      key.clear();
      return;
    }
    const auto length = static_cast<uint32_t>(part.size());
    if (parts.size() > 1) key.append(Column::Bytes(&length), sizeof length);
    key.append(part);
  }
}

}  // namespace headcount
