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

}  // namespace

absl::Status ConfirmRetention(const Context& context, const v1::Counter& counter, int64_t retain) {
  const int64_t window = counter.schema().window_seconds();
  // The server refuses a retention below one window.
  if (!MayAsk(context) || window == 0 || retain < window) return absl::OkStatus();
  v1::CountRequest request;
  request.add_counters(counter.name());
  // The server's current window bounds the error of this machine's clock.
  request.mutable_selection()->set_last_seconds(window);
  HEADCOUNT_ASSIGN(const v1::CountResponse current, context.prompt.Count(request));
  const int64_t now = std::clamp(Clock::System().Now(), current.info().start().seconds(),
                                 current.info().end().seconds() - 1);
  const int64_t oldest = now - retain;
  request.clear_selection();
  request.mutable_selection()->mutable_end()->set_seconds(oldest -
                                                          (oldest % window + window) % window);
  HEADCOUNT_ASSIGN(const v1::CountResponse removed, context.prompt.Count(request));
  const v1::CountRow& row = removed.rows(0);
  if (row.events() == 0 && row.count().distinct() == 0) return absl::OkStatus();
  return Ask(fmt::format("Keeping {} removes {} events of {} for good. Go on?",
                         FormatSeconds(retain), Grouped(std::to_string(row.events())),
                         counter.name()));
}

absl::Status ConfirmDrop(const Context& context, const v1::Counter& counter) {
  const uint64_t cells = counter.usage().sparse_cells() + counter.usage().dense_cells();
  if (!MayAsk(context) || cells == 0) return absl::OkStatus();
  return Ask(fmt::format("This removes {} and its {} cells for good. Go on?", counter.name(),
                         Grouped(std::to_string(cells))));
}

}  // namespace headcount::command
