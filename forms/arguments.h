// A command line, or the parameters of a URL, as typed. Empty means not given.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "input/options.h"
#include "proto/transport.h"

namespace headcount::forms {

// How many counters a command takes, if it unites them, and if it has one for each side.
inline constexpr int kMostUnited = 64;
inline constexpr int kMostSides = 2;

struct SelectionArguments {
  std::vector<std::string> where;
  std::vector<std::string> match;
  std::vector<std::string> between;
  std::string from;
  std::string to;
  std::string last;
  std::string snap;
};

struct KafkaArguments {
  std::string group;
  std::string config_file;
  std::string bad_rows_file;
  std::string metrics_address;
  bool until_end = false;
  bool accepts_gap = false;
  bool is_new_topic = false;

  bool operator==(const KafkaArguments&) const = default;
};

struct Arguments {
  std::vector<std::string> words;  // All of it, for the command that resumes an ingest.
  std::string command;
  bool is_http = false;

  std::string server;
  std::string output = "table";
  std::string token_file;
  bool tls = false;
  TlsFiles tls_files;
  bool insecure = false;
  std::optional<double> retry_seconds;

  std::vector<std::string> counters;
  std::string path;  // A file or a directory.

  // create and alter
  std::string key_type = "string";
  std::string window;
  std::optional<uint32_t> value_decimals;
  std::optional<uint32_t> precision;
  std::string retain;
  std::optional<uint64_t> memory_limit;
  std::optional<uint64_t> disk_limit;
  std::vector<std::string> rollups;
  std::string rollup_zone;
  std::vector<std::string> added_dimensions;

  bool yes = false;  // Also drop.

  // ingest and producers
  std::vector<std::string> closed;
  std::vector<std::string> files;
  input::Options input;
  KafkaArguments kafka;
  std::string id;

  // queries and changes to cells
  SelectionArguments selection;
  SelectionArguments a;
  SelectionArguments b;
  std::vector<std::string> by;
  std::string zone;
  std::string every;
  std::string rolling;
  bool cumulative = false;
  bool steps_both = false;
  std::optional<uint32_t> periods;
  uint32_t top = 0;
  std::string measure = "distinct";
  uint64_t at_least = 0;
  uint64_t limit = 0;
  bool watch = false;
  std::vector<double> quantiles;
  std::string into;
  bool replace = false;
  bool allow_shrink = false;
  bool means_null_label = false;
  std::vector<std::string> labels;
  std::string at;

  // generate and bench
  uint64_t events = 0;
  std::string keys = "sequential";
  std::string groups;
  uint64_t seed = 0;
  bool truth = false;
  size_t connections = 0;
};

// Gives an exit status if there is nothing more to do, as after --help or a wrong flag.
std::optional<int> ParseArguments(int argc, char** argv, Arguments& to);

// A parameter is the command's flag of that name. None can name a file, and none gives `counters`.
absl::StatusOr<Arguments> ParseParameters(
    const std::string& command, std::span<const std::pair<std::string, std::string>> parameters);

}  // namespace headcount::forms
