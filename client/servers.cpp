#include "client/servers.h"

#include <grpcpp/channel.h>
#include <netdb.h>

#include <map>
#include <set>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/id.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::client {
namespace {

using namespace std::chrono_literals;

// A stalled server still accepts a connection, and never finishes setting it up.
constexpr auto kConnectPatience = 2s;
constexpr auto kNewChannelPatience = 750ms;

// A name with one address of each family, such as localhost, is one server.
size_t ServersBehind(std::string_view address) {
  if (address.starts_with("unix:")) return 1;
  address = absl::StripPrefix(address.substr(address.rfind('/') + 1), "dns:");
  const std::string host(address.substr(0, address.rfind(':')));
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (host.starts_with('[') || getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) return 1;
  std::map<int, std::set<std::string_view>> families;
  size_t most = 1;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    families[one->ai_family].emplace(Column::Bytes(one->ai_addr), one->ai_addrlen);
    most = std::max(most, families[one->ai_family].size());
  }
  freeaddrinfo(found);
  return most;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Servers>> Servers::Of(const Options& options) {
  auto servers = std::make_shared<Servers>();
  for (const std::string_view item : absl::StrSplit(options.address, ',')) {
    const std::string address(absl::StripAsciiWhitespace(item));
    if (address.empty()) {
      return Invalid("the list of servers {} has an empty item", Quoted(options.address));
    }
    if (!options.token.empty() && !options.tls && !options.insecure && !IsLoopback(address)) {
      return Invalid("the token would travel to {} in plaintext: use TLS, or allow it as insecure",
                     address);
    }
    if (!std::ranges::contains(servers->addresses_, address))
      servers->addresses_.push_back(address);
  }
  for (const std::string& address : servers->addresses_) servers->count_ += ServersBehind(address);
  servers->tls_ = options.tls;
  for (const std::string& address : servers->addresses_) {
    HEADCOUNT_ASSIGN(servers->channels_.emplace_back(),
                     Dial(address, options.tls ? &*options.tls : nullptr, servers->count_ > 1));
  }
  servers->current = NewId() >> 32;
  return servers;
}

std::shared_ptr<grpc::Channel> Servers::NewChannel(size_t& place) const {
  for (size_t tries = 1;; ++tries, ++place) {
    auto made = Dial(address(place), tls_ ? &*tls_ : nullptr, count_ > 1).value_or(channel(place));
    // Only a thread that waits on a channel moves its connecting along.
    const auto deadline = std::chrono::system_clock::now() + kNewChannelPatience;
    grpc_connectivity_state state = made->GetState(true);
    while (state != GRPC_CHANNEL_READY && state != GRPC_CHANNEL_TRANSIENT_FAILURE &&
           made->WaitForStateChange(state, deadline)) {
      state = made->GetState(true);
    }
    if (state == GRPC_CHANNEL_READY || tries == addresses_.size()) return made;
  }
}

size_t Servers::FirstReady(size_t from) const {
  if (channels_.size() == 1) return from;
  for (const auto deadline = std::chrono::system_clock::now() + kConnectPatience;;) {
    std::optional<size_t> failed;
    bool is_any_connecting = false;
    for (size_t place = from; place < from + channels_.size(); ++place) {
      // Only a thread that waits on a channel moves its connecting along.
      const grpc_connectivity_state state = channel(place)->GetState(true);
      if (state == GRPC_CHANNEL_READY ||
          channel(place)->WaitForConnected(std::chrono::system_clock::now() + 2ms)) {
        return place;
      }
      is_any_connecting |= state != GRPC_CHANNEL_TRANSIENT_FAILURE;
      if (state == GRPC_CHANNEL_TRANSIENT_FAILURE && !failed) failed = place;
    }
    // A call to one that has failed says why at once.
    if (!is_any_connecting || std::chrono::system_clock::now() > deadline) {
      return failed.value_or(from);
    }
  }
}

}  // namespace headcount::client
