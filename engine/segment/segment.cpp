#include "engine/segment/segment.h"

#include "common/status.h"
#include "engine/bytes.h"

namespace headcount {
namespace {

constexpr uint8_t kVersion = 1;
constexpr size_t kFooterBytes = 16;
constexpr size_t kDimensionsAt = 10;  // In the index.
// Far above what a block can hold. It bounds what an index can make a reader allocate.
constexpr uint32_t kMaxPartBytes = 16 * kBlockBytes;

absl::Status Damaged(const SegmentPlace& place, uint64_t offset, std::string_view what) {
  return Error(absl::StatusCode::kDataLoss, "{} is damaged: {} at byte {}; restore a backup",
               place.file->name(), what, place.offset + offset);
}

Array<char> IndexHeader(const Schema& schema) {
  Array<char> out;
  Put(out, kVersion);
  Put(out, static_cast<uint8_t>(schema.value_decimals ? 1 : 0));
  Put(out, schema.window_seconds);
  Put(out, static_cast<uint8_t>(schema.dimensions.size()));
  for (const Dimension& dimension : schema.dimensions) Put(out, dimension.type);
  return out;
}

void PutLabel(Array<char>& out, LabelType type, const Label& label) {
  const bool is_null = label.index() == 0;
  if (type == LabelType::kInt) return Put(out, is_null ? kNullInt : std::get<int64_t>(label));
  const std::string_view text = is_null ? "" : std::string_view(std::get<std::string>(label));
  Put(out, static_cast<uint16_t>(text.size()));
  Put(out, text.data(), text.size());
}

Label GetLabel(ByteReader& reader, LabelType type) {
  if (type == LabelType::kInt) return Owned(ListedLabel(type, reader.Get<int64_t>(), {}));
  const std::string_view text = reader.Take(reader.Get<uint16_t>());
  reader.Expect(text.size() <= kMaxLabelBytes);
  return text.empty() ? Label() : Owned(text);
}

BlockEntry GetEntry(ByteReader& reader, const Schema& schema) {
  BlockEntry entry{.cells = reader.Get<uint32_t>(), .dense_cells = reader.Get<uint32_t>()};
  for (uint32_t& bytes : entry.bytes) {
    bytes = reader.Get<uint32_t>();
    reader.Expect(bytes <= kMaxPartBytes);
  }
  for (uint64_t& checksum : entry.checksums) checksum = reader.Get<uint64_t>();
  Box& box = entry.box;
  box.first_window = reader.Get<int64_t>();
  box.last_window = reader.Get<int64_t>();
  for (const Dimension& dimension : schema.dimensions) {
    box.least.push_back(GetLabel(reader, dimension.type));
    box.most.push_back(GetLabel(reader, dimension.type));
  }
  reader.Expect(entry.cells > 0 && entry.cells <= kBlockCells && entry.bytes[kColumns] > 0 &&
                box.first_window >= 4 * kEarliestTime && box.first_window <= box.last_window &&
                box.last_window <= kLatestTime);
  return entry;
}

uint64_t EndOf(const std::vector<BlockEntry>& blocks) {
  if (blocks.empty()) return 0;
  return blocks.back().offset + blocks.back().bytes[kColumns] + blocks.back().bytes[kPayload];
}

}  // namespace

void ReadAhead::Add(const SegmentPlace& place, Extent extent) {
  wanted_.push_back({place.file.get(), {place.offset + extent.offset, extent.bytes}});
}

void ReadAhead::Start() {
  std::ranges::sort(wanted_, {},
                    [](const auto& one) { return std::pair(one.first, one.second.offset); });
  std::vector<Extent> extents;
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const auto& [file, extent] = wanted_[i];
    extents.push_back(extent);
    if (i + 1 < wanted_.size() && wanted_[i + 1].first == file) continue;
    if (auto held = file->Fetch(extents)) held_.push_back(std::move(held));
    extents.clear();
  }
  wanted_.clear();
}

