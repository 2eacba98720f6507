// Little-endian numbers and arrays, in and out of stored bytes.
#pragma once

#include <cstring>
#include <string_view>

#include "common/column.h"
#include "engine/memory.h"

namespace headcount {

template <typename T>
void Put(Array<char>& out, const T* items, size_t count) {
  const size_t at = out.size();
  out.resize(at + count * sizeof(T));
  if (count > 0) std::memcpy(out.data() + at, items, count * sizeof(T));
}
template <typename T>
void Put(Array<char>& out, T value) {
  Put(out, &value, 1);
}

// Reading past the end gives zeros and marks the reader as failed.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  size_t left() const { return rest_.size(); }
  void Expect(bool holds) { ok_ = ok_ && holds; }

  std::string_view Take(size_t bytes) {
    Expect(bytes <= rest_.size());
    const std::string_view taken = rest_.substr(0, ok_ ? bytes : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T Get() {
    const std::string_view bytes = Take(sizeof(T));
    return ok_ ? Column::Load<T>(bytes.data(), 0) : T{};
  }

  template <typename T>
  void GetArray(uint64_t count, Array<T>& array) {
    const std::string_view bytes = Take(count * sizeof(T));
    array.resize(bytes.size() / sizeof(T));
    if (!bytes.empty()) std::memcpy(array.data(), bytes.data(), bytes.size());
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

// XXH3, 64 bits, with no seed.
uint64_t Checksum(std::string_view bytes);

}  // namespace headcount
