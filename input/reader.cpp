// A read looks at every file first, so that most mistakes are found before a row is counted:
//
//   ByteSource -> LineReader -> RowParser -> PieceBuilder -> on_rows
//
// Other threads do the same for chunks of a large file, for whole files and for row groups, and
// hand their pieces to the caller's. A source that is waiting for a pipe calls back here, which is
// when rows that have waited long enough are delivered and the stop flag is read.
#include "input/reader.h"

#include <ranges>

#include "common/clock.h"
#include "common/parallel.h"
#include "common/status.h"
#include "input/chunks.h"
#include "input/fingerprint.h"
#include "input/parts.h"

namespace headcount::input {
namespace {

constexpr auto kLongestWait = std::chrono::milliseconds(200);
// Among other files, a plain one with fewer chunks is read whole by one thread.
constexpr size_t kLeastChunks = 8;

class Reader {
 public:
  Reader(std::span<const File> files, const Options& options, const PieceBuilder& empty,
         const Callbacks& callbacks, Progress& progress)
      : files_(files),
        options_(options),
        empty_(empty),
        callbacks_(callbacks),
        progress_(progress),
        piece_(empty),
        inputs_(files.size()) {}

  absl::Status Run(const Mapping& mapping) {
    HEADCOUNT_TRY(ForEachInParallel(inputs_.size(), options_.Threads(), [&](size_t i) {
      inputs_[i].file = files_[i];
      return inputs_[i].Prepare(options_, mapping);
    }));
    if (std::ranges::all_of(files_, &File::regular)) {
      progress_.bytes_total = 0;
      for (const File& file : files_) *progress_.bytes_total += file.size;
    }
    if (callbacks_.on_fingerprint) HEADCOUNT_TRY(TakeFingerprint());
    absl::Status status = ReadInputs();
    HEADCOUNT_TRY(Deliver());
    if (status.ok() && progress_.rows_passed < options_.skip_rows) {
      return Invalid("--skip-rows {} is more than the {} data rows of the input",
                     options_.skip_rows, progress_.rows_passed);
    }
    return status;
  }

 private:
  absl::Status TakeFingerprint() {
    Fingerprint fingerprint(options_);
    // A file that lacks them is the same input as it was before those dimensions were added.
    const auto add_optional_columns = [&](const Input& input) {
      for (size_t field = input.layout.first_optional; input.layout.IsOptional(field); ++field) {
        if (input.seen[field]) fingerprint.Add(input.layout.wanted[field]);
      }
    };
    for (const Input& input : inputs_) {
      if (input.file.regular) add_optional_columns(input);
    }
    HEADCOUNT_ASSIGN(const std::vector<std::string> digests, DigestsOf(files_, options_));
    for (const auto& [input, digest] : std::views::zip(inputs_, digests)) {
      fingerprint.Add(fmt::to_string(static_cast<int>(input.layout.format)));
      if (input.file.regular) fingerprint.Add(digest);
      for (const auto& [field, text] : input.layout.given) fingerprint.Add(text);
    }
    // Only the first pipe is opened early: the others' writers may be waiting for it to drain.
    const auto pipe = std::ranges::find(inputs_, false, [](auto& in) { return in.file.regular; });
    if (pipe != inputs_.end()) {
      HEADCOUNT_ASSIGN(auto parser, OpenParser(pipe->file, pipe->layout, heartbeat_));
      pipe->has_rows = parser->Next();
      HEADCOUNT_TRY(parser->status());
      pipe->NoteSeen(parser->Seen());
      fingerprint.Add(parser->header());
      add_optional_columns(*pipe);
      if (pipe->has_rows) fingerprint.Add(parser->text());
      first_pipe_ = std::move(parser);
    }
    return callbacks_.on_fingerprint(fingerprint.text());
  }

  absl::Status ReadInputs() {
    for (std::span<Input> rest = inputs_; !rest.empty();) {
      size_t count = 0;
      size_t parts = 0;
      while (count < rest.size() && SuitsParts(rest[count])) parts += rest[count++].parts();
      if (parts <= 1) count = 1;
      HEADCOUNT_TRY(parts > 1 ? TakeParts(rest.first(count)) : TakeInput(rest.front()));
      for (const Input& input : rest.first(count)) NoteAbsent(input);
      rest = rest.subspan(count);
    }
    return absl::OkStatus();
  }

