// The batch decoder reads any serialization of a message as Protobuf's own parser does.
#include <google/protobuf/unknown_field_set.h>
#include <gtest/gtest.h>

#include <random>

#include "fmt/format.h"
#include "headcount/v1/headcount.pb.h"
#include "server/ingest/batch_decoder.h"
#include "server/ingest/row_checksums.h"

namespace headcount::server {
namespace {

using google::protobuf::UnknownFieldSet;

const Schema kSchema{KeyType::kString, {{"a"}, {"b", LabelType::kInt}}, 60, 2};

// Everything that the decoder makes of a message, but which error it finds first.
std::string Decoded(const std::string& message) {
  std::pmr::monotonic_buffer_resource memory;
  Envelope e;
  if (!OpenEnvelope(message, memory, e).ok()) return "refused";
  const Positions positions = e.positions.value_or(Positions());
  std::string text = fmt::format("{} {} {} {} {} {} {} {} {}", e.id, e.counter, e.producer,
                                 e.positions.has_value(), positions.first, positions.end,
                                 e.time_unit, e.value_decimals, e.checksums);
  absl::StatusOr<Batch> batch = DecodeColumns(e, kSchema, memory);
  if (!batch.ok()) return text + " bad columns";
  for (Column column :
       {batch->keys, batch->labels[0], batch->labels[1], batch->times, batch->values}) {
    text += fmt::format(" | {} {} {}", static_cast<int>(column.form), column.rows, column.width());
    column.ForEachArray([&](const char*& bytes, size_t length) { text.append(bytes, length); });
  }
  return text;
}

// Fields come in any order, any number of times, and now and then with the wrong wire type.
class Writer {
 public:
  enum Kind : uint8_t { kBatch, kRange, kEntry, kInts, kStrings };

  std::string Message(Kind kind) {
    UnknownFieldSet fields;
    for (size_t count = Below(kind == kBatch ? 14 : 4); count > 0; --count) {
      const int number = kind == kBatch     ? 1 + Below(12)
                         : kind == kStrings ? 2
                         : kind == kInts    ? 1
                                            : 1 + Below(2);
      if (Below(8) == 0) AddStray(1 + Below(12), kind, fields);
      Add(number, kind, fields);
    }
    std::string bytes;
    EXPECT_TRUE(fields.SerializeToString(&bytes));
    return bytes;
  }

 private:
  int Below(int bound) { return static_cast<int>(random_() % bound); }
  std::string Letter() { return {static_cast<char>('a' + Below(2))}; }

  void Add(int number, Kind kind, UnknownFieldSet& to) {
    const auto bytes = [&](const std::string& content) { to.AddLengthDelimited(number, content); };
    if (kind == kStrings || (kind == kEntry && number == 1)) return bytes(Letter());
    if (kind == kEntry) return bytes(Message(Below(2) == 0 ? kInts : kStrings));
    if (kind == kInts && Below(2) == 0) return bytes(std::string(Below(3), '\x04'));
    if (kind == kBatch && (number == 2 || number == 3)) return bytes(Letter());
    if (kind == kBatch && number == 4) return bytes(Message(kRange));
    if (kind == kBatch && number == 5) return bytes(Message(kStrings));
    if (kind == kBatch && number == 6) return bytes("\x0a\x01" + Letter() + Message(kEntry));
    if (kind == kBatch && (number == 7 || number == 9)) return bytes(Message(kInts));
    to.AddVarint(number, Below(3) + (Below(8) == 0 ? uint64_t{1} << 32 : 0));
  }

  void AddStray(int number, Kind kind, UnknownFieldSet& to) {
    switch (kind == kEntry ? 4 : Below(4)) {
      case 0:
        return to.AddVarint(number, 1);
      case 1:
        return to.AddFixed64(number, 7);
      case 2:
        return to.AddLengthDelimited(number, "");
      case 3:
        return to.AddGroup(number)->AddVarint(1, 9);
      default:
        return;
    }
  }

  std::mt19937 random_{1};
};

TEST(Decoder, PositionsInTwoPartsAreMerged) {
  v1::Batch first;
  v1::Batch second;
  first.mutable_positions()->set_first(100);
  second.mutable_positions()->set_end(101);
  const std::string message = first.SerializeAsString() + second.SerializeAsString();
  std::pmr::monotonic_buffer_resource memory;
  Envelope envelope;
  ASSERT_TRUE(OpenEnvelope(message, memory, envelope).ok());
  EXPECT_EQ(envelope.positions, (Positions{100, 101}));
}

TEST(Decoder, AgreesWithTheGeneratedParser) {
  Writer writer;
  int with_columns = 0;
  for (int round = 0; round < 20'000; ++round) {
    const std::string message = writer.Message(Writer::kBatch);
    v1::Batch parsed;
    ASSERT_TRUE(parsed.ParseFromString(message));
    parsed.DiscardUnknownFields();
    const std::string expected = Decoded(parsed.SerializeAsString());
    ASSERT_EQ(Decoded(message), expected) << round << parsed.DebugString();
    with_columns += expected.find('|') != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(with_columns, 5'000);
}

// Stores hold these numbers, so they never change.
TEST(RowChecksums, DependOnTheRowsAndTheirPositionsAlone) {
  const int64_t wide[] = {5, -6, 7};
  const int32_t narrow[] = {5, -6, 7};
  const int64_t milliseconds[] = {5001, -5999, 7999};
  Batch batch{.keys = Column::Of(wide), .times = Column::Of(milliseconds)};
  const Checksums sums = ChecksumsOf(batch, 0, 1);
  EXPECT_EQ(sums, (Checksums{0, 7232084519955262834U, 13515637842615416221U}));
  EXPECT_EQ(
      ChecksumsOf({.keys = Column::Of(narrow), .times = Column::Of(wide), .ticks_per_second = 1}, 0,
                  1),
      sums);
  EXPECT_NE(ChecksumsOf(batch, 0, 0).back(), sums.back());
  batch.values = Column::Of(wide);
  EXPECT_NE(ChecksumsOf(batch, 0, 1), sums);
}

}  // namespace
}  // namespace headcount::server
