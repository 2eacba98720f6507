// Writes a starting corpus for each fuzz target, in a folder of the target's name.
#include <google/protobuf/text_format.h>

#include <filesystem>
#include <fstream>

#include "common/column_builder.h"
#include "engine/datasketches.h"
#include "headcount/v1/headcount.pb.h"
#include "tests/fuzz/harness.h"
#include "tests/segment_bytes.h"

namespace headcount::fuzz {
namespace {

void Write(const std::filesystem::path& folder, const std::string& bytes) {
  static int files = 0;
  std::filesystem::create_directories(folder);
  std::ofstream file(folder / std::to_string(files++), std::ios::binary);
  Require(!(file << bytes).flush().fail(), "the folder can be written");
}

// The log record of so many rows, in a few cells.
Fragment FragmentOf(const Schema& schema, int64_t rows) {
  ColumnBuilder keys(Column::Form::kInt64);
  ColumnBuilder numbers(Column::Form::kInt64);
  ColumnBuilder names(Column::Form::kString);
  for (int64_t row = 0; row < rows; ++row) {
    keys.AddInt(row);
    numbers.AddInt(row % 7 == 0 ? -100'000 : 5);
    names.AddBytes(row % 5 == 0 ? "" : "label");
  }
  Batch batch{.keys = keys.View()};
  for (const Dimension& dimension : schema.dimensions) {
    batch.labels.push_back(dimension.type == LabelType::kInt ? numbers.View() : names.View());
  }
  if (schema.windowed()) batch.times = numbers.View();
  if (schema.value_decimals) batch.values = numbers.View();
  std::vector<Fragment> changes;
  Require(NewTable(schema)->AddInspected({&batch, 1}, nullptr, &changes).ok(), "the rows fit");
  return changes.at(0);
}

// Forms that exports never take. All have lgK 4.
void WriteForeignSketches(const std::filesystem::path& folder) {
  const std::string summary(28, '\0');
  const std::string one = {1, 0, 0, 0};
  const std::string entry = {3, 0, 0, 80};  // Rank 20 in register 3.
  const std::string nibbles = {0x11, '\xf1', 0x11, 0x11, 0x11, 0x11, 0x11, 0x11};
  for (const char flags : {'\0', '\10'}) {  // Updatable and compact.
    Write(folder, std::string{2, 1, 7, 4, 3, flags, 1, 0} + entry + std::string(28, '\0'));
    Write(folder, std::string{3, 1, 7, 4, 5, flags, 0, 1} + one + entry + std::string(124, '\0'));
    Write(folder, std::string{10, 1, 7, 4, 2, flags, 1, 2} + summary + one + nibbles + entry +
                      std::string(12, '\0'));
    Write(folder, std::string{10, 1, 7, 4, 0, flags, 0, 6} + summary + std::string(17, 0x41));
  }
}

// Two rows in each form of column, behind each byte that chooses a schema.
void WriteBatches(const std::filesystem::path& folder) {
  constexpr const char* kBatches[] = {
      R"(keys { strings: ["123e4567-e89b-12d3-a456-426614174000", ""] } times { ints: [1, -1] }
         labels { key: "a" value { binaries: ["x", "y"] } } values { strings: ["1.25", "-3e2"] }
         labels { key: "b" value { ints: [1, 2] present: "\1" } } positions { end: 2 })",
      R"(keys { int64s: "0123456789abcdef" } times { int32s: "abcdefgh" } time_unit: 1
         labels { key: "a" value { offsets: "\0\0\0\0\1\0\0\0" data: "x" indexes: "\0\0" index_bytes: 1 } }
         labels { key: "b" value { int32s: "abcdefgh" } } values { ints: [10, 20] } value_decimals: 3)",
      R"(keys { offsets: "\0\0\0\0\1\0\0\0\3\0\0\0" data: "xyz" present: "\3" })",
      R"(keys { uuids: "0123456789abcdef" } id: 1 counter: "c" producer: "p")"};
  for (const char* text : kBatches) {
    v1::Batch batch;
    Require(google::protobuf::TextFormat::ParseFromString(text, &batch), "a seed is a batch");
    for (const char schema : {0, 2, 60, 61, 62}) Write(folder, schema + batch.SerializeAsString());
  }
}

std::string SegmentOf(const Schema& schema, const Fragment& fragment) {
  const std::shared_ptr<Table> table = NewTable(schema);
  const auto file = std::make_shared<SegmentBytes>();
  Require(table->Absorb({&fragment, 1}, {}, nullptr).ok() &&
              table->WriteSegments(table->OwnCells(), {.sink = file.get()}).ok(),
          "a segment can be written");
  return file->bytes;
}

void WriteSeeds(const std::filesystem::path& corpus) {
  WriteBatches(corpus / "batch");
  WriteForeignSketches(corpus / "datasketches");
  for (const int precision : {4, 8}) {
    const Schema plain = PlainSchema(precision);
    const Schema full = FullSchema(precision);
    for (const int64_t rows : {1, 6, 20, 300}) {
      Write(corpus / "fragment", Encoded(FragmentOf(full, rows)));
      const Fragment fragment = FragmentOf(plain, rows);
      Write(corpus / "segment", '\0' + SegmentOf(plain, fragment));
      Write(corpus / "segment", '\1' + SegmentOf(full, FragmentOf(full, rows)));
      Write(corpus / "fragment", Encoded(fragment));
      fragment.ForEachCell([&](size_t /*only*/, const Cell& cell) {
        const std::string sketch = ToDataSketch(cell.sketch, precision);
        Write(corpus / "datasketches", sketch);
        // Only an import gives coupons and plain registers.
        Write(corpus / "fragment", Encoded(*FromDataSketch(sketch, full)));
      });
    }
  }
}

}  // namespace
}  // namespace headcount::fuzz

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: fuzz_seeds FOLDER\n", stderr);
    return 2;
  }
  headcount::fuzz::WriteSeeds(argv[1]);
}
