// A segment: immutable cells of one time partition, in order of labels and then window.
//
//   segment = | blocks | index | length of the index (8) | checksum of the index (8) |
#pragma once

#include "engine/segment/block_codec.h"
#include "engine/segment/cache.h"

namespace headcount {

struct Extent {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// A file of one or more segments. Any thread may read it.
class SegmentFile {
 public:
  virtual ~SegmentFile() = default;

  virtual std::string name() const = 0;
  // Fails unless all the bytes are there.
  virtual absl::Status Read(uint64_t offset, std::span<char> bytes) const = 0;
  // A file that is slow to answer starts fetching these, which ascend. It keeps them for Read while
  // the result is held.
  virtual std::shared_ptr<void> Fetch(std::span<const Extent> /*extents*/) const { return nullptr; }
};

struct SegmentPlace {
  std::shared_ptr<const SegmentFile> file;  // Null if the segment is resident in memory.
  uint64_t offset = 0;
  uint64_t bytes = 0;
  uint64_t checksum = 0;  // Of the index, which has those of the blocks.
  // How many of the table's windows it spanned when it was written. 0 if none of them was wide.
  uint64_t windows = 0;
};

// Bytes that are about to be read, so that far files can be asked for all of them at once.
class ReadAhead {
 public:
  // The extent is within the segment.
  void Add(const SegmentPlace& place, Extent extent);
  void Start();

 private:
  std::vector<std::pair<const SegmentFile*, Extent>> wanted_;
  std::vector<std::shared_ptr<void>> held_;
};

// Where new segments go. One thread calls it at a time.
class SegmentSink {
 public:
  virtual ~SegmentSink() = default;

  virtual absl::Status Append(std::span<const char> bytes) = 0;
  // Ends a segment, and gives its file and offset.
  virtual absl::StatusOr<SegmentPlace> Cut() = 0;
};

struct Segment {
  Segment(Cache& cache, std::shared_ptr<Account> account, bool is_resident)
      : shelf(cache, std::move(account), is_resident) {}

  static uint32_t SlotOf(size_t block, BlockPart part) { return block * kBlockParts + part; }

  // Whether windows that it spans have been joined since it was written.
  bool AwaitsRollUp(const Windows& windows) const;

  void Add(BlockEntry block);
  // The bytes that follow the blocks. Sets the length and checksum of `place`.
  Array<char> Seal(const Schema& schema);
  // The same bytes again. The schema may have gained dimensions since.
  Array<char> Index(const Schema& schema) const;
  Extent IndexExtent() const;
  Extent ExtentOf(size_t block, BlockPart part) const;
  // Takes the blocks from the index at `place`, which may be of an earlier schema. DATA_LOSS names
  // the file.
  absl::Status ReadIndex(const Schema& schema);
  // Reads and checks a part, into memory that is aligned to 16 bytes. DATA_LOSS names the file.
  absl::Status ReadPart(const Schema& schema, size_t block, BlockPart part, char* to) const;

  SegmentPlace place;
  std::vector<BlockEntry> blocks;
  Box box;
  uint64_t cells = 0;
  uint64_t dense_cells = 0;
  mutable Cache::Shelf shelf;
};

using Segments = std::vector<std::shared_ptr<const Segment>>;

}  // namespace headcount