  bool SuitsParts(const Input& input) const {
    return input.file.regular && options_.Threads() > 1 && !IsSkipping() &&
           (input.columnar != nullptr || input.is_compressed ||
            input.file.size < kLeastChunks * options_.chunk_bytes);
  }
  bool IsSkipping() const { return progress_.rows_passed < options_.skip_rows; }

  void NoteAbsent(const Input& input) {
    for (size_t field = 0; input.has_rows && field < input.seen.size(); ++field) {
      if (input.seen[field]) continue;
      (input.layout.IsOptional(field) ? progress_.absent : progress_.absent_fields)
          .insert(input.layout.wanted[field]);
    }
  }

  absl::Status TakeParts(std::span<Input> inputs) {
    HEADCOUNT_TRY(Deliver());
    Parts parts(inputs, empty_, options_);
    while (const std::optional<Parts::Result> result = parts.Next()) {
      progress_.bytes_read += result->stored_bytes;
      result->input->NoteSeen(result->seen);
      HEADCOUNT_TRY(Deliver(result->piece));
      HEADCOUNT_TRY(result->status);
      HEADCOUNT_TRY(options_.CheckStop());
    }
    return absl::OkStatus();
  }

  absl::Status TakeInput(Input& input) {
    const bool is_pipe = !input.file.regular;
    if (is_pipe) HEADCOUNT_TRY(Deliver());  // CheckPipe may drop the piece.
    const uint64_t bytes_before = progress_.bytes_read;
    const uint64_t first_row = std::max(progress_.rows_passed, options_.skip_rows);
    if (is_pipe && first_pipe_ != nullptr) {
      source_ = std::move(first_pipe_);
      has_row_ = input.has_rows;
    } else {
      HEADCOUNT_ASSIGN(source_, input.Open(0, input.parts(), heartbeat_));
      input.has_rows = has_row_ = source_->Next();
    }
    is_at_pipe_ = is_pipe;
    const absl::Status status = TakeAll(input, bytes_before);
    input.NoteSeen(source_->Seen());
    if (is_pipe && (status.ok() || absl::IsCancelled(status))) {
      NoteAbsent(input);
      HEADCOUNT_TRY(EndPipe(input.layout.wanted, progress_.rows_passed > first_row));
    }
    HEADCOUNT_TRY(status);
    is_at_pipe_ = false;
    if (!is_pipe) progress_.bytes_read = bytes_before + input.file.size;
    return absl::OkStatus();
  }

  absl::Status TakeAll(Input& input, uint64_t bytes_before) {
    for (; has_row_ && IsSkipping(); ++progress_.rows_passed) has_row_ = source_->Next();
    // The first row settles how to read the others.
    HEADCOUNT_TRY(TakeRows(input, [rows = 0] mutable { return rows++ == 0; }));
    auto* parser = dynamic_cast<RowParser*>(source_.get());
    if (!has_row_ || parser == nullptr || !Chunks::Suit(input.file, *parser, options_)) {
      return TakeRows(input, [] { return true; });
    }
    Place next = parser->lines().place();
    Chunks chunks(input.file, *parser, empty_, options_);
    while (const std::optional<Chunk> chunk = chunks.Next()) {
      progress_.bytes_read = bytes_before + next.offset;
      HEADCOUNT_TRY(options_.CheckStop());
      if (next.offset >= chunk->limit) continue;
      if (chunk->Continues(*parser, next.offset)) {
        HEADCOUNT_TRY(Deliver());
        const uint64_t shift = next.line - chunk->first.line;
        for (const Piece& piece : chunk->pieces) HEADCOUNT_TRY(Deliver(piece, shift));
        input.NoteSeen(chunk->seen);
        next = {chunk->next.offset, chunk->next.line + shift};
        continue;
      }
      HEADCOUNT_ASSIGN(auto bytes, OpenStored(input.file, heartbeat_, next.offset));
      parser->Seek({input.file.name, std::move(bytes), next});
      has_row_ = parser->Next();
      HEADCOUNT_TRY(TakeRows(input, [&] { return parser->lines().place().offset < chunk->limit; }));
      next = has_row_ ? parser->lines().place() : Place{input.file.size};
    }
    return absl::OkStatus();
  }

