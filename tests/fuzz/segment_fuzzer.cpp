// Any bytes are safe to open as a segment, and to query. The checksums are made to fit, so that the
// input reaches what lies behind them.
#include "engine/bytes.h"
#include "tests/fuzz/harness.h"
#include "tests/segment_bytes.h"

namespace headcount::fuzz {
namespace {

void Query(const std::shared_ptr<Table>& table) {
  CountQuery query;
  query.side.sources.push_back({table});
  SmallEngine().Count(query).IgnoreError();
  if (table->schema().windowed()) {
    query.by = {"a"};
    query.side.selection = {{{"a", {"label"}, true}, {"b", {7}, true}}, {-120'000, 120'000}};
    query.stepping.every = Period{Period::Unit::kDay, 1};
    SmallEngine().Count(query).IgnoreError();
  }
  OverlapQuery overlap;
  overlap.side = query.side;
  overlap.b.sources.push_back({table});
  SmallEngine().Overlap(overlap).IgnoreError();
  table->Dump([](const Fragment& /*any*/) { return absl::OkStatus(); }).IgnoreError();
}

}  // namespace
}  // namespace headcount::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headcount;
  if (size < 17) return 0;
  const auto file = std::make_shared<SegmentBytes>();
  std::string& bytes = file->bytes;
  bytes.assign(Column::Bytes(data + 1), size - 1);
  const size_t end = bytes.size() - 16;
  const size_t length = std::min(Column::Load<uint64_t>(&bytes[end], 0), end);
  const uint64_t checksum = Checksum(std::string_view(bytes).substr(end - length, length));
  std::memcpy(&bytes[end + 8], &checksum, 8);

  const std::shared_ptr<Table> table =
      fuzz::NewTable(data[0] % 2 == 0 ? fuzz::PlainSchema(8) : fuzz::FullSchema(8));
  const auto segment = table->OpenSegment({file, 0, bytes.size(), checksum});
  if (!segment.ok()) return 0;
  for (BlockEntry& block : const_cast<Segment&>(**segment).blocks) {
    size_t at = block.offset;
    for (const BlockPart part : {kColumns, kPayload}) {
      block.checksums[part] = Checksum(std::string_view(bytes).substr(at, block.bytes[part]));
      at += block.bytes[part];
    }
  }
  fuzz::Require(table->Replace(nullptr, {*segment}).ok(), "a segment can be added");
  fuzz::Query(table);
  return 0;
}
