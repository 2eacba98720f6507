// Walks the fields of a serialized Protobuf message, and reads them as the generated parser would.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <memory_resource>
#include <optional>
#include <string_view>

#include "common/status.h"

namespace headcount::server {

// A varint, or else bytes. A reader passes over a field that is not of the kind that it expects.
struct WireField {
  int number;
  uint64_t value;
  std::optional<std::string_view> bytes;

  bool IsVarint(int wanted) const { return number == wanted && !bytes; }
  bool IsBytes(int wanted) const { return number == wanted && bytes; }
};

inline google::protobuf::io::CodedInputStream StreamOf(std::string_view bytes) {
  return google::protobuf::io::CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
}

inline absl::Status Malformed() { return Invalid("the message is not a headcount.v1.Batch"); }

template <typename Visit>
absl::Status ForEachField(std::string_view message, Visit visit) {
  using Wire = google::protobuf::internal::WireFormatLite;
  auto stream = StreamOf(message);
  while (stream.CurrentPosition() < std::ssize(message)) {
    const uint32_t tag = stream.ReadTag();
    const Wire::WireType type = Wire::GetTagWireType(tag);
    WireField field{Wire::GetTagFieldNumber(tag), 0, std::nullopt};
    if (type != Wire::WIRETYPE_VARINT && type != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&stream, tag)) return Malformed();
      continue;
    }
    if (field.number == 0 || !stream.ReadVarint64(&field.value)) return Malformed();
    if (type == Wire::WIRETYPE_LENGTH_DELIMITED) {
      const size_t at = stream.CurrentPosition();
      if (field.value > message.size() - at) return Malformed();
      field.bytes = message.substr(at, field.value);
      std::ignore = stream.Skip(static_cast<int>(field.value));
    }
    HEADCOUNT_TRY(visit(field));
  }
  return absl::OkStatus();
}

// The message in a field. One that comes in several parts is their merge, which is how their bytes
// read when they are joined; only then is anything copied.
inline absl::StatusOr<std::optional<std::string_view>> MessageIn(
    std::string_view message, int number, std::pmr::memory_resource& memory) {
  std::optional<std::string_view> last;
  size_t length = 0;
  HEADCOUNT_TRY(ForEachField(message, [&](const WireField& field) {
    if (field.IsBytes(number)) length += last.emplace(*field.bytes).size();
    return absl::OkStatus();
  }));
  if (!last || length == last->size()) return last;
  char* const joined = static_cast<char*>(memory.allocate(length, 1));
  char* end = joined;
  HEADCOUNT_TRY(ForEachField(message, [&](const WireField& field) {
    if (!field.IsBytes(number)) return absl::OkStatus();
    end = std::ranges::copy(*field.bytes, end).out;
    return ForEachField(*field.bytes, [](const WireField& /*each*/) { return absl::OkStatus(); });
  }));
  return std::string_view(joined, length);
}

}  // namespace headcount::server
