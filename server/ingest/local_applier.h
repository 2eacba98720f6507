// The Applier of a single server. Batches go into the counter's own hot table, and then to the log.
#pragma once

#include "server/ingest/applier.h"

namespace headcount::server {

class LocalApplier : public Applier {
 public:
  using Applier::Applier;

  void Rest(bool has_more) override;

 private:
  size_t ApplyGroup(Batches batches, Staging* staging, const Shortage& shortage) override;
  absl::StatusOr<bool> MakeRoom(const std::shared_ptr<Counter>& counter) override {
    return flusher_.MakeRoom(counter);
  }
};

}  // namespace headcount::server
