#include "input/chunks.h"

#include "common/host.h"

namespace headcount::input {
namespace {

// More are left to the caller, which holds none of them.
constexpr size_t kMostBadRows = 4096;
// One thread sends all their batches, and could not keep up with more.
constexpr unsigned kMostThreads = 32;

size_t ThreadsFor(const Options& options) {
  static const size_t cores = std::min(HostCores(), kMostThreads);
  return options.threads > 0 ? options.threads : cores;
}

void ReadRows(RowParser& parser, uint64_t file_size, const BatchBuilder& empty, bool skips_bad_rows,
              Chunk& chunk) {
  size_t bad_rows = 0;
  for (bool is_first = true;; is_first = false) {
    const absl::StatusOr<bool> has_row = parser.Next();
    if (!has_row.ok() || parser.revision() != chunk.revision) return;
    const LineReader& lines = parser.lines();
    chunk.next = *has_row ? lines.place() : Place{file_size, lines.last_line()};
    if (is_first) chunk.first = chunk.next;
    if (chunk.next.offset >= chunk.limit) break;

    if (is_first || chunk.pieces.back().batch.full()) chunk.pieces.push_back({empty});
    Chunk::Piece& piece = chunk.pieces.back();
    ++piece.rows;
    if (piece.batch.LeavesOut(parser)) {
      ++piece.filtered;
    } else if (std::optional<Fault> fault = piece.batch.Add(parser)) {
      if (!skips_bad_rows || ++bad_rows > kMostBadRows) return;
      piece.bad_rows.push_back({*std::move(fault), lines.first_line(), lines.last_line()});
    }
  }
  chunk.is_whole = true;
  for (size_t field = 0; field < parser.fields().size(); ++field) {
    chunk.has.push_back(parser.Has(field));
  }
}

}  // namespace

Chunks::Chunks(const File& file, const RowParser& parser, const BatchBuilder& empty,
               const Options& options)
    : file_(file),
      parser_(parser),
      empty_(empty),
      options_(options),
      threads_(ThreadsFor(options)),
      started_to_(parser.lines().place().offset) {}

bool Chunks::Suit(const File& file, const RowParser& parser, const Options& options) {
  const uint64_t offset = parser.lines().place().offset;
  return file.regular && !parser.lines().is_compressed() && ThreadsFor(options) > 1 && offset > 0 &&
         offset + options.chunk_bytes < file.size;
}

void Chunks::StartMore() {
  while (running_.size() <= threads_ && started_to_ < file_.size) {
    // From the byte before, the rest of a line is always to be passed over.
    const uint64_t from = started_to_ - 1;
    started_to_ = std::min(started_to_ + options_.chunk_bytes, file_.size);
    auto source = OpenStored(file_, [](uint64_t /*bytes*/) { return absl::OkStatus(); }, from);
    auto read = [this, chunk = Chunk{.limit = started_to_, .revision = parser_.revision()}, from,
                 source = std::move(source), parser = parser_.Fork({"", nullptr})] mutable {
      if (!source.ok()) return chunk;
      LineReader lines(file_.name, *std::move(source), {from, 2});
      if (!lines.NextRow()) return chunk;
      parser->Seek(std::move(lines));
      ReadRows(*parser, file_.size, empty_, options_.skip_bad_rows, chunk);
      return std::move(chunk);
    };
    running_.push_back(std::async(std::launch::async, std::move(read)));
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
