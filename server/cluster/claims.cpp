#include "server/cluster/claims.h"

#include "common/id.h"

namespace headcount::server {
namespace {

constexpr std::chrono::seconds kLife(5);
constexpr std::chrono::seconds kRenewalPause(2);

}  // namespace

uint64_t Claims::Holder(SegmentName name) const {
  const auto holder = holders_.find(name);
  if (holder == holders_.end()) return 0;
  return lapses_.at(holder->second) > clock_.Monotonic() ? holder->second : 0;
}

void Claims::Apply(const internal::Claim& claim) {
  const std::lock_guard lock(mutex_);
  const Clock::Duration now = clock_.Monotonic();
  if (now >= prune_from_) {
    absl::erase_if(holders_, [&](const auto& held) { return lapses_.at(held.second) <= now; });
    absl::erase_if(lapses_, [&](const auto& one) { return one.second <= now; });
    prune_from_ = now + kLife;
  }
  lapses_[claim.id()] = now + kLife;
  const auto is_taken = [&](const internal::SegmentName& name) {
    return Holder(NameOf(name)) != 0;
  };
  if (!claim.overrides() && std::ranges::any_of(claim.segments(), is_taken)) return;
  for (const internal::SegmentName& name : claim.segments()) holders_[NameOf(name)] = claim.id();
}

uint64_t Claims::HolderOf(SegmentName name) const {
  const std::lock_guard lock(mutex_);
  return Holder(name);
}

void Claims::RemoveClaimed(History& history) const {
  const std::lock_guard lock(mutex_);
  std::erase_if(history.segments,
                [&](const auto& segment) { return Holder(NameOf(*segment.item)) != 0; });
}

std::shared_ptr<const Claims::Held> Claims::Hold() {
  auto held = std::make_shared<Held>(NewId(), clock_.Monotonic());
  const std::lock_guard lock(mutex_);
  held_.push_back(held);
  return held;
}

std::vector<uint64_t> Claims::TakeDueForRenewal() {
  const std::lock_guard lock(mutex_);
  std::erase_if(held_, [](const auto& held) { return held.expired(); });
  std::vector<uint64_t> due;
  for (const std::weak_ptr<Held>& each : held_) {
    const std::shared_ptr<Held> held = each.lock();
    if (held == nullptr || clock_.Monotonic() - held->renewed < kRenewalPause) continue;
    held->renewed = clock_.Monotonic();
    due.push_back(held->id);
  }
  return due;
}

}  // namespace headcount::server
