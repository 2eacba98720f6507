// What a server keeps its counters in: memory, a data directory, or a cluster.
#pragma once

#include "server/cluster/cluster.h"
#include "server/server.h"

namespace headcount::server {

class Store {
 public:
  // A `directory` takes the place of the options' own.
  static absl::StatusOr<Store> Open(const Options& options, Engine& engine,
                                    std::unique_ptr<Directory> directory = {});

  Catalog& catalog() const { return cluster_ != nullptr ? cluster_->catalog() : *local_; }

 private:
  std::unique_ptr<Cluster> cluster_;
  std::unique_ptr<Catalog> local_;
};

// The status, with its subject before its message.
absl::Status About(std::string_view subject, const absl::Status& status);

}  // namespace headcount::server
