// headcount ingest: files to a writer, with progress and a way to resume.
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/command/commands.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

constexpr uint64_t kReportedBadRows = 20;

std::atomic<bool> is_interrupted = false;

// The first signal stops the reading, and a second ends the process.
void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { is_interrupted = true; };
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, a hang-up stays ignored.
    if (signal != SIGHUP || std::signal(SIGHUP, SIG_IGN) != SIG_IGN)
      sigaction(signal, &action, nullptr);
  }
  // Ctrl-C also ends whatever reads the report, and the way to resume must still be told.
  std::signal(SIGPIPE, SIG_IGN);
}

// The command as it was typed, with one flag set to a value, or taken out if that is empty.
std::vector<std::string> With(std::vector<std::string> words, const std::string& flag,
                              const std::string& value) {
  for (auto word = words.begin(); word != words.end();) {
    const bool is_pair = *word == flag && word + 1 != words.end();
    word = is_pair || word->starts_with(flag + "=") ? words.erase(word, word + (is_pair ? 2 : 1))
                                                    : word + 1;
  }
  if (!value.empty()) words.insert(words.end(), {flag, value});
  return words;
}

void Advise(std::string_view purpose, const std::vector<std::string>& words) {
  Say(purpose);
  std::string line = " ";
  for (const std::string& word : words) {
    const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
      return std::isalnum(c) != 0 || std::strchr("-_./:,=@", c) != nullptr;
    });
    line += is_plain ? " " + word : " '" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
  }
  std::fputs((Printable(line) + "\n").c_str(), stderr);
}

class Run {
 public:
  Run(const Context& context, const v1::Counter& counter)
      : context_(context), options_(context.arguments.input) {
    const v1::Schema& schema = counter.schema();
    options_.key_type = static_cast<KeyType>(schema.key_type());
    for (const v1::Dimension& dimension : schema.dimensions()) {
      options_.dimensions.push_back({dimension.name(), static_cast<LabelType>(dimension.type())});
    }
    options_.added_dimensions = schema.added_dimensions();
    options_.value_decimals = static_cast<int>(schema.value_decimals());
    options_.stop = &is_interrupted;
  }

  absl::Status Go() {
    absl::Status read = input::Read(
        options_, [&](const input::Rows& rows) { return sending_ = Send(rows); },
        [&](const absl::Status& bad) { ReportBadRow(bad); }, progress_);
    if (writer_ == nullptr && !read.ok()) return read;
    if (writer_ != nullptr) sending_.Update(read.ok() ? writer_->Close() : writer_->Flush());
    ClearProgress();

    // Its rows are not those that were counted under the id, whatever the report says.
    if (absl::IsFailedPrecondition(sending_) && writer_ != nullptr &&
        writer_->report().counted == 0) {
      return sending_;
    }

    client::Report report = writer_ != nullptr ? writer_->report() : client::Report();
    report.absent_dimensions.merge(progress_.absent);
    const uint64_t skipped =
        progress_.rows_skipped + report.skipped_expired + report.skipped_future;
    Row record = {Field::Number("counted", report.counted),
                  Field::Number("already_counted", report.already_counted),
                  Field::Number("skipped_bad", progress_.rows_skipped),
                  Field::Number("skipped_expired", report.skipped_expired),
                  Field::Number("skipped_future", report.skipped_future)};
    if (!options_.only.empty())
      record.push_back(Field::Number("filtered", progress_.rows_filtered));
    if (!report.absent_dimensions.empty()) {
      record.push_back(
          Field::Text("absent_dimensions", absl::StrJoin(report.absent_dimensions, ",")));
    }
    context_.output.AddRecord(record);
    const absl::Status shown = context_.output.Flush();
    if (!read.ok() || !sending_.ok()) return Explain(read);
    HEADCOUNT_TRY(shown);
    if (report.counted + skipped == 0 && report.already_counted > 0) {
      Say("every row had already been counted under this id; nothing has changed");
    }
    if (writer_ == nullptr && progress_.rows_filtered > 0) Say("no good row passed --only");
    if (skipped == 0) return absl::OkStatus();
    return Error(absl::StatusCode::kOutOfRange,
                 "{} skipped: {} bad, {} older than retention, {} over a day ahead",
                 skipped == 1 ? "1 row was" : fmt::format("{} rows were", skipped),
                 progress_.rows_skipped, report.skipped_expired, report.skipped_future);
  }

