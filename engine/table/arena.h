// The memory of a table's sketches.
//
// A change takes one piece for all the sketches that it creates or grows, and a prefix sum shares
// it out. What they leave behind is garbage until the chunk's last sketches are moved out and it is
// freed. Moving never writes to the old bytes, so a query that holds the chunks can go on reading.
#pragma once

#include <deque>
#include <memory>

#include "engine/table/cell_index.h"

namespace headcount::HEADCOUNT_BACKEND {

class Arena {
 public:
  using Chunks = std::deque<std::shared_ptr<Buffer>>;

  Arena(Device& device, Budget& budget) : device_(device), budget_(budget) {}

  size_t bytes() const { return bytes_; }
  const Chunks& chunks() const { return chunks_; }

  // The least by which bytes() must grow for Take(bytes).
  size_t BytesToTake(size_t bytes) const { return bytes <= free_ ? 0 : bytes; }
  // A new chunk may be up to `spare_bytes` larger than it has to be.
  char* Take(size_t bytes, size_t spare_bytes);
  void Release(size_t bytes) { live_ -= bytes; }

  // Does a little compaction if a third of the arena is garbage, or more while memory is plentiful.
  void Tidy(Scratch& scratch, CellsView cells);
  // Gives back nearly all that is not in use. False if there was too little to be worth it.
  bool Shrink(Scratch& scratch, CellsView cells);

 private:
  size_t UsualChunkBytes() const;
  void EmptyOldestChunk(Scratch& scratch, CellsView cells, bool tight);

  Device& device_;
  Budget& budget_;
  Chunks chunks_;  // Oldest first.
  size_t bytes_ = 0;
  size_t live_ = 0;
  size_t free_ = 0;  // At the end of the newest chunk.
};

}  // namespace headcount::HEADCOUNT_BACKEND
