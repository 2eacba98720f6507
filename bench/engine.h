// Int64 keys with int32 groups, waiting in an engine's staging buffers.
#pragma once

#include "bench/suite.h"
#include "client/workload/workload.h"

namespace headcount::suite {

class StagedEvents {
 public:
  StagedEvents(Engine& engine, size_t events);

  void Fill(const Workload& keys, const Workload& groups);
  // Events a second: of copying them to the device alone, and of adding them to a new table.
  double CopyRate();
  double AddRate(size_t runs);
  // What the last table counted over all groups.
  uint64_t distinct() const { return distinct_; }

 private:
  Batch BatchOf(size_t buffer) const;

  Engine& engine_;
  const size_t events_;
  size_t rows_;  // In each buffer.
  std::vector<std::unique_ptr<Staging>> buffers_;
  uint64_t distinct_ = 0;
};

}  // namespace headcount::suite
