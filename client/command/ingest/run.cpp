#include "client/command/ingest/run.h"

#include <unistd.h>

#include <csignal>

#include "absl/strings/str_replace.h"
#include "common/status.h"
#include "common/text.h"
#include "forms/requests.h"

namespace headcount::command {

std::atomic<bool> is_interrupted = false;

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

std::vector<std::string> With(std::vector<std::string> words, const std::string& flag,
                              const std::string& value) {
  for (auto word = words.begin(); word != words.end();) {
    const bool is_pair = *word == flag && word + 1 != words.end();
    word = is_pair || word->starts_with(flag + "=") ? words.erase(word, word + (is_pair ? 2 : 1))
                                                    : word + 1;
  }
  if (!value.empty()) words.insert(std::ranges::find(words, "--"), {flag, value});
  return words;
}

std::vector<std::string> With(std::vector<std::string> words, const std::string& flag) {
  words.insert(std::ranges::find(words, "--"), flag);
  return words;
}

std::string ShellWord(const std::string& word) {
  const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("-_./:,=@", c) != nullptr;
  });
  return is_plain ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

void Advise(std::string_view purpose, const std::vector<std::string>& words) {
  Say(purpose);
  std::string line = " ";
  for (const std::string& word : words) line += " " + ShellWord(word);
  std::fputs((Printable(line) + "\n").c_str(), stderr);
}

absl::Status VerdictOn(const Report& report) {
  const uint64_t skipped = report.bad + report.expired + report.future;
  if (report.counted + skipped == 0 && report.already_counted > 0) {
    Say("every row had already been counted under this id; nothing has changed");
  }
  if (report.counted + report.already_counted == 0 && report.filtered > 0) {
    Say("no good row passed --only");
  }
  if (skipped == 0) return absl::OkStatus();
  return Error(absl::StatusCode::kOutOfRange,
               "{} skipped: {} bad, {} older than retention, {} over a day ahead",
               skipped == 1 ? "1 row was" : fmt::format("{} rows were", skipped), report.bad,
               report.expired, report.future);
}

Console::Console() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

void Console::ShowProgress(uint64_t rows, uint64_t bytes, uint64_t bytes_total) {
  if (!is_terminal_) return;
  const std::lock_guard lock(mutex_);
  const SteadyClock::time_point now = SteadyClock::now();
  if (now - shown_ < std::chrono::milliseconds(200)) return;
  shown_ = now;
  const double rate = rows / std::chrono::duration<double>(now - start_).count();
  fmt::print(stderr, "\r\x1b[K{}{} rows, {} a second",
             bytes_total > 0 ? fmt::format("{}%  ", 100 * bytes / bytes_total) : "",
             Grouped(std::to_string(rows)), Grouped(fmt::format("{:.0f}", rate)));
}

void Console::ClearProgress() {
  const std::lock_guard lock(mutex_);
  if (shown_ != start_) std::fputs("\r\x1b[K", stderr);
}

void Console::ReportBadRow(const absl::Status& bad) {
  const uint64_t number = ++bad_rows_;
  if (number > kReportedBadRows + 1) return;
  ClearProgress();
  Say(number <= kReportedBadRows ? "skipped " + Message(bad) : "further bad rows are only counted");
}

absl::Status Ingest(const Context& context) {
  const Arguments& arguments = context.arguments;
  input::Options options = arguments.input;
  HEADCOUNT_ASSIGN(const v1::Counter counter, context.prompt.Describe(arguments.counters[0]));
  HEADCOUNT_TRY(FitToCounter(counter.schema(), options));
  options.stop = &is_interrupted;

  const auto is_topic = [](const std::string& path) { return path.starts_with(kKafkaScheme); };
  if (std::ranges::any_of(arguments.files, is_topic)) {
    options.has_own_times = counter.schema().window_seconds() != 0;
    return IngestTopic(context, options);
  }
  if (arguments.kafka != KafkaArguments()) {
    return Invalid(
        "--group, --kafka-config, --until-end, --bad-rows, --accept-gap, --new-topic and "
        "--metrics-listen are for kafka://BROKERS/TOPIC");
  }
  HEADCOUNT_ASSIGN(const input::Found found, input::Find(arguments.files));
  return found.folder ? IngestFolder(context, options, found)
                      : IngestFiles(context, options, found.files);
}

}  // namespace headcount::command
