// A whole server. It serves from Start until it is destroyed.
#pragma once

#include "engine/engine.h"
#include "server/storage/files.h"

namespace headcount::server {

// The flags of headcountd, which describes them. Empty means not given.
struct Options {
  std::string listen = "127.0.0.1:7411";
  std::string metrics_listen = "127.0.0.1:9411";
  std::string http_listen = "off";
  std::string data_dir = "./headcount-data";
  bool in_memory = false;
  std::string catalog;
  std::string storage;
  std::optional<uint64_t> cache_limit;
  EngineOptions engine{.audit_cells = 8};

  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string tokens;
  bool insecure = false;
  std::string publish;

  // Asked while a start waits for a cluster's catalog or object store.
  std::function<bool()> gives_up = [] { return false; };
};

// Adds the counters of these stopped stores to the options' data directory or cluster.
absl::Status AdoptStores(const Options& options, const std::vector<std::string>& paths,
                         bool allow_missing);

class Server {
 public:
  // A `directory` takes the place of the options' own.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options,
                                                       std::unique_ptr<Directory> directory = {});
  virtual ~Server() = default;

  // The one that was chosen, if the options asked for port 0.
  virtual int port() const = 0;
};

}  // namespace headcount::server
