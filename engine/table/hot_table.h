// The cells of a table that take changes, and the rules by which changes and queries share them.
//
// A change holds the write queue's mutex throughout. A query holds it only while it copies the
// cells it wants, and then reads their sketches in place. The next change waits a moment for such
// readers; if they take longer, it marks every sketch as shared and from then on copies a sketch
// before writing to it. Once the table is frozen, queries read all of it in place.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "engine/primitives/dictionary.h"
#include "engine/primitives/resources.h"
#include "engine/table/arena.h"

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

// Keeps a hot table's sketches and labels as they were when it was taken.
using Lease = std::shared_ptr<void>;

class HotTable : public FrozenTable {
 public:
  HotTable(Schema schema, Device& device, Resources& resources, std::shared_ptr<Account> account);
  ~HotTable() override;

  const Schema schema;
  CellIndex index;
  Arena arena;
  std::shared_ptr<Dictionary> dictionary = std::make_shared<Dictionary>();

  Scratch NewScratch() const { return {device_, resources_.budget}; }
  size_t bytes() const { return index.bytes() + arena.bytes() + dictionary->bytes(); }

  Lease Lend();
  // Call before writing to sketches. True if those marked as shared must be left as they are.
  bool AwaitReaders(Scratch& scratch);
  // Frees what can be freed, waiting a while for slow readers. False if that was nothing.
  bool Reclaim(Scratch& scratch);

  // Throws Refusal unless the table may grow by `bytes` for `fresh` cells. Gives what it may take
  // beyond that.
  size_t Admit(size_t bytes, uint64_t fresh) const;
  // Call after every change.
  void Charge();
  void Freeze();
  // It has been flushed. Only queries still hold it, so it no longer counts as state.
  void Retire() const;

 private:
  Device& device_;
  Resources& resources_;
  const std::shared_ptr<Account> account_;
  std::shared_ptr<Readers> readers_ = std::make_shared<Readers>();
  std::vector<std::shared_ptr<Readers>> slow_readers_;
  bool is_frozen_ = false;
  mutable int64_t charged_bytes_ = 0;
  mutable int64_t charged_state_ = 0;
};

// The cells that pass, void ones among them.
Picked Select(Scratch& scratch, const HotTable& hot, const Predicate& predicate);

// Makes the cells that pass void. If it throws Refusal, it has changed nothing.
void Void(HotTable& hot, const Predicate& predicate);
// Gives back the room of void cells, and of the labels that only they had.
void Repack(HotTable& hot);

}  // namespace headcount::HEADCOUNT_BACKEND