  template <typename Condition>
  absl::Status TakeRows(const Input& input, Condition goes_on) {
    for (; has_row_ && goes_on(); has_row_ = source_->Next()) {
      if (!piece_.Add(*source_, input.file)) return piece_.obstacle();
      if (piece_.rows() == 1) deliver_by_ = SteadyClock::now() + kLongestWait;
      if (!piece_.full()) continue;
      HEADCOUNT_TRY(Deliver());
      HEADCOUNT_TRY(options_.CheckStop());
    }
    return source_->status();
  }

  // A pipe cannot be searched beforehand for a field that its rows may leave out. It must show the
  // key before any row is delivered, and the other fields by the time it ends or is stopped.
  absl::Status CheckPipe(std::span<const std::string> columns) {
    absl::Status status = source_->CheckColumns(columns);
    if (!status.ok()) piece_.Take();
    return status;
  }

  // A field that never came may be misspelt. The pipe then counts whole or not at all.
  absl::Status EndPipe(std::span<const std::string> columns, bool partly_delivered) {
    if (!partly_delivered) return CheckPipe(columns);
    absl::Status status = source_->CheckColumns(columns);
    if (status.ok()) return status;
    return Error(absl::StatusCode::kFailedPrecondition, "{}. The rows were counted without it",
                 Message(status));
  }

  // The rows that this thread has read.
  absl::Status Deliver() {
    if (piece_.rows() == 0) return absl::OkStatus();
    // The first rows may all have only the other key.
    if (is_at_pipe_ && piece_.good_rows() > 0 && options_.key_else.empty()) {
      HEADCOUNT_TRY(CheckPipe(options_.key_columns));
    }
    return Deliver(piece_.Take());
  }

  // Its lines are numbered too low by `shift`.
  absl::Status Deliver(const Piece& piece, uint64_t shift = 0) {
    progress_.rows_skipped += piece.rows - piece.filtered - piece.batch.keys.rows;
    for (const BadRow& bad : piece.bad_rows) {
      if (callbacks_.on_bad_row) callbacks_.on_bad_row(bad.Describe(shift));
    }
    if (piece.batch.keys.rows > 0) HEADCOUNT_TRY(callbacks_.on_rows(piece.batch));
    progress_.rows_filtered += piece.filtered;
    progress_.rows_passed += piece.rows;
    return absl::OkStatus();
  }

  const std::span<const File> files_;
  const Options& options_;
  const PieceBuilder& empty_;
  const Callbacks& callbacks_;
  Progress& progress_;
  PieceBuilder piece_;
  std::vector<Input> inputs_;
  std::unique_ptr<RowSource> first_pipe_;
  std::unique_ptr<RowSource> source_;
  bool has_row_ = false;  // The source is at a row that has not been dealt with.
  bool is_at_pipe_ = false;
  SteadyClock::time_point deliver_by_;

  const Heartbeat heartbeat_ = [this](uint64_t new_bytes) {
    progress_.bytes_read += new_bytes;
    if (!options_.wants_one_batch && SteadyClock::now() >= deliver_by_) HEADCOUNT_TRY(Deliver());
    return options_.CheckStop();
  };
};

}  // namespace

absl::Status Read(std::span<const File> files, const Options& options, const Callbacks& callbacks,
                  Progress& progress) {
  progress = {};
  HEADCOUNT_ASSIGN(const Mapping mapping, Mapping::Of(options));
  HEADCOUNT_ASSIGN(const BatchBuilder batch, BatchBuilder::Create(options, mapping));
  const PieceBuilder empty(batch, options);
  return Reader(files, options, empty, callbacks, progress).Run(mapping);
}

}  // namespace headcount::input
