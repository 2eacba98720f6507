#include "proto/batch_encoder.h"

#include <google/protobuf/io/coded_stream.h>

namespace headcount {
namespace {

using google::protobuf::io::CodedOutputStream;
using Owner = std::shared_ptr<const void>;

// Shorter arrays are copied, which is quicker than keeping track of them.
constexpr size_t kBorrowedBytes = 4096;

// What comes before the bytes of a field.
std::string Prefix(int field, size_t length) {
  uint8_t bytes[16];
  uint8_t* end = CodedOutputStream::WriteTagToArray(field << 3 | 2, bytes);
  return {bytes, CodedOutputStream::WriteVarint64ToArray(length, end)};
}

class Encoder {
 public:
  Encoder(std::string head, const Owner& owner) : copied_(std::move(head)), owner_(owner) {}

  // With a dimension, as an entry of the map of labels.
  void Add(int field, const Column& column, const std::string* dimension = nullptr) {
    if (column.absent()) return;
    v1::Column plain;
    if (column.form == Column::Form::kDictionary) plain.set_index_bytes(column.index_bytes);
    std::vector<std::pair<std::string, std::string_view>> arrays;
    size_t length = plain.ByteSizeLong();
    Column arrays_of = column;
    arrays_of.ForEachArray([&](const char*& bytes, size_t size) {
      arrays.emplace_back(Prefix(FieldOf(arrays_of, bytes), size), std::string_view(bytes, size));
      length += arrays.back().first.size() + size;
    });
    const std::string entry =
        dimension == nullptr ? "" : Prefix(1, dimension->size()) + *dimension + Prefix(2, length);
    copied_ += Prefix(field, entry.size() + length) + entry + plain.SerializeAsString();
    for (const auto& [prefix, bytes] : arrays) {
      copied_ += prefix;
      if (bytes.size() < kBorrowedBytes) {
        copied_ += bytes;
        continue;
      }
      slices_.emplace_back(std::exchange(copied_, {}));
      slices_.emplace_back(
          const_cast<char*>(bytes.data()), bytes.size(),
          [](void* owner) { delete static_cast<Owner*>(owner); }, new Owner(owner_));
    }
  }

  grpc::ByteBuffer Finish() {
    if (!copied_.empty()) slices_.emplace_back(copied_);
    return {slices_.data(), slices_.size()};
  }

 private:
  static int FieldOf(const Column& column, const char* const& array) {
    if (&array == &column.offsets) return v1::Column::kOffsetsFieldNumber;
    if (&array == &column.data) return v1::Column::kDataFieldNumber;
    if (&array == &column.present) return v1::Column::kPresentFieldNumber;
    if (column.form == Column::Form::kInt32) return v1::Column::kInt32SFieldNumber;
    if (column.form == Column::Form::kInt64) return v1::Column::kInt64SFieldNumber;
    if (column.form == Column::Form::kUuid) return v1::Column::kUuidsFieldNumber;
    return v1::Column::kIndexesFieldNumber;
  }

  std::string copied_;
  const Owner& owner_;
  std::vector<grpc::Slice> slices_;
};

}  // namespace

grpc::ByteBuffer EncodeBatch(const v1::Batch& head, const v1::Schema& schema, const Columns& rows) {
  Encoder encoder(head.SerializeAsString(), rows.owner);
  encoder.Add(v1::Batch::kKeysFieldNumber, rows.keys);
  for (int d = 0; d < std::ssize(rows.labels); ++d) {
    encoder.Add(v1::Batch::kLabelsFieldNumber, rows.labels[d], &schema.dimensions(d).name());
  }
  encoder.Add(v1::Batch::kTimesFieldNumber, rows.times);
  encoder.Add(v1::Batch::kValuesFieldNumber, rows.values);
  return encoder.Finish();
}

}  // namespace headcount
