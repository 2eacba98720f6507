// The parts of blocks that are in the back end's memory. They take whatever room the tables leave,
// and those used longest ago make way.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/budget.h"

namespace headcount {

// Memory of the back end. Whoever holds it keeps it from being evicted.
using DeviceBytes = std::shared_ptr<const char>;

struct CacheUsage {
  uint64_t bytes = 0;
  // Parts of blocks that queries and compactions found here, and had to read.
  uint64_t hits = 0;
  uint64_t misses = 0;
};

class Cache {
 public:
  // The places of one segment's parts. Those of a resident segment count as state, and stay.
  class Shelf {
   public:
    Shelf(Cache& cache, std::shared_ptr<Account> account, bool is_resident);
    Shelf(const Shelf&) = delete;
    Shelf& operator=(const Shelf&) = delete;
    ~Shelf();

   private:
    friend class Cache;
    struct Slot {
      DeviceBytes bytes;
      uint64_t size = 0;
      uint64_t used = 0;
    };

    Cache& cache_;
    const std::shared_ptr<Account> account_;
    const bool is_resident_;
    std::list<Shelf*>::iterator place_;
    std::vector<Slot> slots_;
  };

  struct Lookup {
    Shelf* shelf;
    uint32_t slot;
    DeviceBytes* found;  // Left as it is on a miss.
  };

  explicit Cache(Budget& budget);

  CacheUsage usage() const { return {budget_.cached(), hits_, misses_}; }

  void Find(std::span<const Lookup> lookups);
  // Of the parts that a scan goes on to use.
  void CountLooks(uint64_t hits, uint64_t misses) {
    hits_ += hits;
    misses_ += misses;
  }
  // Whether so much more would fit without evicting anything.
  bool HasRoom(const Account& account, uint64_t bytes) const;
  // Keeps the part if room can be made. The work that fills it must have ended.
  void Offer(Shelf& shelf, uint32_t slot, DeviceBytes bytes, uint64_t size);
  // Evicts until the account's state could grow by this much.
  void MakeRoom(const Account& account, uint64_t bytes);

 private:
  struct Excess {
    uint64_t of_account;
    uint64_t of_all;
  };
  Excess ExcessWith(const Account& account, uint64_t bytes) const;

  // These need the mutex.
  void EvictFor(const Account& account, uint64_t bytes);
  void Evict(uint64_t bytes, const Account* only);
  void Count(Shelf& shelf, int64_t bytes);

  Budget& budget_;
  std::mutex mutex_;
  std::list<Shelf*> shelves_;
  uint64_t tick_ = 0;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;
};

}  // namespace headcount
