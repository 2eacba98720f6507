// Files or a pipe, as the rows of one producer.
#include "client/command/ingest/run.h"
#include "common/status.h"

namespace headcount::command {
namespace {

class FilesRun {
 public:
  FilesRun(const Context& context, input::Options options, std::span<const input::File> files)
      : context_(context), options_(std::move(options)), files_(files) {}

  absl::Status Go() {
    absl::Status read = Read();
    if (writer_ == nullptr && absl::IsFailedPrecondition(sending_) &&
        progress_.bytes_total > input::kStripeBytes) {
      options_.hashes_in_stripes = false;
      read = Read();
    }
    if (writer_ == nullptr && !read.ok()) return read;
    if (writer_ != nullptr) sending_.Update(read.ok() ? writer_->Close() : writer_->Flush());
    console_.ClearProgress();

    Report tally;
    tally.Add(progress_);
    if (writer_ != nullptr) tally.Add(writer_->report());
    // Its rows are not those that were counted under the id, whatever the report says.
    if (absl::IsFailedPrecondition(sending_) && tally.counted == 0) return sending_;

    context_.output.AddRecord(tally.Record(!options_.only.empty()));
    const absl::Status shown = context_.output.Flush();
    if (!read.ok() || !sending_.ok()) return Explain(read);
    HEADCOUNT_TRY(shown);
    return VerdictOn(tally);
  }

 private:
  absl::Status Read() {
    const auto keep = [&](const std::string& fingerprint) {
      fingerprint_ = fingerprint;
      return absl::OkStatus();
    };
    return input::Read(files_, options_,
                       {.on_fingerprint = keep,
                        .on_rows = [&](const input::Rows& rows) { return sending_ = Send(rows); },
                        .on_bad_row = [&](const absl::Status& bad) { console_.ReportBadRow(bad); }},
                       progress_);
  }

  absl::Status Send(const input::Rows& rows) {
    const Arguments& arguments = context_.arguments;
    if (writer_ == nullptr) {
      HEADCOUNT_ASSIGN(writer_,
                       context_.patient.OpenWriter(
                           arguments.counters[0],
                           {.id = arguments.id,
                            .input = fingerprint_,
                            .stop = &is_interrupted,
                            // The fingerprint covers all of a file, but only the start of a pipe.
                            .checksums = !progress_.bytes_total}));
      CatchInterrupts();
    }
    console_.ShowProgress(progress_.rows_passed, progress_.bytes_read,
                          progress_.bytes_total.value_or(0));
    return writer_->Write(rows);
  }

  // Says why the run stopped and how to go on, and gives an error with nothing left to say.
  absl::Status Explain(const absl::Status& read) const {
    const absl::Status& cause = sending_.ok() ? read : sending_;
    Say(absl::IsCancelled(cause) ? "interrupted" : Message(cause));
    if (absl::IsFailedPrecondition(sending_)) return {cause.code(), ""};
    const std::vector<std::string>& words = context_.arguments.words;
    std::vector<std::string> resumed = With(words, "--id", writer_->id());
    if (sending_.ok() && !absl::IsCancelled(read) && writer_->is_behind()) {
      if (absl::IsInvalidArgument(read) && !options_.skip_bad_rows) {
        resumed = With(resumed, "--skip-bad-rows");
      }
      Advise("an earlier run with this id got further. To go on without counting a row twice, run",
             resumed);
    } else if (sending_.ok() && !absl::IsCancelled(read)) {
      Advise("the rows before it were counted. Once the input is corrected, go on with",
             With(With(words, "--id", ""), "--skip-rows", std::to_string(progress_.rows_passed)));
      if (options_.skip_bad_rows || !absl::IsInvalidArgument(read)) return {cause.code(), ""};
      Advise("or leave it as it is and skip its bad rows with", With(resumed, "--skip-bad-rows"));
    } else {
      Advise("to go on with the same input without counting a row twice, run", resumed);
    }
    return {cause.code(), ""};
  }

  const Context& context_;
  input::Options options_;
  const std::span<const input::File> files_;
  std::string fingerprint_;
  input::Progress progress_;
  std::unique_ptr<client::Writer> writer_;
  absl::Status sending_;
  Console console_;
};

}  // namespace

absl::Status IngestFiles(const Context& context, const input::Options& options,
                         std::span<const input::File> files) {
  return FilesRun(context, options, files).Go();
}

}  // namespace headcount::command
