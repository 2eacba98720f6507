// Reads and inflates the bodies of requests, within a bound on the memory that they all take.
#pragma once

#include <atomic>
#include <semaphore>

#include "common/host.h"
#include "server/http/listener.h"

namespace headcount::server {

class Bodies {
 public:
  // Its bytes count against the bound until it is destroyed.
  class Body {
   public:
    explicit Body(Bodies& bodies) : bodies_(bodies) {}
    Body(const Body&) = delete;
    Body& operator=(const Body&) = delete;
    ~Body() { bodies_.held_ -= charged_; }

    // Gzip, zstd and bzip2 are known by their content, and Snappy by the request's header.
    absl::Status Read(HttpRequest& request);

    std::string text;

   private:
    absl::Status Charge(size_t bytes);
    absl::Status Inflate();
    absl::Status UndoSnappy();

    Bodies& bodies_;
    size_t charged_ = 0;
  };

  explicit Bodies(uint64_t memory_limit);

  // Parsing takes several times a body's size, so each core parses one at a time.
  std::counting_semaphore<> cores{HostCores()};

 private:
  const size_t most_held_;
  std::atomic<size_t> held_ = 0;
};

}  // namespace headcount::server
