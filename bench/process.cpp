#include "bench/process.h"

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "common/id.h"

namespace headcount::suite {
namespace {

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

int FreePort() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = Loopback(0);
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe, generic, length) != 0 || getsockname(probe, generic, &length) != 0) {
    Must(absl::UnavailableError("no port is free"));
  }
  close(probe);
  return ntohs(address.sin_port);
}

int ConnectTo(const std::string& address) {
  const sockaddr_in to = Loopback(std::stoi(address.substr(address.find(':') + 1)));
  for (int attempt = 0; attempt < 30'000; ++attempt) {
    const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0) {
      return connection;
    }
    close(connection);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return Must<int>(absl::UnavailableError("a server did not start"));
}

std::string Sibling(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

PeerTimes RunPeerScript(const char* script, const std::string& arguments) {
  PeerTimes figures;
  FILE* peers = popen(fmt::format("python3 '{}' {}", Sibling(script), arguments).c_str(), "r");
  char peer[32];
  char row[64];
  double figure = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
  while (peers != nullptr && std::fscanf(peers, "%31s %lf %63[^\n]", peer, &figure, row) == 3) {
    figures[row][peer] = figure;
  }
  Expect(peers != nullptr && pclose(peers) == 0, "the peers' script");
  return figures;
}

Process::Process(const std::vector<std::string>& words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  id_ = fork();
  if (id_ < 0) Must(absl::UnavailableError("cannot start " + words[0]));
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  execvp(arguments[0], arguments.data());
  _exit(EXIT_FAILURE);
}

Process::~Process() {
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

uint64_t Process::TakePeakMemory() const {
  std::ifstream status(fmt::format("/proc/{}/status", id_));
  uint64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  std::ofstream(fmt::format("/proc/{}/clear_refs", id_)) << "5";
  return kilobytes << 10;
}

TemporaryDirectory::TemporaryDirectory()
    : path(std::filesystem::temp_directory_path() / ("headcount-bench-" + IdText(NewId()))) {}

Daemon::Daemon(const Settings& settings, bool is_durable, const std::vector<std::string>& flags)
    : words_{Sibling("headcountd"),
             "--listen=" + address_,
             "--metrics-listen=" + metrics_address_,
             "--log-level=error",
             "--backend=" + settings.backend,
             is_durable ? "--data-dir=" + directory_.path.string() : "--in-memory"} {
  words_.insert(words_.end(), flags.begin(), flags.end());
  Restart();
}

double Daemon::Metric(std::string_view name) const {
  FILE* connection = fdopen(ConnectTo(metrics_address_), "r+");
  std::fputs("GET /metrics HTTP/1.0\r\n\r\n", connection);
  std::fflush(connection);
  double sum = 0;
  for (char line[512]; std::fgets(line, sizeof line, connection) != nullptr;) {
    if (std::string_view(line).starts_with(name)) sum += std::stod(std::strrchr(line, ' '));
  }
  std::fclose(connection);
  return sum;
}

void Daemon::Restart() {
  process_.emplace(words_);
  close(ConnectTo(address_));
  client_ = Must(client::Client::Connect({.address = address_}));
  Must(client_->Status());
}

}  // namespace headcount::suite
