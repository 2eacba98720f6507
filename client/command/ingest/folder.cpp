// A folder, each of whose files is the producer ID/NAME, so that a rerun counts only new files.
//
// The producer ID itself has no rows. Its input is the folder's name, which keeps the id from being
// used for a parent or a part in which the same files would have other names.
//
// A file's producer gets the mark once all of it is counted, which spares parsing it again.
#include "client/command/ingest/file_producers.h"
#include "client/command/ingest/producer.h"
#include "client/command/ingest/run.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

// Small files wait for the server, and those in a bucket for the network.
constexpr size_t kLeastFilesAtOnce = 16;

constexpr size_t kReportedFiles = 20;

uint64_t RowsOf(const client::Writer& writer) { return LengthOf(AppliedFrom(writer, 0)); }

// What came of reading one file.
struct Turn {
  std::unique_ptr<client::Writer> writer;
  input::Progress progress;
  // After either of these two, the read was cancelled.
  bool is_put_off = false;
  bool was_counted = false;
  absl::Status reading;
  absl::Status sending;
};

class FolderRun {
 public:
  FolderRun(const Context& context, const input::Options& options, const input::Found& found)
      : context_(context), options_(options), found_(found) {
    for (const input::File& file : found.files) bytes_total_ += file.size;
  }

  absl::Status Go() {
    const client::WriterOptions whole{
        .id = context_.arguments.id, .input = FileProducers::Shortened("folder " + *found_.folder)};
    HEADCOUNT_ASSIGN(whole_, OpenProducer(context_, whole));
    HEADCOUNT_TRY(producers_.emplace(whole_->id())
                      .List(context_.patient, context_.arguments.counters[0], found_.part));
    CatchInterrupts();
    const absl::Status status = TakeAll();
    console_.ClearProgress();

    Row record = tally_.Record(!options_.only.empty());
    record.push_back(Field::Number("files", files_));
    record.push_back(Field::Number("files_already_counted", files_already_counted_));
    record.push_back(Field::Number("files_failed", files_failed_));
    context_.output.AddRecord(record);
    const absl::Status shown = context_.output.Flush();
    if (!status.ok() || files_failed_ > 0) return Explain(status);
    if (context_.arguments.id.empty()) Forget();
    HEADCOUNT_TRY(shown);
    return VerdictOn(tally_);
  }

 private:
  absl::Status ForEach(std::span<const input::File> files,
                       absl::FunctionRef<absl::Status(const input::File&)> take) const {
    return ForEachInParallel(files.size(), std::max(options_.Threads(), kLeastFilesAtOnce),
                             [&](size_t i) { return take(files[i]); });
  }

  absl::Status TakeAll() {
    const auto take = [&](const input::File& file) { return Take(file); };
    HEADCOUNT_TRY(ForEach(found_.files, take));
    producers_->EndFirstPass();
    return ForEach(put_off_, take);
  }

  // A fault of the file is reported, and the others go on. Any other ends the run.
  absl::Status Take(const input::File& file) {
    HEADCOUNT_TRY(options_.CheckStop());
    const Turn turn = Read(file);
    const std::lock_guard lock(mutex_);
    if (turn.is_put_off) {
      put_off_.push_back(file);
      return absl::OkStatus();
    }
    ++files_;
    tally_.Add(turn.progress);
    if (turn.writer != nullptr) tally_.Add(turn.writer->report());
    HEADCOUNT_TRY(turn.sending);
    if (turn.was_counted) {
      ++files_already_counted_;
      tally_.already_counted += RowsOf(*turn.writer);
    } else if (absl::IsCancelled(turn.reading)) {
      return turn.reading;
    } else if (!turn.reading.ok()) {
      ReportFailure(turn.reading, turn.writer != nullptr, turn.progress.rows_passed);
    }
    return absl::OkStatus();
  }

  Turn Read(const input::File& file) {
    input::Options options = options_;
    options.threads = (options_.Threads() * file.size + bytes_total_ - 1) / bytes_total_;
    Turn turn;
    uint64_t bytes_shown = 0;
    const auto begin = [&](const std::string& fingerprint) {
      return Begin(file, fingerprint, turn);
    };
    const auto send = [&](const input::Rows& rows) {
      bytes_ += turn.progress.bytes_read - std::exchange(bytes_shown, turn.progress.bytes_read);
      console_.ShowProgress(rows_ += rows.keys.rows, bytes_, bytes_total_);
      return turn.sending = turn.writer->Write(rows);
    };
    const auto report = [&](const absl::Status& bad) { console_.ReportBadRow(bad); };
    turn.reading = input::Read({&file, 1}, options, {begin, send, report}, turn.progress);
    if (turn.writer != nullptr) turn.sending.Update(turn.writer->Flush());
    if (turn.reading.ok() && turn.sending.ok()) turn.sending = Cover(*turn.writer, kMark);
    if (!turn.is_put_off) bytes_ += file.size - std::min(bytes_shown, file.size);
    return turn;
  }

