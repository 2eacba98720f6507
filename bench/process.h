// Servers that the benchmark starts on loopback, and stops.
#pragma once

#include <filesystem>
#include <map>

#include "bench/suite.h"
#include "client/client.h"
#include "common/status.h"

namespace headcount::suite {

int FreePort();
inline std::string FreeAddress() { return fmt::format("127.0.0.1:{}", FreePort()); }

// Beside this program.
std::string Sibling(const char* name);

// For each row's name, the seconds of each peer that the script has found installed.
using PeerTimes = std::map<std::string, std::map<std::string, double>>;
PeerTimes RunPeerScript(const char* script, const std::string& arguments);

class Process {
 public:
  explicit Process(const std::vector<std::string>& words);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // The most resident memory since the last call, in bytes.
  uint64_t TakePeakMemory() const;

 private:
  pid_t id_;
};

class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(path); }

  const std::filesystem::path path;
};

// A headcountd with default settings but for these.
class Daemon {
 public:
  Daemon(const Settings& settings, bool is_durable, const std::vector<std::string>& flags = {});

  const std::string& address() const { return address_; }
  const client::Client& client() const { return *client_; }
  const Process& process() const { return *process_; }
  const std::filesystem::path& path() const { return directory_.path; }
  // The sum of a metric's series.
  double Metric(std::string_view name) const;
  // Kills it, and waits until it answers again.
  void Restart();

 private:
  const std::string address_ = FreeAddress();
  const std::string metrics_address_ = FreeAddress();
  const TemporaryDirectory directory_;
  std::vector<std::string> words_;
  std::optional<Process> process_;
  std::optional<client::Client> client_;
};

// Waits until something listens there.
int ConnectTo(const std::string& address);

}  // namespace headcount::suite
