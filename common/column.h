// A column of a batch, as the client sends it and the engine reads it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace headcount {

enum class KeyType : uint8_t { kString, kInt, kUuid, kIp };
enum class LabelType : uint8_t { kString, kInt };

struct Dimension {
  std::string name;
  LabelType type = LabelType::kString;

  bool operator==(const Dimension&) const = default;
};

// Borrowed memory in the packed layout of headcount.v1.Column. No pointer needs to be aligned.
struct Column {
  enum class Form : uint8_t { kAbsent, kInt32, kInt64, kUuid, kString, kDictionary };

  Form form = Form::kAbsent;
  uint8_t index_bytes = 4;
  size_t rows = 0;
  size_t entries = 0;             // Strings that `offsets` describes.
  size_t data_bytes = 0;          // Length of `data`.
  const char* fixed = nullptr;    // Numbers, uuids or dictionary indexes, one per row.
  const char* offsets = nullptr;  // entries + 1 uint32 values.
  const char* data = nullptr;
  const char* present = nullptr;  // A bit per row, or null if every row has a value.

  static Column Of(std::span<const int64_t> ints) {
    return {.form = Form::kInt64, .rows = ints.size(), .fixed = Bytes(ints.data())};
  }
  static Column Of(std::span<const int32_t> ints) {
    return {.form = Form::kInt32, .rows = ints.size(), .fixed = Bytes(ints.data())};
  }

  constexpr bool absent() const { return form == Form::kAbsent; }
  constexpr bool is_int() const { return form == Form::kInt32 || form == Form::kInt64; }
  constexpr bool is_text() const { return form == Form::kString || form == Form::kDictionary; }

  // Bytes per row in `fixed`.
  constexpr size_t width() const {
    switch (form) {
      case Form::kInt32:
        return 4;
      case Form::kInt64:
        return 8;
      case Form::kUuid:
        return 16;
      case Form::kDictionary:
        return index_bytes;
      default:
        return 0;
    }
  }

  // Calls visit(pointer, bytes) for each array that the column has. It may change the pointer.
  template <typename Visit>
  void ForEachArray(Visit visit) {
    if (fixed != nullptr) visit(fixed, rows * width());
    if (offsets != nullptr) visit(offsets, (entries + 1) * sizeof(uint32_t));
    if (data != nullptr) visit(data, data_bytes);
    if (present != nullptr) visit(present, (rows + 7) / 8);
  }

  constexpr bool Has(size_t row) const {
    return present == nullptr || ((present[row / 8] >> (row % 8)) & 1) != 0;
  }

  // The accessors below read host memory.
  int64_t Int(size_t row) const {
    return form == Form::kInt32 ? Load<int32_t>(fixed, row) : Load<int64_t>(fixed, row);
  }
  uint32_t Offset(size_t entry) const { return Load<uint32_t>(offsets, entry); }
  std::string_view Entry(size_t entry) const {
    return {data + Offset(entry), Offset(entry + 1) - Offset(entry)};
  }
  size_t Index(size_t row) const {
    if (form == Form::kString) return row;
    if (index_bytes == 1) return Load<uint8_t>(fixed, row);
    return index_bytes == 2 ? Load<uint16_t>(fixed, row) : Load<uint32_t>(fixed, row);
  }

  template <typename T>
  static T Load(const char* bytes, size_t index) {
    T value;
    std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
    return value;
  }
  static const char* Bytes(const void* pointer) { return static_cast<const char*>(pointer); }
};

// An address has the 16 bytes of a uuid. Int keys may also come as kInt32.
constexpr Column::Form FormOf(KeyType type) {
  if (type == KeyType::kInt) return Column::Form::kInt64;
  return type == KeyType::kString ? Column::Form::kString : Column::Form::kUuid;
}

// In the order of KeyType.
inline constexpr std::string_view kKeyTypeNames[] = {"string", "int", "uuid", "ip"};

}  // namespace headcount
