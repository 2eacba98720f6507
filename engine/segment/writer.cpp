#include "engine/segment/writer.h"

#include "engine/cpu/thread_pool.h"

namespace headcount {

size_t SegmentWriter::NewText(const Fragment& fragment, size_t cell) const {
  size_t bytes = 0;
  for (uint32_t d = 0; d < fragment.labels.size(); ++d) {
    if (fragment.labels[d].size() == 0) continue;
    const int64_t* word = &fragment.columns().key(cell, d);
    if (*word == 0) continue;
    if (open_.cells > 0) {
      const FragmentPiece& last = open_.pieces.back();
      if (cell > 0 ? word[-1] == *word
                   : last.fragment->LabelOf(last.end - 1, d) == fragment.LabelOf(cell, d)) {
        continue;
      }
    }
    bytes += fragment.labels[d][*word - 1].size();
  }
  return bytes;
}

void SegmentWriter::Add(Fragment fragment) {
  const auto shared = std::make_shared<const Fragment>(std::move(fragment));
  const CellColumns columns = shared->columns();
  const bool has_text = TextWords::Of(schema_.dimensions).bits != 0;
  std::vector<PlannedBlock> full;
  Sums payload;
  for (size_t cell = 0; cell < columns.cells; ++cell) {
    const int64_t window = partition_seconds_ > 0 ? columns.key(cell, columns.key_words - 1) : 0;
    const bool is_later =
        partition_seconds_ > 0 && window >= open_.partition_start + partition_seconds_;
    if (open_.cells == kBlockCells || open_.bytes >= output_.block_bytes ||
        (open_.cells > 0 && is_later)) {
      full.push_back(std::exchange(open_, {}));
    }
    if (open_.cells == 0 && partition_seconds_ > 0) {
      open_.partition_start = FloorDivide(window, partition_seconds_) * partition_seconds_;
    }
    const Sums own = PayloadOf(UnpackShape(columns.field(cell, kShape)));
    // A coupon is stored as a token.
    open_.bytes += own.of[kPayloadBytes] + 4 * own.of[kCouponPayload];
    if (has_text) open_.bytes += NewText(*shared, cell);
    if (cell == 0 || open_.cells == 0) open_.pieces.push_back({shared, cell, cell, payload});
    ++open_.pieces.back().end;
    ++open_.cells;
    payload = payload + own;
  }
  Write(full);
}

Segments SegmentWriter::Finish() {
  if (open_.cells > 0) Write({&open_, 1});
  if (storing_.valid()) storing_.get();
  EndSegment();
  return std::move(segments_);
}

void SegmentWriter::Write(std::span<const PlannedBlock> blocks) {
  if (blocks.empty()) return;
  std::vector<absl::StatusOr<EncodedBlock>> encoded(blocks.size());
  std::vector<int64_t> starts(blocks.size());
  on_cpu::RunTasks(blocks.size(), [&](size_t i) {
    starts[i] = blocks[i].partition_start;
    encoded[i] = Catching(
        [&]() -> absl::StatusOr<EncodedBlock> { return EncodeBlock(schema_, blocks[i].pieces); });
  });
  if (storing_.valid()) storing_.get();
  storing_ = std::async(blocks.size() > 1 ? std::launch::async : std::launch::deferred,
                        [this, encoded = std::move(encoded), starts = std::move(starts)]() mutable {
                          for (size_t i = 0; i < encoded.size(); ++i) {
                            Store(OrThrow(std::move(encoded[i])), starts[i]);
                          }
                        });
}

void SegmentWriter::Store(EncodedBlock block, int64_t partition_start) {
  if (partition_start != segment_start_) EndSegment();
  segment_start_ = partition_start;
  if (segment_ == nullptr) segment_ = output_.new_segment();
  for (const BlockPart part : {kColumns, kPayload}) {
    if (block.parts[part].empty()) continue;
    if (output_.sink != nullptr) OrThrow(output_.sink->Append(block.parts[part]));
    output_.written(*segment_, Segment::SlotOf(segment_->blocks.size(), part),
                    std::move(block.parts[part]));
  }
  segment_->Add(std::move(block.entry));
}

void SegmentWriter::EndSegment() {
  if (segment_ == nullptr) return;
  const Array<char> index = segment_->Seal(schema_);
  if (windows_ != nullptr && !windows_->runs().empty()) {
    segment_->place.windows =
        windows_->CountStarts(segment_->box.first_window, segment_->box.last_window);
  }
  if (output_.sink != nullptr) {
    OrThrow(output_.sink->Append(index));
    const SegmentPlace place = OrThrow(output_.sink->Cut());
    segment_->place.file = place.file;
    segment_->place.offset = place.offset;
  }
  segments_.push_back(std::exchange(segment_, nullptr));
}

}  // namespace headcount
