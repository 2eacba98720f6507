// A folder, each of whose files is the producer ID/NAME, so that a rerun counts only new files.
//
// The producer ID itself has no rows. Its input is the folder's name, which keeps the id from being
// used for a parent or a part in which the same files would have other names.
//
// A file's producer gets the mark once all of it is counted, which spares parsing it again.
#include "client/command/ingest/file_producers.h"
#include "common/id.h"
#include "common/parallel.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

// Small files wait for the server, and those in a bucket for the network.
constexpr size_t kLeastFilesAtOnce = 16;

constexpr size_t kReportedFiles = 20;

uint64_t RowsOf(const client::Writer& writer) {
  uint64_t rows = 0;
  for (const auto [first, end] : writer.applied().Within({0, kMark.first})) rows += end - first;
  return rows;
}

class FolderRun {
 public:
  FolderRun(const Context& context, const input::Options& options, const input::Found& found)
      : context_(context), options_(options), found_(found) {
    for (const input::File& file : found.files) bytes_total_ += file.size;
  }

  absl::Status Go() {
    HEADCOUNT_ASSIGN(whole_, Open({.id = context_.arguments.id,
                                   .input = FileProducers::Shortened("folder " + *found_.folder)}));
    HEADCOUNT_TRY(producers_.emplace(whole_->id(), found_, options_)
                      .List(context_.patient, context_.arguments.counters[0]));
    CatchInterrupts();
    const absl::Status status = ForEachFile([&](const input::File& file) { return Take(file); });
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
  absl::Status ForEachFile(absl::FunctionRef<absl::Status(const input::File&)> take) const {
    return ForEachInParallel(found_.files.size(), std::max(options_.Threads(), kLeastFilesAtOnce),
                             [&](size_t i) { return take(found_.files[i]); });
  }

  absl::StatusOr<std::unique_ptr<client::Writer>> Open(client::WriterOptions options) const {
    options.stop = &is_interrupted;
    options.checksums = false;
    options.beside = whole_.get();
    return context_.patient.OpenWriter(context_.arguments.counters[0], options);
  }

  // Gives the writer of the other input if the file has changed since some of it was counted.
  absl::StatusOr<std::unique_ptr<client::Writer>> OpenFor(const input::File& file,
                                                          const std::string& fingerprint) {
    const client::WriterOptions options{.id = producers_->NameFor(file, fingerprint),
                                        .input = fingerprint,
                                        .any_input = true,
                                        .is_temporary = whole_->id().starts_with(kUnnamedPrefix)};
    HEADCOUNT_ASSIGN(auto writer, Open(options));
    if (writer->input() == fingerprint || !writer->applied().Within({0, kMark.first}).empty())
      return writer;
    HEADCOUNT_TRY(writer->Forget());
    return Open(options);
  }

  // A fault of the file is reported, and the others go on. Any other ends the run.
  absl::Status Take(const input::File& file) {
    HEADCOUNT_TRY(options_.CheckStop());
    input::Options options = options_;
    options.threads = (options_.Threads() * file.size + bytes_total_ - 1) / bytes_total_;
    std::unique_ptr<client::Writer> writer;
    input::Progress progress;
    absl::Status sending;
    uint64_t bytes_shown = 0;

    const auto open = [&](const std::string& fingerprint) -> absl::Status {
      auto opened = OpenFor(file, fingerprint);
      HEADCOUNT_TRY(sending = opened.status());
      writer = *std::move(opened);
      if (writer->input() == fingerprint) {
        return writer->applied().Gaps(kMark).empty() ? absl::AlreadyExistsError("") : sending;
      }
      return Error(absl::StatusCode::kFailedPrecondition,
                   "{} or the flags have changed since {} rows of it were counted under this id. "
                   "To count the rest, move it out of the folder and ingest it alone with "
                   "--skip-rows; to count all of it, first run: headcount producers {} --close {}",
                   file.name, RowsOf(*writer), context_.arguments.counters[0],
                   Quoted(writer->id()));
    };
    const auto send = [&](const input::Rows& rows) {
      bytes_ += progress.bytes_read - std::exchange(bytes_shown, progress.bytes_read);
      console_.ShowProgress(rows_ += rows.keys.rows, bytes_, bytes_total_);
      return sending = writer->Write(rows);
    };
    const auto report = [&](const absl::Status& bad) { console_.ReportBadRow(bad); };
    const absl::Status read = input::Read({&file, 1}, options, {open, send, report}, progress);
    if (writer != nullptr) sending.Update(writer->Flush());
    if (read.ok() && sending.ok()) sending = writer->WriteAt({}, {}, kMark);
    if (read.ok() && sending.ok()) sending = writer->Flush();
    bytes_ += file.size - std::min(bytes_shown, file.size);

    const std::lock_guard lock(mutex_);
    ++files_;
    tally_.Add(progress);
    if (writer != nullptr) tally_.Add(writer->report());
    HEADCOUNT_TRY(sending);
    if (absl::IsAlreadyExists(read)) {
      ++files_already_counted_;
      tally_.already_counted += RowsOf(*writer);
    } else if (!read.ok() && !absl::IsCancelled(read)) {
      ReportFailure(read, writer != nullptr, progress.rows_passed);
      return absl::OkStatus();
    }
    return absl::IsCancelled(read) ? read : absl::OkStatus();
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
    if (can_skip) resumed.emplace_back("--skip-bad-rows");
    Advise(can_skip ? "to skip the bad rows and go on without counting a row twice, run"
                    : "to go on without counting a row twice, run",
           resumed);
    return {status.ok() ? absl::StatusCode::kInvalidArgument : status.code(), ""};
  }

  // Every row is counted, and the server would forget them by itself.
  void Forget() const {
    std::ignore = whole_->Close();
    std::ignore = ForEachFile([&](const input::File& file) {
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
