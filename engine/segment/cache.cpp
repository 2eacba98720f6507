#include "engine/segment/cache.h"

namespace headcount {

Cache::Shelf::Shelf(Cache& cache, std::shared_ptr<Account> account, bool is_resident)
    : cache_(cache), account_(std::move(account)), is_resident_(is_resident) {
  const std::lock_guard lock(cache_.mutex_);
  place_ = cache_.shelves_.insert(cache_.shelves_.end(), this);
}

Cache::Shelf::~Shelf() {
  const std::lock_guard lock(cache_.mutex_);
  cache_.shelves_.erase(place_);
  for (const Slot& slot : slots_) cache_.Count(*this, -static_cast<int64_t>(slot.size));
}

Cache::Cache(Budget& budget) : budget_(budget) {
  budget_.evict = [this](uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    Evict(bytes, nullptr);
  };
}

void Cache::Count(Shelf& shelf, int64_t bytes) {
  if (shelf.is_resident_) {
    shelf.account_->resident += bytes;
    budget_.ChargeState(bytes);
  } else {
    shelf.account_->cached += bytes;
    budget_.ChargeCached(bytes);
  }
}

void Cache::Find(std::span<const Lookup> lookups) {
  const std::lock_guard lock(mutex_);
  ++tick_;
  for (const Lookup& lookup : lookups) {
    std::vector<Shelf::Slot>& slots = lookup.shelf->slots_;
    if (lookup.slot >= slots.size() || slots[lookup.slot].bytes == nullptr) continue;
    slots[lookup.slot].used = tick_;
    *lookup.found = slots[lookup.slot].bytes;
  }
}

Cache::Excess Cache::ExcessWith(const Account& account, uint64_t bytes) const {
  const auto over = [](uint64_t wanted, uint64_t limit) {
    return wanted - std::min(wanted, limit);
  };
  const uint64_t limit = account.limit;
  return {limit == 0 ? 0 : over(account.state() + account.cached + bytes, limit),
          over(budget_.state() + budget_.cached() + bytes, budget_.state_limit())};
}

bool Cache::HasRoom(const Account& account, uint64_t bytes) const {
  const Excess excess = ExcessWith(account, bytes);
  return excess.of_account == 0 && excess.of_all == 0;
}

void Cache::Offer(Shelf& shelf, uint32_t slot, DeviceBytes bytes, uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (slot >= shelf.slots_.size()) shelf.slots_.resize(slot + 1);
  if (shelf.slots_[slot].bytes != nullptr) return;
  if (!shelf.is_resident_) {
    EvictFor(*shelf.account_, size);
    if (!HasRoom(*shelf.account_, size)) return;
  }
  shelf.slots_[slot] = {std::move(bytes), size, ++tick_};
  Count(shelf, static_cast<int64_t>(size));
}

void Cache::MakeRoom(const Account& account, uint64_t bytes) {
  if (budget_.cached() == 0 || HasRoom(account, bytes)) return;
  const std::lock_guard lock(mutex_);
  EvictFor(account, bytes);
}

void Cache::EvictFor(const Account& account, uint64_t bytes) {
  Evict(ExcessWith(account, bytes).of_account, &account);
  Evict(ExcessWith(account, bytes).of_all, nullptr);
}

// Going through every slot takes a while, so it frees a little more than it was asked to.
void Cache::Evict(uint64_t bytes, const Account* only) {
  const uint64_t held = only != nullptr ? only->cached.load() : budget_.cached();
  if (bytes == 0 || held == 0) return;
  bytes += held / 32;
  std::vector<std::pair<Shelf::Slot*, Shelf*>> idle;
  for (Shelf* shelf : shelves_) {
    if (shelf->is_resident_ || (only != nullptr && shelf->account_.get() != only)) continue;
    for (Shelf::Slot& slot : shelf->slots_) {
      if (slot.bytes.use_count() == 1) idle.emplace_back(&slot, shelf);
    }
  }
  std::ranges::sort(idle, {}, [](const auto& entry) { return entry.first->used; });
  for (const auto& [slot, shelf] : idle) {
    if (bytes == 0) break;
    bytes -= std::min(bytes, slot->size);
    Count(*shelf, -static_cast<int64_t>(slot->size));
    *slot = {};
  }
}

}  // namespace headcount
