// headcount-bench: runs the tables of docs/performance.md, and checks every answer.
#include <CLI/CLI.hpp>

#include "bench/bare.h"
#include "bench/suite.h"
#include "common/status.h"
#include "proto/transport.h"

int main(int argc, char** argv) {
  using namespace headcount::suite;
  const std::vector<std::pair<std::string, void (*)(const Settings&)>> sections = {
      {"ingest", RunIngest}, {"queries", RunQueries},   {"operations", RunOperations},
      {"web", RunWeb},       {"sweep", RunSweep},       {"beyond-memory", RunBeyondMemory},
      {"reach", RunReach},   {"removals", RunRemovals}, {"cluster", RunCluster},
      {"engine", RunEngine}, {"kernels", RunKernels},   {"peers", RunPeers}};
  Settings settings;
  std::vector<std::string> wanted;
  int log_events = 29;
  std::string bare_address;
  CLI::App app("Starts its own servers, with their data under TMPDIR.", "headcount-bench");
  app.add_option("SECTION", wanted, "Default: all")->check(CLI::IsMember(sections));
  app.add_option("--backend", settings.backend)->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  app.add_option(
         "--log-events", log_events,
         "The largest workloads have 2^N events; beyond-memory and reach have four times that")
      ->check(CLI::Range(22, 29))
      ->capture_default_str();
  app.add_option("--only", settings.only, "Only rows whose names contain this");
  app.add_option("--catalog", settings.catalog, "For the section cluster; see bench/cluster.py");
  app.add_option("--storage", settings.storage)->needs("--catalog");
  app.add_option("--far-storage", settings.far_storage, "The same store, with slower requests");
  app.add_option("--bare-server", bare_address)->group("");
  CLI11_PARSE(app, argc, argv);

  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // A run that is cut short still shows its rows.
  headcount::TuneAllocator();
  if (!bare_address.empty()) ServeBare(bare_address);
  settings.events = size_t{1} << log_events;
  for (const auto& [name, run] : sections) {
    if (!wanted.empty() && !std::ranges::contains(wanted, name)) continue;
    fmt::print("\n== {}\n", name);
    run(settings);
  }
}
