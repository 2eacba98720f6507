// Asks a person at a terminal before a command removes data.
#include <unistd.h>

#include <iostream>

#include "absl/strings/ascii.h"
#include "client/command/commands.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

bool MayAsk(const Context& context) {
  return !context.arguments.yes && isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
}

absl::Status Ask(const std::string& question) {
  fmt::print(stderr, "{} [y/N] ", question);
  std::string answer;
  std::getline(std::cin, answer);
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  if (answer == "y" || answer == "yes") return absl::OkStatus();
  return absl::CancelledError("nothing has changed");
}

// What the counter holds in the windows that ended at least so long ago.
absl::StatusOr<v1::CountRow> OlderThan(const Context& context, const v1::Counter& counter,
                                       int64_t age) {
  const int64_t window = counter.schema().window_seconds();
  v1::CountRequest request;
  request.add_counters(counter.name());
  request.set_limit(1);
  // The server's current window bounds the error of this machine's clock.
  request.mutable_selection()->set_last_seconds(window);
  HEADCOUNT_ASSIGN(const v1::CountResponse current, context.prompt.Count(request));
  const int64_t end = current.info().end().seconds();
  const int64_t oldest = std::clamp(Clock::System().Now(), end - window, end - 1) - age;
  // The server knows where that time's window starts, even if it is wide.
  request.mutable_selection()->set_last_seconds((end - oldest + window - 1) / window * window);
  HEADCOUNT_ASSIGN(const v1::CountResponse kept, context.prompt.Count(request));
  request.clear_selection();
  *request.mutable_selection()->mutable_end() = kept.info().start();
  HEADCOUNT_ASSIGN(const v1::CountResponse older, context.prompt.Count(request));
  return older.rows(0);
}

bool IsEmpty(const v1::CountRow& row) { return row.events() == 0 && row.count().distinct() == 0; }

}  // namespace

absl::Status ConfirmRetention(const Context& context, const v1::Counter& counter, int64_t retain) {
  const int64_t window = counter.schema().window_seconds();
  // The server refuses a retention below one window.
  if (!MayAsk(context) || window == 0 || retain < window) return absl::OkStatus();
  HEADCOUNT_ASSIGN(const v1::CountRow removed, OlderThan(context, counter, retain));
  if (IsEmpty(removed)) return absl::OkStatus();
  return Ask(fmt::format("Keeping {} removes {} events of {} for good. Go on?",
                         FormatSeconds(retain), Grouped(std::to_string(removed.events())),
                         counter.name()));
}

absl::Status ConfirmRollups(const Context& context, const v1::Counter& counter,
                            const v1::AlterCounterRequest& request) {
  if (!MayAsk(context) || counter.schema().window_seconds() == 0) return absl::OkStatus();
  for (const v1::Rollup& rule : request.rollups()) {
    const auto does_as_much = [&](const v1::Rollup& old) {
      return old.window() == rule.window() && old.after_seconds() > 0 &&
             old.after_seconds() <= rule.after_seconds();
    };
    if (std::ranges::any_of(counter.rollups(), does_as_much)) continue;
    HEADCOUNT_ASSIGN(const v1::CountRow old, OlderThan(context, counter, rule.after_seconds()));
    if (IsEmpty(old)) continue;
    HEADCOUNT_TRY(
        Ask(fmt::format("Rolling up to {} after {} removes the finer times of up to {} events of "
                        "{} for good. Go on?",
                        Printable(rule.window()), FormatSeconds(rule.after_seconds()),
                        Grouped(std::to_string(old.events())), counter.name())));
  }
  return absl::OkStatus();
}

absl::Status ConfirmDrop(const Context& context, const v1::Counter& counter) {
  const uint64_t cells = counter.usage().sparse_cells() + counter.usage().dense_cells();
  if (!MayAsk(context) || cells == 0) return absl::OkStatus();
  return Ask(fmt::format("This removes {} and its {} cells for good. Go on?", counter.name(),
                         Grouped(std::to_string(cells))));
}

}  // namespace headcount::command
