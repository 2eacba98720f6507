// Reads a large file on every core, in chunks.
//
// A chunk's reader cannot know whether its first line starts a row, or lies within quotes. It takes
// it to start one, and says where its first row is and where the first after its last. The guess
// was right if that matches what the chunk before it says. If not, the caller reads those rows
// itself.
#pragma once

#include <deque>
#include <future>

#include "common/workers.h"
#include "input/piece.h"
#include "input/row_parser.h"

namespace headcount::input {

struct Chunk {
  // Whether it can stand for what this parser would give from that offset.
  bool Continues(const RowParser& parser, uint64_t offset) const {
    return is_whole && first.offset == offset && revision == parser.revision();
  }

  uint64_t limit = 0;  // It has the rows that start before this offset.
  // False if it met anything that ends a read, or that changes how later lines are read.
  bool is_whole = false;
  int revision = 0;
  // Its lines are numbered from anywhere. `next` is at the file's size if there is no such row.
  Place first;
  Place next;
  std::vector<Piece> pieces;
  std::vector<bool> seen;  // RowSource::Seen.
};

class Chunks {
 public:
  // From the row that `parser` is at. `empty` is copied for each chunk. All must outlive it.
  Chunks(const File& file, const RowParser& parser, const PieceBuilder& empty,
         const Options& options);

  ~Chunks() { is_ending_ = true; }

  // Whether the file can be read so, and what is left of it is worth it.
  static bool Suit(const File& file, const RowParser& parser, const Options& options);

  // In order. Nothing after the last.
  std::optional<Chunk> Next();

 private:
  void StartMore();

  const File& file_;
  const RowParser& parser_;
  const PieceBuilder& empty_;
  const Options& options_;
  uint64_t started_to_;
  std::deque<std::future<Chunk>> running_;
  std::atomic<bool> is_ending_ = false;
  Workers workers_;
};

}  // namespace headcount::input
