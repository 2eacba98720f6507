// A read looks at every file first, so that most mistakes are found before a row is counted:
//
//   ByteSource -> LineReader -> RowParser -> BatchBuilder -> on_rows
//
// All of it runs on the caller's thread. A source that is waiting for a pipe calls back here, which
// is when rows that have waited long enough are delivered and the stop flag is read.
#include "input/reader.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "common/clock.h"
#include "common/status.h"
#include "input/batch_builder.h"
#include "input/byte_source.h"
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
  Reader(const Options& options, BatchBuilder batch, const RowsCallback& on_rows,
         const BadRowCallback& on_bad_row, Progress& progress)
      : options_(options),
        on_rows_(on_rows),
        on_bad_row_(on_bad_row),
        progress_(progress),
        batch_(std::move(batch)),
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
      HEADCOUNT_ASSIGN(input.layout, ChooseLayout(options_, input.file));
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
    if (!input.parser) HEADCOUNT_TRY(input.Open(while_reading_));
    if (!input.file.regular) pipe_ = input.parser.get();
    const uint64_t first_row = std::max(rows_seen_, options_.skip_rows);
    const bool has_rows = input.has_row;
    const absl::Status status = TakeRows(input);
    for (size_t field = input.layout.first_optional; input.layout.IsOptional(field); ++field) {
      if (has_rows && !input.parser->Has(field))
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

  absl::Status TakeRows(Input& input) {
    while (input.has_row) {
      HEADCOUNT_TRY(TakeRow(input));
      if (batch_.full()) HEADCOUNT_TRY(Deliver());
      HEADCOUNT_TRY(input.Advance());
    }
    return absl::OkStatus();
  }

  absl::Status TakeRow(const Input& input) {
    const RowParser& parser = *input.parser;
    if (rows_seen_ >= options_.skip_rows) {
      const std::optional<Fault> fault =
          parser.fault() ? parser.fault() : batch_.Add(parser.fields(), input.layout.wanted);
      if (fault) {
        if (!options_.skip_bad_rows) return parser.Describe(*fault);
        HEADCOUNT_TRY(CheckStop());
        ++progress_.rows_skipped;
        if (on_bad_row_) on_bad_row_(parser.Describe(*fault));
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
      HEADCOUNT_TRY(CheckPipe(options_.key_columns));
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
  HEADCOUNT_ASSIGN(BatchBuilder batch, BatchBuilder::Create(options));
  return Reader(options, std::move(batch), on_rows, on_bad_row, progress).Run();
}

}  // namespace headcount::input
