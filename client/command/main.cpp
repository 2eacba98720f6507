// headcount: the command.
#include <map>

#include "absl/strings/ascii.h"
#include "client/command/commands.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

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
  const std::map<std::string, absl::Status (*)(const Context&)> commands = {
      {"create", Create},       {"alter", Alter},
      {"drop", Drop},           {"list", List},
      {"describe", Describe},   {"compact", Compact},
      {"merge", Merge},         {"import", Import},
      {"delete", Delete},       {"status", Status},
      {"backup", Backup},       {"count", Count},
      {"overlap", Overlap},     {"distribution", Distribution},
      {"export", Export},       {"ingest", Ingest},
      {"generate", Generate},   {"bench", Bench},
      {"producers", Producers}, {"cohorts", Cohorts}};
  HEADCOUNT_ASSIGN(const client::Options options, OptionsOf(arguments));
  HEADCOUNT_ASSIGN(const client::Client patient, client::Client::Connect(options));
  Output output(arguments.output);
  absl::Status status = commands.at(arguments.command)(
      {arguments, output, arguments.retry_seconds ? patient : patient.WithRetry({}), patient});
  status.Update(output.Flush());
  return status;
}

}  // namespace

void Say(std::string_view message) {
  std::fputs(("headcount: " + Printable(message) + "\n").c_str(), stderr);
}

}  // namespace headcount::command

int main(int argc, char** argv) {
  headcount::command::Arguments arguments;
  if (const auto exit_status = ParseArguments(argc, argv, arguments)) return *exit_status;
  headcount::TuneAllocator();
  headcount::DivertGrpcLog([](std::string_view /*also in the status of the call*/) {});
  const absl::Status status = headcount::command::Run(arguments);
  if (!status.message().empty()) headcount::command::Say(headcount::Message(status));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
