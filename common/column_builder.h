// Builds a packed column a row at a time.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/column.h"

namespace headcount {

class ColumnBuilder {
 public:
  // `form` is kInt64, kUuid, kString or kDictionary, or kAbsent for a column that stays unused.
  explicit ColumnBuilder(Column::Form form = Column::Form::kAbsent) : form_(form) {}

  void AddInt(int64_t value) {
    words_.push_back(value);
    ++rows_;
  }
  // A string, or the 16 bytes of a uuid.
  void AddBytes(std::string_view bytes);
  void AddMissing();
  void Clear();
  // Makes room for as much as the other holds.
  void ReserveLike(const ColumnBuilder& other);
  // Halves a column of ints if all fit in 32 bits. Only View and Clear may follow.
  void Narrow();

  Column::Form form() const { return form_; }
  size_t rows() const { return rows_; }
  size_t bytes() const {
    return words_.size() * 8 + (offsets_.size() + indexes_.size()) * 4 + data_.size();
  }
  // Valid until the next change.
  Column View();

 private:
  Column::Form form_;
  bool is_narrow_ = false;
  size_t rows_ = 0;
  std::vector<int64_t> words_;
  std::vector<uint32_t> offsets_ = {0};
  std::vector<uint32_t> indexes_;
  std::vector<uint32_t> missing_;
  std::string data_;
  std::string present_;
  absl::flat_hash_map<std::string, uint32_t> entries_;
};

// The key made of several columns, as headcount.proto defines it. It is empty, which means missing,
// if any part is. One part is its own key.
void JoinKey(std::span<const std::string_view> parts, std::string& key);

}  // namespace headcount
