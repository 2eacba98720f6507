// headcount: the command.
#include <unistd.h>

#include <map>
#include <thread>

#include "absl/strings/ascii.h"
#include "client/command/remote_api.h"
#include "common/authorities.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

constexpr std::chrono::seconds kWatchPause(2);

absl::Status CountOrWatch(const Context& context) {
  if (!context.arguments.watch) return Count(context);
  for (bool is_first = true;; is_first = false) {
    absl::Status status = Count(context);
    if (!status.ok() && (is_first || !absl::IsUnavailable(status))) return status;
    if (context.output.is_decorated()) std::fputs("\x1b[H\x1b[2J", stdout);
    HEADCOUNT_TRY(context.output.Flush());
    if (!status.ok()) Say(Message(status));
    std::this_thread::sleep_for(kWatchPause);
  }
}

absl::StatusOr<client::Options> OptionsOf(const Arguments& arguments) {
  client::Options options = client::Options::FromEnvironment();
  if (!arguments.server.empty()) options.address = arguments.server;
  if (!arguments.token_file.empty()) {
    HEADCOUNT_ASSIGN(options.token, ReadFile(arguments.token_file));
    absl::StripAsciiWhitespace(&options.token);
  }
  if (arguments.tls && !options.tls) options.tls.emplace();
  for (const auto file :
       {&TlsFiles::authority, &TlsFiles::certificate, &TlsFiles::key, &TlsFiles::server_name}) {
    if ((arguments.tls_files.*file).empty()) continue;
    (options.tls ? *options.tls : options.tls.emplace()).*file = arguments.tls_files.*file;
  }
  options.insecure = arguments.insecure;
  if (arguments.retry_seconds) {
    options.retry =
        std::chrono::milliseconds(static_cast<int64_t>(*arguments.retry_seconds * 1000));
  }
  options.on_retry = [seconds = options.retry.count() / 1000.0](const absl::Status& status) {
    // A busy server turns batches away again and again.
    static std::atomic<int64_t> quiet_until = 0;
    const int64_t now = Clock::System().Now();
    if (quiet_until.exchange(now + 10) > now) return;
    Say(fmt::format("{}; trying again for up to {:g} s", Message(status), seconds));
  };
  return options;
}

absl::Status Run(const Arguments& arguments) {
  const std::map<std::string, std::function<absl::Status(const Context&)>> commands = {
      {"create", Create},       {"alter", Alter},
      {"drop", Drop},           {"list", List},
      {"describe", Describe},   {"compact", Compact},
      {"merge", Merge},         {"import", Import},
      {"delete", Delete},       {"status", Status},
      {"backup", Backup},       {"count", CountOrWatch},
      {"overlap", Overlap},     {"distribution", Distribution},
      {"export", Export},       {"ingest", Ingest},
      {"generate", Generate},   {"bench", Bench},
      {"producers", Producers}, {"cohorts", Cohorts}};
  HEADCOUNT_ASSIGN(const client::Options options, OptionsOf(arguments));
  HEADCOUNT_ASSIGN(const client::Client patient, client::Client::Connect(options));
  const client::Client prompt = arguments.retry_seconds ? patient : patient.WithRetry({});
  Output output(arguments.output, WriteOut, isatty(STDOUT_FILENO) != 0);
  RemoteApi api(prompt, patient);
  absl::Status status =
      commands.at(arguments.command)({{arguments, output, api, Say}, prompt, patient});
  status.Update(output.Flush());
  return status;
}

}  // namespace

absl::Status WriteOut(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "cannot write the output: {}", std::strerror(errno));
}

void Say(std::string_view message) {
  std::fputs(("headcount: " + Printable(message) + "\n").c_str(), stderr);
}

}  // namespace headcount::command

int main(int argc, char** argv) {
  headcount::forms::Arguments arguments;
  if (const auto exit_status = ParseArguments(argc, argv, arguments)) return *exit_status;
  headcount::TuneAllocator();
  headcount::TrustTheSystemsAuthorities();
  headcount::DivertGrpcLog([](std::string_view /*also in the status of the call*/) {});
  const absl::Status status = headcount::command::Run(arguments);
  if (!status.message().empty()) headcount::command::Say(headcount::Message(status));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
