// A read looks at every file first, so that most mistakes are found before a row is counted:
//
//   ByteSource -> LineReader -> RowParser -> BatchBuilder -> on_rows
//
// Other threads do the same for chunks of a large file, and hand their batches to the caller's. A
// source that is waiting for a pipe calls back here, which is when rows that have waited long
// enough are delivered and the stop flag is read.
#include "input/reader.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "common/clock.h"
#include "common/status.h"
#include "input/batch_builder.h"
#include "input/byte_source.h"
#include "input/chunks.h"
#include "input/fingerprint.h"
#include "input/row_parser.h"

namespace headcount::input {
namespace {

constexpr auto kLongestWait = std::chrono::milliseconds(200);

struct Input {
  File file;
  Layout layout;
  std::unique_ptr<RowParser> parser;  // While the file is open.
  bool has_row = false;               // The parser is at a row that has not been dealt with.

  std::set<size_t> seen;  // The wanted fields that its chunks have had.

  absl::Status Seek(Place place, const Heartbeat& heartbeat) {
    HEADCOUNT_ASSIGN(auto source, OpenStored(file, heartbeat, place.offset));
    parser->Seek({file.name, std::move(source), place});
    return Advance();
  }
  absl::Status Open(const Heartbeat& heartbeat) {
    HEADCOUNT_ASSIGN(parser, OpenParser(file, layout, heartbeat));
    return Advance();
  }
  absl::Status Advance() {
    HEADCOUNT_ASSIGN(has_row, parser->Next());
    return absl::OkStatus();
  }
};

class Reader {
 public:
  Reader(const Options& options, const Mapping& mapping, const BatchBuilder& empty,
         const RowsCallback& on_rows, const BadRowCallback& on_bad_row, Progress& progress)
      : options_(options),
        mapping_(mapping),
        empty_(empty),
        on_rows_(on_rows),
        on_bad_row_(on_bad_row),
        progress_(progress),
        batch_(empty),
        fingerprint_(options) {}

  absl::Status Run() {
    HEADCOUNT_TRY(FindInputs());
    HEADCOUNT_TRY(CheckRegularFiles());
    HEADCOUNT_TRY(TakeFingerprint());
    absl::Status status;
    for (Input& input : inputs_) {
      if (status.ok()) status = ReadRows(input);
    }
    HEADCOUNT_TRY(Deliver());
    if (status.ok() && rows_seen_ < options_.skip_rows) {
      return Invalid("--skip-rows {} is more than the {} data rows of the input",
                     options_.skip_rows, rows_seen_);
    }
    return status;
  }

 private:
  absl::Status FindInputs() {
    if (options_.files.empty()) return Invalid("name a file to read, or - for standard input");
    if (std::ranges::count(options_.files, "-") > 1) {
      return Invalid("standard input (-) can be read only once");
    }
    uint64_t total = 0;
    for (const std::string& path : options_.files) {
      Input& input = inputs_.emplace_back();
      HEADCOUNT_ASSIGN(input.file, FindFile(path));
      HEADCOUNT_ASSIGN(input.layout, ChooseLayout(options_, mapping_, input.file));
      total += input.file.size;
    }
    if (FirstPipe() == inputs_.end()) progress_.bytes_total = total;
    return absl::OkStatus();
  }

  std::vector<Input>::iterator FirstPipe() {
    return std::ranges::find_if(inputs_, [](const Input& input) { return !input.file.regular; });
  }

  absl::Status CheckRegularFiles() {
    for (Input& input : inputs_) {
      if (!input.file.regular) continue;
      HEADCOUNT_TRY(input.Open(while_preparing_));
      while (input.has_row && !input.parser->HasAllColumns()) HEADCOUNT_TRY(input.Advance());
      HEADCOUNT_TRY(input.parser->CheckColumns(input.layout.wanted));
      AddOptionalColumns(input);
      input.parser.reset();
    }
    return absl::OkStatus();
  }

  // A file that lacks them is the same input as it was before those dimensions were added.
  void AddOptionalColumns(const Input& input) {
    for (size_t field = input.layout.first_optional; input.layout.IsOptional(field); ++field) {
      if (input.parser->Has(field)) fingerprint_.Add(input.layout.wanted[field]);
    }
  }

