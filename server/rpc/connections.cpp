#include "server/rpc/connections.h"

#include <grpc/impl/channel_arg_names.h>
#include <sys/resource.h>

#include <filesystem>

#include "common/status.h"
#include "proto/transport.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

// From this memory limit on, a connection may use gRPC's widest windows.
constexpr uint64_t kAmpleMemory = uint64_t{8} << 30;

int MostConnections() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const uint64_t descriptors = std::min<uint64_t>(limit.rlim_cur, 1 << 20);
  return static_cast<int>(descriptors - std::min(kKeptDescriptors, descriptors / 2));
}

}  // namespace

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<std::pair<const char*, int>> ServerArguments(uint64_t memory_limit) {
  const auto ahead = static_cast<int>(std::clamp<uint64_t>(memory_limit / 1024, 64 << 10, 8 << 20));
  std::vector<std::pair<const char*, int>> arguments = {
      // With it, a second server would share the port and split the counts.
      {GRPC_ARG_ALLOW_REUSEPORT, 0},
      {GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, MostConnections()},
      {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000},
      {GRPC_ARG_MAX_CONNECTION_IDLE_MS, 600'000},
      // A cluster's clients ping up to twice a second, to notice a server that has stalled.
      {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
      {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 250},
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, ahead},
      {GRPC_ARG_HTTP2_BDP_PROBE, memory_limit >= kAmpleMemory ? 1 : 0}};
  for (const auto& shared : TransportArguments()) {
    const auto is_same = [&](const auto& own) {
      return std::string_view(own.first) == shared.first;
    };
    if (std::ranges::none_of(arguments, is_same)) arguments.push_back(shared);
  }
  return arguments;
}

absl::Status HasRoomForConnections() {
  std::error_code error;
  const std::filesystem::directory_iterator descriptors("/proc/self/fd", error);
  if (std::distance(descriptors, {}) < MostConnections()) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable,
               "the server takes at most {} connections; raise its limit on open files",
               MostConnections());
}

}  // namespace headcount::server