 private:
  absl::Status Send(const input::Rows& rows) {
    const Arguments& arguments = context_.arguments;
    if (writer_ == nullptr) {
      HEADCOUNT_ASSIGN(writer_,
                       context_.patient.OpenWriter(
                           arguments.counters[0],
                           {.id = arguments.id,
                            .input = std::string(rows.fingerprint),
                            .stop = &is_interrupted,
                            // The fingerprint covers all of a file, but only the start of a pipe.
                            .checksums = !progress_.bytes_total}));
      CatchInterrupts();
    }
    ShowProgress();
    return writer_->Write({rows.keys, rows.labels, rows.times, rows.values});
  }

  void ReportBadRow(const absl::Status& bad) {
    ClearProgress();
    if (++bad_rows_ <= kReportedBadRows) Say("skipped " + Message(bad));
    if (bad_rows_ == kReportedBadRows + 1) Say("further bad rows are only counted");
  }

  // Says why the run stopped and how to go on, and gives an error with nothing left to say.
  absl::Status Explain(const absl::Status& read) const {
    const absl::Status& cause = sending_.ok() ? read : sending_;
    Say(absl::IsCancelled(cause) ? "interrupted" : Message(cause));
    if (absl::IsFailedPrecondition(sending_)) return {cause.code(), ""};
    const std::vector<std::string>& words = context_.arguments.words;
    std::vector<std::string> resumed = With(words, "--id", writer_->id());
    if (sending_.ok() && !absl::IsCancelled(read) && writer_->is_behind()) {
      if (absl::IsInvalidArgument(read) && !options_.skip_bad_rows)
        resumed.emplace_back("--skip-bad-rows");
      Advise("an earlier run with this id got further. To go on without counting a row twice, run",
             resumed);
    } else if (sending_.ok() && !absl::IsCancelled(read)) {
      Advise("the rows before it were counted. Once the input is corrected, go on with",
             With(With(words, "--id", ""), "--skip-rows", std::to_string(progress_.rows_passed)));
      if (options_.skip_bad_rows || !absl::IsInvalidArgument(read)) return {cause.code(), ""};
      resumed.emplace_back("--skip-bad-rows");
      Advise("or leave it as it is and skip its bad rows with", resumed);
    } else {
      Advise("to go on with the same input without counting a row twice, run", resumed);
    }
    return {cause.code(), ""};
  }

  void ShowProgress() {
    const SteadyClock::time_point now = SteadyClock::now();
    if (!is_terminal_ || now - shown_ < std::chrono::milliseconds(200)) return;
    shown_ = now;
    const double rate = progress_.rows_passed / std::chrono::duration<double>(now - start_).count();
    const uint64_t total = progress_.bytes_total.value_or(0);
    fmt::print(stderr, "\r\x1b[K{}{} rows, {} a second",
               total > 0 ? fmt::format("{}%  ", 100 * progress_.bytes_read / total) : "",
               Grouped(std::to_string(progress_.rows_passed)),
               Grouped(fmt::format("{:.0f}", rate)));
  }

  void ClearProgress() const {
    if (shown_ != start_) std::fputs("\r\x1b[K", stderr);
  }

  const Context& context_;
  input::Options options_;
  input::Progress progress_;
  std::unique_ptr<client::Writer> writer_;
  absl::Status sending_;
  uint64_t bad_rows_ = 0;
  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  const SteadyClock::time_point start_ = SteadyClock::now();
  SteadyClock::time_point shown_ = start_;
};

}  // namespace

absl::Status Ingest(const Context& context) {
  const input::Options& options = context.arguments.input;
  HEADCOUNT_ASSIGN(const v1::Counter counter,
                   context.prompt.Describe(context.arguments.counters[0]));
  if (!options.time_column.empty() && counter.schema().window_seconds() == 0) {
    return Invalid("--time: the counter was created without --window, so it keeps no times");
  }
  if (!options.value_column.empty() && !counter.schema().has_value_decimals()) {
    return Invalid("--value: the counter was created without --value-decimals");
  }
  return Run(context, counter).Go();
}

}  // namespace headcount::command
