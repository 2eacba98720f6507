#include "input/chunks.h"

namespace headcount::input {
namespace {

// A chunk with more is nearly all bad rows. It is left to the caller, which holds few of them.
constexpr size_t kMostPieces = 32;
// For each thread. Chunks are taken in order, so with fewer a slow one would leave cores idle.
constexpr size_t kAheadChunks = 3;

void ReadRows(RowParser& parser, const File& file, PieceBuilder piece, Chunk& chunk) {
  const LineReader& lines = parser.lines();
  for (bool is_first = true;; is_first = false) {
    const bool has_row = parser.Next();
    if (!parser.status().ok() || parser.revision() != chunk.revision) return;
    chunk.next = has_row ? lines.place() : Place{file.size, lines.last_line()};
    if (is_first) chunk.first = chunk.next;
    if (chunk.next.offset >= chunk.limit) break;
    if (!piece.Add(parser, file) || chunk.pieces.size() > kMostPieces) return;
    if (piece.full()) chunk.pieces.push_back(piece.Take());
  }
  chunk.pieces.push_back(piece.Take());
  chunk.is_whole = true;
  chunk.seen = parser.Seen();
}

}  // namespace

Chunks::Chunks(const File& file, const RowParser& parser, const PieceBuilder& empty,
               const Options& options)
    : file_(file),
      parser_(parser),
      empty_(empty),
      options_(options),
      started_to_(parser.lines().place().offset),
      workers_(std::min<uint64_t>(options.Threads(),
                                  (file.size - started_to_) / options.chunk_bytes + 1)) {}

bool Chunks::Suit(const File& file, const RowParser& parser, const Options& options) {
  const uint64_t offset = parser.lines().place().offset;
  return file.regular && !parser.lines().is_compressed() && options.Threads() > 1 && offset > 0 &&
         offset + options.chunk_bytes < file.size;
}

void Chunks::StartMore() {
  while (running_.size() < kAheadChunks * workers_.size() && started_to_ < file_.size) {
    // From the byte before, the rest of a line is always to be passed over.
    const uint64_t from = started_to_ - 1;
    started_to_ = std::min(started_to_ + options_.chunk_bytes, file_.size);
    auto read = [this, chunk = Chunk{.limit = started_to_, .revision = parser_.revision()}, from,
                 parser = parser_.Fork({"", nullptr})] mutable {
      if (is_ending_) return chunk;
      auto source = OpenStored(file_, nullptr, from);
      if (!source.ok()) return chunk;
      LineReader lines(file_.name, *std::move(source), {from, 2});
      if (!lines.NextRow()) return chunk;
      parser->Seek(std::move(lines));
      ReadRows(*parser, file_, empty_, chunk);
      if (!chunk.is_whole) chunk.pieces.clear();
      return std::move(chunk);
    };
    std::packaged_task<Chunk()> task(std::move(read));
    running_.push_back(task.get_future());
    workers_.Post(std::move(task));
  }
}

std::optional<Chunk> Chunks::Next() {
  StartMore();
  if (running_.empty()) return std::nullopt;
  Chunk chunk = running_.front().get();
  running_.pop_front();
  return chunk;
}

}  // namespace headcount::input
