// What the three kinds of `headcount ingest` share: signals, progress, the report and advice.
#pragma once

#include <mutex>

#include "client/command/commands.h"
#include "common/clock.h"
#include "forms/report.h"
#include "input/folder.h"
#include "input/reader.h"

namespace headcount::command {

inline constexpr std::string_view kKafkaScheme = "kafka://";
inline constexpr uint64_t kReportedBadRows = 20;

absl::Status IngestFiles(const Context& context, const input::Options& options,
                         std::span<const input::File> files);
absl::Status IngestFolder(const Context& context, const input::Options& options,
                          const input::Found& found);
absl::Status IngestTopic(const Context& context, const input::Options& options);

extern std::atomic<bool> is_interrupted;
// The first signal then sets that flag, and a second ends the process.
void CatchInterrupts();

// The command as it was typed, with one flag set to a value, or taken out if that is empty.
std::vector<std::string> With(std::vector<std::string> words, const std::string& flag,
                              const std::string& value);
// The same with a flag that takes no value.
std::vector<std::string> With(std::vector<std::string> words, const std::string& flag);
// Quoted if a shell needs that.
std::string ShellWord(const std::string& word);
void Advise(std::string_view purpose, const std::vector<std::string>& words);

// Of a run that has ended well: an error if it skipped rows.
absl::Status VerdictOn(const Report& report);

// Standard error, for any threads.
class Console {
 public:
  Console();

  // Only on a terminal. A total of 0 is unknown.
  void ShowProgress(uint64_t rows, uint64_t bytes, uint64_t bytes_total);
  void ClearProgress();
  void ReportBadRow(const absl::Status& bad);

 private:
  const bool is_terminal_;
  const SteadyClock::time_point start_ = SteadyClock::now();
  std::atomic<uint64_t> bad_rows_ = 0;
  std::mutex mutex_;
  SteadyClock::time_point shown_ = start_;
};

}  // namespace headcount::command
