// The state of one table, and the rules by which changes and queries share it.
//
// A change holds the mutex throughout. A query holds it only while it copies the cells it wants,
// and then reads their sketches in place. The next change waits a moment for such readers; if they
// take longer, it marks every sketch as shared and from then on copies a sketch before writing to
// it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "common/fair_mutex.h"
#include "engine/table/arena.h"
#include "engine/table/dictionary.h"

namespace headcount::HEADCOUNT_BACKEND {

class Readers {
 public:
  void Change(int by) {
    const std::lock_guard lock(mutex_);
    count_ += by;
    if (count_ == 0) gone_.notify_all();
  }
  bool GoneWithin(std::chrono::nanoseconds patience) {
    std::unique_lock lock(mutex_);
    return gone_.wait_for(lock, patience, [&] { return count_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable gone_;
  int count_ = 0;
};

// Keeps a table's sketches as they were when it was taken.
using Lease = std::shared_ptr<void>;

// All but usage() need the mutex.
class TableState {
 public:
  TableState(Schema schema, Device& device, Budget& budget, FairMutex& mutex);
  ~TableState();

  const Schema schema;
  FairMutex& mutex;
  CellIndex index;
  Arena arena;
  std::vector<std::shared_ptr<Dictionary>> dictionaries;  // One per dimension.
  uint64_t dense_cells = 0;
  uint64_t memory_limit = 0;

  Scratch NewScratch() const { return {device_, budget_}; }

  // Of each dictionary, and the way back to that.
  std::vector<size_t> LabelCounts() const;
  void TakeBackLabels(std::span<const size_t> counts);

  Lease Lend();
  // Call before writing to sketches. True if those marked as shared must be left as they are.
  bool AwaitReaders(Scratch& scratch);
  // Frees what can be freed, waiting a while for slow readers. False if that was nothing.
  bool Reclaim(Scratch& scratch);

  // Throws Refusal unless the table may grow by `bytes` for `fresh` cells, beside the labels that
  // are not yet accounted for. Gives what it may take beyond that.
  size_t Admit(size_t bytes, uint64_t fresh) const;
  // Call after every change.
  void Account();
  TableUsage usage() const;

 private:
  size_t LabelBytes() const;

  Device& device_;
  Budget& budget_;
  std::shared_ptr<Readers> readers_ = std::make_shared<Readers>();
  std::vector<std::shared_ptr<Readers>> slow_readers_;

  int64_t charged_state_ = 0;
  int64_t charged_labels_ = 0;
  mutable std::mutex usage_mutex_;
  TableUsage usage_;
};

// The cells that pass a selection, or with `invert` those that do not, in ascending order if
// inverted.
Picked Select(Scratch& scratch, const TableState& state, const Selection& selection, bool invert);

// Gives the number of cells removed.
uint64_t Erase(TableState& state, const Selection& selection);

}  // namespace headcount::HEADCOUNT_BACKEND
