// Turns cells, in order of partition and key, into one segment for each partition.
#pragma once

#include <future>

#include "engine/segment/segment.h"

namespace headcount {

class SegmentWriter {
 public:
  struct Output {
    std::function<std::shared_ptr<Segment>()> new_segment;
    // Gets each part of each block as it is written, so as to keep it in memory.
    std::function<void(Segment&, uint32_t slot, Array<char> bytes)> written;
    SegmentSink* sink;                 // May be null.
    size_t block_bytes = kBlockBytes;  // A block ends once it has about so much.
  };

  // With `partition_seconds` of 0, there is one partition. `windows` are those of the cells, if
  // known.
  SegmentWriter(const Schema& schema, const Windows* windows, int64_t partition_seconds,
                Output output)
      : schema_(schema),
        windows_(windows),
        partition_seconds_(partition_seconds),
        output_(std::move(output)) {}

  // Both throw Refusal.
  void Add(Fragment fragment);
  Segments Finish();

 private:
  struct PlannedBlock {
    std::vector<FragmentPiece> pieces;
    int64_t partition_start = 0;
    uint32_t cells = 0;
    size_t bytes = 0;
  };

  // The bytes of the cell's strings that the cell before it does not have too.
  size_t NewText(const Fragment& fragment, size_t cell) const;
  // Encodes them on every core, while those before them are stored.
  void Write(std::span<const PlannedBlock> blocks);
  void Store(EncodedBlock block, int64_t partition_start);
  void EndSegment();

  const Schema& schema_;
  const Windows* const windows_;
  const int64_t partition_seconds_;
  const Output output_;
  PlannedBlock open_;
  std::shared_ptr<Segment> segment_;
  int64_t segment_start_ = 0;
  Segments segments_;
  std::future<void> storing_;  // Until it has ended, the three above are its own.
};

}  // namespace headcount
