// Makes blocks, and checks those that are read back.
#pragma once

#include <array>

#include "engine/segment/block.h"
#include "engine/selection.h"

namespace headcount {

// What a segment's index says of a block.
struct BlockEntry {
  uint64_t offset = 0;  // Within the segment.
  uint32_t cells = 0;
  uint32_t dense_cells = 0;
  std::array<uint32_t, kBlockParts> bytes{};
  std::array<uint64_t, kBlockParts> checksums{};
  Box box;
};

// Some consecutive cells of a fragment.
struct FragmentPiece {
  std::shared_ptr<const Fragment> fragment;
  size_t begin = 0;
  size_t end = 0;
  Sums payload_before;
};

struct EncodedBlock {
  BlockEntry entry;
  std::array<Array<char>, kBlockParts> parts;
};

// The bytes depend on the cells alone, not on the pieces that they come in.
EncodedBlock EncodeBlock(const Schema& schema, std::span<const FragmentPiece> pieces);

// Whether a kernel can safely read these columns, with any payload of the entry's length. They must
// be aligned to 16 bytes.
bool AreSound(const Schema& schema, const BlockEntry& entry, std::string_view columns);

}  // namespace headcount
