// The servers that a client may use: a list of addresses, each perhaps a name for several.
#pragma once

#include <atomic>

#include "client/client.h"

namespace headcount::client {

class Servers {
 public:
  static absl::StatusOr<std::shared_ptr<Servers>> Of(const Options& options);

  // With all that the names stood for at the start.
  size_t count() const { return count_; }

  size_t addresses() const { return addresses_.size(); }
  // A place counts round the list of addresses.
  const std::string& address(size_t place) const { return addresses_[place % addresses_.size()]; }
  const std::shared_ptr<grpc::Channel>& channel(size_t place) const {
    return channels_[place % channels_.size()];
  }
  // Another connection, to the first place from this one that soon takes it, or else to the last.
  std::shared_ptr<grpc::Channel> NewChannel(size_t& place) const;

  // The first place from this one that is connected. It waits a little for one to be.
  size_t FirstReady(size_t from) const;
  // Where calls go until one fails there, so that they find that server's cache warm.
  std::atomic<size_t> current = 0;
  void Leave(size_t place) {
    if (current % addresses() == place % addresses()) current = place + 1;
  }

 private:
  std::vector<std::string> addresses_;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::optional<TlsFiles> tls_;
  size_t count_ = 0;
};

}  // namespace headcount::client