  // An error if the file's rows are not to be read now.
  absl::Status Begin(const input::File& file, const std::string& fingerprint, Turn& turn) {
    const std::optional<std::string> name = producers_->NameFor(file, fingerprint);
    turn.is_put_off = !name;
    if (turn.is_put_off) return absl::CancelledError();
    HEADCOUNT_TRY(turn.sending = Open(*name, fingerprint, turn.writer));
    if (turn.writer->input() == fingerprint) {
      turn.was_counted = turn.writer->applied().Gaps(kMark).empty();
      return turn.was_counted ? absl::CancelledError() : absl::OkStatus();
    }
    return Error(absl::StatusCode::kFailedPrecondition,
                 "{} or the flags have changed since {} rows of it were counted under this id. "
                 "To count the rest, move it out of the folder and ingest it alone with "
                 "--skip-rows; to count all of it, first run: headcount producers {} --close {}",
                 file.name, RowsOf(*turn.writer), context_.arguments.counters[0],
                 ShellWord(turn.writer->id()));
  }

  // Gives the writer of the other input if the file has changed since some of it was counted.
  absl::Status Open(const std::string& name, const std::string& fingerprint,
                    std::unique_ptr<client::Writer>& writer) const {
    const client::WriterOptions options{
        .id = name, .input = fingerprint, .any_input = true, .beside = whole_.get()};
    HEADCOUNT_ASSIGN(writer, OpenProducer(context_, options));
    if (writer->input() == fingerprint || RowsOf(*writer) > 0) return absl::OkStatus();
    return Renew(context_, fingerprint, writer);
  }

  void ReportFailure(const absl::Status& failure, bool has_begun, uint64_t rows_passed) {
    has_bad_row_ |= has_begun && absl::IsInvalidArgument(failure);
    if (++files_failed_ > kReportedFiles + 1) return;
    console_.ClearProgress();
    if (files_failed_ > kReportedFiles) return Say("further files that fail are only counted");
    Say(rows_passed == 0
            ? Message(failure)
            : fmt::format("{} (rows counted before it: {})", Message(failure), rows_passed));
  }

  absl::Status Explain(const absl::Status& status) const {
    std::vector<std::string> resumed = With(context_.arguments.words, "--id", whole_->id());
    if (status.ok()) {
      Say(fmt::format("{} of {} files failed, and any others were counted", files_failed_, files_));
    } else {
      Say(absl::IsCancelled(status) ? "interrupted" : Message(status));
    }
    const bool can_skip = status.ok() && has_bad_row_ && !options_.skip_bad_rows;
    if (can_skip) resumed = With(resumed, "--skip-bad-rows");
    Advise(can_skip ? "to skip the bad rows and go on without counting a row twice, run"
                    : "to go on without counting a row twice, run",
           resumed);
    return {status.ok() ? absl::StatusCode::kInvalidArgument : status.code(), ""};
  }

  // Every row is counted, and the server would forget them by itself.
  void Forget() const {
    std::ignore = whole_->Close();
    std::ignore = ForEach(found_.files, [&](const input::File& file) {
      return context_.prompt.CloseProducer(context_.arguments.counters[0],
                                           producers_->OwnName(file));
    });
  }

  const Context& context_;
  const input::Options& options_;
  const input::Found& found_;
  uint64_t bytes_total_ = 0;
  std::unique_ptr<client::Writer> whole_;
  std::optional<FileProducers> producers_;
  Console console_;
  std::atomic<uint64_t> rows_ = 0;
  std::atomic<uint64_t> bytes_ = 0;

  std::mutex mutex_;
  std::vector<input::File> put_off_;
  Report tally_;
  uint64_t files_ = 0;
  uint64_t files_already_counted_ = 0;
  uint64_t files_failed_ = 0;
  bool has_bad_row_ = false;
};

}  // namespace

absl::Status IngestFolder(const Context& context, const input::Options& options,
                          const input::Found& found) {
  if (options.skip_rows > 0) return Invalid("--skip-rows is for files; name the one to go on with");
  if (found.files.empty()) {
    return Error(absl::StatusCode::kNotFound, "the folder {} has no file to read",
                 Quoted(*found.folder));
  }
  // A mistake in the flags is told once, and not for each file.
  input::Progress none;
  HEADCOUNT_TRY(input::Read({}, options, {}, none));
  return FolderRun(context, options, found).Go();
}

}  // namespace headcount::command
