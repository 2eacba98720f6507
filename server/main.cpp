// headcountd: the flags, and the signals that stop it.
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/authorities.h"
#include "common/flags.h"
#include "common/status.h"
#include "proto/transport.h"
#include "server/cluster/commit_store.h"
#include "server/monitoring/logging.h"
#include "server/rpc/connections.h"
#include "server/server.h"

namespace headcount::server {
namespace {

constexpr char kExamples[] =
    R"(Every flag is also an environment variable: --memory-limit is HEADCOUNTD_MEMORY_LIMIT.

Examples:
  headcountd                              on loopback, with its data in ./headcount-data
  headcountd --in-memory --backend cpu    for a test
  headcountd --listen 0.0.0.0:7411 --tls-cert tls.crt --tls-key tls.key --tokens tokens
  headcountd --catalog postgresql://headcount@db/headcount --storage s3://bucket/counts
  headcountd --adopt old-0 old-1 old-2 --data-dir data    makes one store of a 0.1.0 replica set)";

void AddFlags(CLI::App& app, Options& to) {
  app.add_option("--listen", to.listen, "HOST:PORT for gRPC")->capture_default_str();
  app.add_option("--metrics-listen", to.metrics_listen, "HOST:PORT for metrics and probes, or off")
      ->capture_default_str();
  app.add_option("--http-listen", to.http_listen,
                 "HOST:PORT for the HTTP API and Prometheus's remote read, or off")
      ->capture_default_str();
  app.add_option("--data-dir", to.data_dir, "Where the store is kept; in a cluster, a cache")
      ->capture_default_str();
  app.add_option("--catalog", to.catalog, "Join the cluster that is in this PostgreSQL database")
      ->option_text("URL");
  app.add_option("--storage", to.storage, "Where the cluster keeps segments")
      ->option_text("s3://BUCKET/PREFIX|DIR");
  app.add_option("--cache-limit", to.cache_limit, "Of that cache. Default: half of the free room")
      ->transform(CLI::AsSizeValue(true))
      ->option_text("SIZE");
  app.add_flag("--in-memory", to.in_memory, "Keep nothing on disk")
      ->excludes("--data-dir", "--catalog", "--storage");
  app.add_option("--backend", to.engine.backend, "auto takes the GPU if there is one")
      ->transform(CLI::CheckedTransformer(std::map<std::string, Backend>{
          {"auto", Backend::kAuto}, {"cuda", Backend::kCuda}, {"cpu", Backend::kCpu}}))
      ->option_text("auto|cuda|cpu");
  app.add_option("--memory-limit", to.engine.memory_limit,
                 "Such as 4GiB. Default: 80% of the GPU's free memory, or half of the host's")
      ->transform(CLI::AsSizeValue(true))
      ->option_text("SIZE");

  app.add_option("--tls-cert", to.tls_cert, "PEM file with the server's certificate chain");
  app.add_option("--tls-key", to.tls_key, "PEM file with its key");
  app.add_option("--tls-client-ca", to.tls_client_ca, "Require client certificates from this CA");
  app.add_option("--tokens", to.tokens, "File with lines of: read|write|admin TOKEN");
  app.add_flag("--insecure", to.insecure, "Listen beyond loopback without TLS and credentials");

  app.add_option("--publish", to.publish, "JSON file of queries to export as gauges");
  app.add_option("--audit-cells", to.engine.audit_cells, "Cells whose real error is measured")
      ->check(CLI::Range(0, 64))
      ->capture_default_str();
}

// Gives each flag that was not typed the value of its variable. CLI11's own way drops a bad one.
void ReadEnvironment(CLI::App& app) {
  // In memory wins over a directory that the environment names, as the image's does.
  CLI::Option* in_memory = app.get_option("--in-memory");
  std::vector<CLI::Option*> flags = app.get_options([&](const CLI::Option* flag) {
    return flag != app.get_help_ptr() && flag != app.get_version_ptr();
  });
  std::ranges::stable_partition(flags, [&](const CLI::Option* flag) { return flag == in_memory; });
  for (CLI::Option* flag : flags) {
    const std::string name = "HEADCOUNTD_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                                 flag->get_lnames()[0], {{"-", "_"}}));
    const char* value = std::getenv(name.c_str());
    const auto is_set = [&](const CLI::Option* other) {
      return other->count() > 0 && (other != in_memory || other->as<bool>());
    };
    if (value == nullptr || flag->count() > 0 ||
        std::ranges::any_of(flag->get_excludes(), is_set)) {
      continue;
    }
    if (*value == '\0') throw CLI::ValidationError(name, "the value is empty");
    try {
      flag->add_result(value)->run_callback();
    } catch (const CLI::ParseError& error) {
      throw CLI::ValidationError(name, error.what());
    }
  }
}

// Either may have come from the environment, which CLI11's own `needs` does not see.
void CheckCluster(const CLI::App& app, Options& options) {
  if (options.catalog.empty() != options.storage.empty()) {
    throw CLI::ValidationError("a cluster needs both --catalog and --storage");
  }
  if (options.cache_limit && options.catalog.empty()) {
    throw CLI::ValidationError("--cache-limit", "only a cluster's servers keep a cache on disk");
  }
  if (!options.catalog.empty() && app.count("--data-dir") == 0) options.data_dir.clear();
}

int Main(int argc, char** argv) {
  Options options;
  std::string log_format = "text";
  std::string log_level = "info";

  CLI::App app("The Headcount server: distinct counts on a live stream.", "headcountd");
  AddFlags(app, options);
  std::vector<std::string> adopted;
  bool allow_missing = false;
  app.add_option("--adopt", adopted,
                 "Add these stopped stores to --data-dir or a cluster, and exit")
      ->option_text("DIR...")
      ->excludes("--in-memory");
  app.add_flag("--allow-missing", allow_missing, "Give up the replicas that --adopt does not name")
      ->needs("--adopt");
  app.add_option("--log-format", log_format)->check(CLI::IsMember({"text", "json"}));
  app.add_option("--log-level", log_level)
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
  MakeFlagsStrict(app);
  app.set_version_flag("--version", "headcountd " HEADCOUNT_VERSION);
  app.footer(kExamples);
  try {
    RefuseEmptyAssignments(std::span(argv, argc));
    app.parse(argc, argv);
    if (HasPassword(options.catalog)) {
      throw CLI::ValidationError("--catalog",
                                 "every user of this machine can read a command line; give the "
                                 "password in PGPASSFILE, PGPASSWORD or HEADCOUNTD_CATALOG");
    }
    ReadEnvironment(app);
    CheckCluster(app, options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  SetUpLogging(log_format, log_level);
  TuneAllocator();
  RaiseDescriptorLimit();
  TrustTheSystemsAuthorities();
  std::signal(SIGPIPE, SIG_IGN);
  if (!adopted.empty()) {
    const absl::Status status = AdoptStores(options, adopted, allow_missing);
    if (!status.ok()) spdlog::error("{}", Message(status));
    return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then a failing disk like any other.
  options.gives_up = [&stops, now = timespec{}] { return sigtimedwait(&stops, nullptr, &now) > 0; };

  absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
  if (!server.ok()) {
    spdlog::error("{}", Message(server.status()));
    return EXIT_FAILURE;
  }
  int signal = 0;
  sigwait(&stops, &signal);
  spdlog::info("stopping");
  server->reset();
  spdlog::info("stopped");
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace headcount::server

int main(int argc, char** argv) { return headcount::server::Main(argc, argv); }