bool Segment::AwaitsRollUp(const Windows& windows) const {
  const int64_t first = box.first_window;
  const int64_t last = box.last_window;
  if (windows.runs().empty()) return false;
  if (windows.Floor(first) != first || windows.Floor(last) != last) return true;
  return windows.CountStarts(first, last) <
         (place.windows > 0 ? place.windows : (last - first) / windows.seconds() + 1);
}

void Segment::Add(BlockEntry block) {
  block.offset = EndOf(blocks);
  if (blocks.empty()) box = block.box;
  box.Include(block.box);
  cells += block.cells;
  dense_cells += block.dense_cells;
  blocks.push_back(std::move(block));
}

Extent Segment::IndexExtent() const { return {EndOf(blocks), place.bytes - EndOf(blocks)}; }

Extent Segment::ExtentOf(size_t block, BlockPart part) const {
  const BlockEntry& entry = blocks[block];
  return {entry.offset + (part == kPayload ? entry.bytes[kColumns] : 0), entry.bytes[part]};
}

Array<char> Segment::Seal(const Schema& schema) {
  Array<char> index = Index(schema);
  place.checksum = Column::Load<uint64_t>(index.data() + index.size() - 8, 0);
  place.bytes = EndOf(blocks) + index.size();
  return index;
}

Array<char> Segment::Index(const Schema& latest) const {
  const Schema schema = latest.Earlier(box.least.size());
  Array<char> out = IndexHeader(schema);
  for (const BlockEntry& block : blocks) {
    Put(out, block.cells);
    Put(out, block.dense_cells);
    Put(out, block.bytes);
    Put(out, block.checksums);
    Put(out, block.box.first_window);
    Put(out, block.box.last_window);
    for (size_t d = 0; d < schema.dimensions.size(); ++d) {
      PutLabel(out, schema.dimensions[d].type, block.box.least[d]);
      PutLabel(out, schema.dimensions[d].type, block.box.most[d]);
    }
  }
  const uint64_t checksum = Checksum({out.data(), out.size()});
  Put(out, uint64_t{out.size()});
  Put(out, checksum);
  return out;
}

absl::Status Segment::ReadIndex(const Schema& schema) {
  if (place.bytes < kFooterBytes) return Damaged(place, 0, "a segment is too short");
  char footer[kFooterBytes];
  const uint64_t end = place.bytes - kFooterBytes;
  HEADCOUNT_TRY(place.file->Read(place.offset + end, footer));
  const auto length = Column::Load<uint64_t>(footer, 0);
  if (length > end || Column::Load<uint64_t>(footer, 1) != place.checksum) {
    return Damaged(place, end, "a segment has the wrong ending");
  }
  Array<char> bytes(length);
  HEADCOUNT_TRY(place.file->Read(place.offset + end - length, bytes));
  const std::string_view index(bytes.data(), bytes.size());
  if (Checksum(index) != place.checksum) {
    return Damaged(place, end - length, "an index fails its checksum");
  }

  ByteReader reader(index);
  const Schema own = schema.Earlier(length > kDimensionsAt ? index[kDimensionsAt] : 0);
  const Array<char> header = IndexHeader(own);
  reader.Expect(std::ranges::equal(reader.Take(header.size()), header));
  while (reader.ok() && reader.left() > 0) Add(GetEntry(reader, own));
  if (reader.ok() && !blocks.empty() && EndOf(blocks) == end - length) return absl::OkStatus();
  return Damaged(place, end - length, "an index is impossible");
}

absl::Status Segment::ReadPart(const Schema& schema, size_t block, BlockPart part, char* to) const {
  const BlockEntry& entry = blocks[block];
  const uint64_t offset = ExtentOf(block, part).offset;
  HEADCOUNT_TRY(place.file->Read(place.offset + offset, {to, entry.bytes[part]}));
  const std::string_view bytes(to, entry.bytes[part]);
  if (Checksum(bytes) != entry.checksums[part]) {
    return Damaged(place, offset, "a block fails its checksum");
  }
  if (part == kPayload || AreSound(schema, entry, bytes)) return absl::OkStatus();
  return Damaged(place, offset, "a block is impossible");
}

}  // namespace headcount