  absl::Status TakeFingerprint() {
    for (const Input& input : inputs_) {
      HEADCOUNT_TRY(fingerprint_.AddFile(input.file, input.layout.format, while_preparing_));
    }
    // Only the first pipe is opened early: the others' writers may be waiting for it to drain.
    const auto pipe = FirstPipe();
    if (pipe == inputs_.end()) return absl::OkStatus();
    HEADCOUNT_TRY(pipe->Open(while_reading_));
    fingerprint_.Add(pipe->parser->header());
    AddOptionalColumns(*pipe);
    if (pipe->has_row) fingerprint_.Add(pipe->parser->text());
    return absl::OkStatus();
  }

  absl::Status ReadRows(Input& input) {
    if (!input.file.regular) HEADCOUNT_TRY(Deliver());  // CheckPipe may drop the batch.
    const uint64_t bytes_before = progress_.bytes_read;
    if (!input.parser) HEADCOUNT_TRY(input.Open(while_reading_));
    if (!input.file.regular) pipe_ = input.parser.get();
    const uint64_t first_row = std::max(rows_seen_, options_.skip_rows);
    const bool has_rows = input.has_row;
    const absl::Status status = TakeAll(input, bytes_before);
    for (size_t field = input.layout.first_optional; input.layout.IsOptional(field); ++field) {
      if (has_rows && !input.parser->Has(field) && !input.seen.contains(field))
        progress_.absent.insert(input.layout.wanted[field]);
    }
    if (pipe_ != nullptr && (status.ok() || absl::IsCancelled(status))) {
      HEADCOUNT_TRY(EndPipe(input.layout.wanted, progress_.rows_passed > first_row));
    }
    HEADCOUNT_TRY(status);
    pipe_ = nullptr;
    input.parser.reset();
    return absl::OkStatus();
  }

  absl::Status TakeAll(Input& input, uint64_t bytes_before) {
    // The rows that are passed over come first, and one more, which settles how to read the others.
    const uint64_t first = std::max(rows_seen_, options_.skip_rows);
    HEADCOUNT_TRY(TakeRows(input, [&] { return rows_seen_ <= first; }));
    if (!input.has_row || !Chunks::Suit(input.file, *input.parser, options_)) {
      return TakeRows(input, [] { return true; });
    }
    Place next = input.parser->lines().place();
    Chunks chunks(input.file, *input.parser, empty_, options_);
    while (std::optional<Chunk> chunk = chunks.Next()) {
      progress_.bytes_read = bytes_before + next.offset;
      HEADCOUNT_TRY(CheckStop());
      if (next.offset >= chunk->limit) continue;
      if (chunk->Continues(*input.parser, next.offset)) {
        HEADCOUNT_TRY(TakeChunk(input, *chunk, next));
        continue;
      }
      HEADCOUNT_TRY(input.Seek(next, while_reading_));
      const auto place = [&] { return input.parser->lines().place(); };
      HEADCOUNT_TRY(TakeRows(input, [&] { return place().offset < chunk->limit; }));
      next = input.has_row ? place() : Place{input.file.size};
    }
    progress_.bytes_read = bytes_before + input.file.size;
    return absl::OkStatus();
  }

  // Moves `next` from its first row to the one after its last.
  absl::Status TakeChunk(Input& input, Chunk& chunk, Place& next) {
    HEADCOUNT_TRY(Deliver());
    const uint64_t shift = next.line - chunk.first.line;
    for (Chunk::Piece& piece : chunk.pieces) {
      for (const auto& [fault, first, last] : piece.bad_rows) {
        Skip(Describe(fault, input.file.name, first + shift, last + shift));
      }
      progress_.rows_filtered += piece.filtered;
      rows_seen_ += piece.rows;
      batch_ = std::move(piece.batch);
      HEADCOUNT_TRY(Deliver());
    }
    for (size_t field = 0; field < chunk.has.size(); ++field) {
      if (chunk.has[field]) input.seen.insert(field);
    }
    next = {chunk.next.offset, chunk.next.line + shift};
    return absl::OkStatus();
  }

  void Skip(const absl::Status& bad_row) {
    ++progress_.rows_skipped;
    if (on_bad_row_) on_bad_row_(bad_row);
  }

  template <typename Condition>
  absl::Status TakeRows(Input& input, Condition goes_on) {
    while (input.has_row && goes_on()) {
      HEADCOUNT_TRY(TakeRow(input));
      if (batch_.full()) HEADCOUNT_TRY(Deliver());
      HEADCOUNT_TRY(input.Advance());
    }
    return absl::OkStatus();
  }

  absl::Status TakeRow(const Input& input) {
    const RowParser& parser = *input.parser;
    if (rows_seen_ >= options_.skip_rows) {
      if (batch_.LeavesOut(parser)) {
        ++progress_.rows_filtered;
      } else if (const std::optional<Fault> fault = batch_.Add(parser)) {
        if (!options_.skip_bad_rows) return parser.Describe(*fault);
        HEADCOUNT_TRY(CheckStop());
        Skip(parser.Describe(*fault));
      } else if (batch_.rows() == 1) {
        deliver_by_ = SteadyClock::now() + kLongestWait;
      }
    }
    ++rows_seen_;
    return absl::OkStatus();
  }

  // A pipe cannot be searched beforehand for a field that its rows may leave out. It must show the
  // key before any row is delivered, and the other fields by the time it ends or is stopped.
  absl::Status CheckPipe(std::span<const std::string> columns) {
    if (pipe_ == nullptr) return absl::OkStatus();
    absl::Status status = pipe_->CheckColumns(columns);
    if (!status.ok()) DropBatch();
    return status;
  }

  // A field that never came may be misspelt. The pipe then counts whole or not at all.
  absl::Status EndPipe(std::span<const std::string> columns, bool partly_delivered) {
    if (!partly_delivered) return CheckPipe(columns);
    absl::Status status = pipe_->CheckColumns(columns);
    if (status.ok()) return status;
    return Error(absl::StatusCode::kFailedPrecondition, "{}. The rows were counted without it",
                 Message(status));
  }

  absl::Status Deliver() {
    if (batch_.rows() > 0) {
      // The first rows may all have only the other key.
      if (!mapping_.key_else) HEADCOUNT_TRY(CheckPipe(options_.key_columns));
      Rows rows = batch_.View();
      rows.fingerprint = fingerprint_.text();
      if (absl::Status status = on_rows_(rows); !status.ok()) {
        DropBatch();
        return status;
      }
      batch_.Clear();
    }
    progress_.rows_passed = rows_seen_;
    return absl::OkStatus();
  }

  void DropBatch() {
    batch_.Clear();
    rows_seen_ = progress_.rows_passed;
  }

  absl::Status CheckStop() const {
    if (options_.stop == nullptr || !options_.stop->load()) return absl::OkStatus();
    return absl::CancelledError("stopped before the end of the input");
  }

  const Options& options_;
  const Mapping& mapping_;
  const BatchBuilder& empty_;
  const RowsCallback& on_rows_;
  const BadRowCallback& on_bad_row_;
  Progress& progress_;
  BatchBuilder batch_;
  Fingerprint fingerprint_;
  std::vector<Input> inputs_;
  const RowParser* pipe_ = nullptr;  // The pipe that is being read, if any.
  uint64_t rows_seen_ = 0;           // Progress::rows_passed, once the batch is delivered.
  SteadyClock::time_point deliver_by_;

  const Heartbeat while_preparing_ = [this](uint64_t /*new_bytes*/) { return CheckStop(); };
  const Heartbeat while_reading_ = [this](uint64_t new_bytes) {
    progress_.bytes_read += new_bytes;
    if (SteadyClock::now() >= deliver_by_) HEADCOUNT_TRY(Deliver());
    return CheckStop();
  };
};

}  // namespace

absl::Status Read(const Options& options, const RowsCallback& on_rows,
                  const BadRowCallback& on_bad_row, Progress& progress) {
  progress = {};
  HEADCOUNT_ASSIGN(const Mapping mapping, Mapping::Of(options));
  HEADCOUNT_ASSIGN(const BatchBuilder empty, BatchBuilder::Create(options, mapping));
  return Reader(options, mapping, empty, on_rows, on_bad_row, progress).Run();
}

}  // namespace headcount::input
