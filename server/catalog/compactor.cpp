#include "server/catalog/compactor.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/cluster/cluster.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

// Segments to merge at once. Under load there are more, so that each cell is rewritten less often.
constexpr size_t kIdleInputs = 4;
constexpr size_t kBusyInputs = 12;
constexpr size_t kBehindInputs = 48;
constexpr auto kBusyFor = 5s;
// Deletes that come this close together share their rewrites.
constexpr auto kPurgePause = 10s;
constexpr auto kRetryPause = 60s;

// Leaves the rewrites that this server has got.
std::shared_ptr<const Claims::Held> Claim(Cluster& cluster, std::vector<Rewrite>& rewrites,
                                          bool overrides) {
  std::vector<internal::Claim> lists(rewrites.size());
  for (size_t i = 0; i < rewrites.size(); ++i) {
    AddNames(rewrites[i].inputs, *lists[i].mutable_segments());
    lists[i].set_overrides(overrides);
  }
  auto held = cluster.Claim(std::move(lists));
  if (overrides) return held;
  std::erase_if(rewrites, [&](const Rewrite& rewrite) {
    const SegmentName first = NameOf(*rewrite.inputs.segments.front().item);
    return held == nullptr || cluster.claims().HolderOf(first) != held->id;
  });
  return held;
}

}  // namespace

CompactionRules Compactor::RulesFor(const Counter& counter, size_t least_inputs) const {
  CompactionRules rules{counter.partition_seconds(), least_inputs};
  // In memory, a segment must leave room for its own rewrite.
  if (!catalog_.is_durable()) rules.most_bytes = catalog_.engine().budget().limit() / 5;
  return rules;
}

std::shared_ptr<const History> Compactor::Unclaimed(std::shared_ptr<const History> history) const {
  if (catalog_.cluster() == nullptr) return history;
  const auto unclaimed = std::make_shared<History>(*history);
  catalog_.cluster()->claims().RemoveClaimed(*unclaimed);
  return unclaimed;
}

std::vector<History> Compactor::PlanRollUps(const Counter& counter) const {
  if (counter.table->windows()->runs().empty()) return {};
  return headcount::PlanRollUps(*Unclaimed(counter.table->history()), RulesFor(counter, 0));
}

std::vector<History> Compactor::Plan(const Counter& counter, size_t least_inputs,
                                     bool purges) const {
  const std::shared_ptr<const History> history = counter.table->history();
  if (history->segments.size() < least_inputs && (!purges || history->tombstones.empty()))
    return {};
  CompactionRules rules = RulesFor(counter, least_inputs);
  rules.must_rewrite = [&](const auto& segment) {
    return purges && segment.epoch < history->epoch;
  };
  return PlanCompactions(*Unclaimed(history), rules);
}

absl::Status Compactor::Run(std::vector<Rewrite> rewrites, const Interrupted& interrupted,
                            bool overrides) {
  if (rewrites.empty()) return absl::OkStatus();
  Cluster* cluster = catalog_.cluster();
  const auto claim = cluster != nullptr ? Claim(*cluster, rewrites, overrides) : nullptr;
  const auto done = [&](const Rewrite& rewrite, const absl::StatusOr<Segments>& outputs) {
    if (outputs.ok()) {
      ++tally_->compactions;
      if (cluster == nullptr) catalog_.NoteRemovals();
      return;
    }
    if (absl::IsCancelled(outputs.status()) || absl::IsAborted(outputs.status())) return;
    const bool soon_passes = absl::IsResourceExhausted(outputs.status()) ||
                             (cluster != nullptr && absl::IsUnavailable(outputs.status()));
    ++tally_->failures;
    spdlog::warn("cannot compact {}: {}", rewrite.counter->name, Message(outputs.status()));
    const std::lock_guard lock(failed_mutex_);
    failed_[rewrite.inputs.segments.back().item->place.checksum] =
        catalog_.clock().Monotonic() + (soon_passes ? 2s : kRetryPause);
  };
  return RunRewrites(catalog_, std::move(rewrites), interrupted, done);
}

std::vector<History> Compactor::WithoutFailed(std::vector<History> plans) {
  if (plans.empty()) return plans;
  const std::lock_guard lock(failed_mutex_);
  const Clock::Duration now = catalog_.clock().Monotonic();
  absl::erase_if(failed_, [&](const auto& entry) { return entry.second <= now; });
  std::erase_if(plans, [&](const History& inputs) {
    return failed_.contains(inputs.segments.back().item->place.checksum);
  });
  return plans;
}

void Compactor::Tick(const Interrupted& interrupted) {
  const Clock::Duration now = catalog_.clock().Monotonic();
  const bool purges = now >= purge_due_;
  if (purges) purge_due_ = now + kPurgePause;

  // The mutex is let go of between large compactions, so the plans are made anew for each.
  const std::vector<std::shared_ptr<Counter>> counters = catalog_.counters();
  for (size_t next = 0; next < counters.size();) {
    if (!catalog_.Writable().ok() || (interrupted && !interrupted().ok())) return;
    const std::lock_guard lock(mutex_);
    std::vector<Rewrite> rewrites;
    for (uint64_t bytes = 0; next < counters.size() && bytes < uint64_t{16} << 20; ++next) {
      const Counter& counter = *counters[next];
      const uint64_t limit = counter.disk_limit;
      const bool is_busy = counter.writes > 0 && now - counter.last_written.load() < kBusyFor;
      std::vector<History> plans = WithoutFailed(PlanRollUps(counter));
      // One at a time, so that a long backlog holds up no flush.
      plans.resize(std::min<size_t>(plans.size(), 1));
      if (plans.empty() || purges) {
        std::vector<History> others =
            WithoutFailed(limit > 0 && counter.table->usage().disk_bytes >= limit
                              ? PlanFullCompaction(*Unclaimed(counter.table->history()),
                                                   counter.partition_seconds())
                              : Plan(counter, is_busy ? kBusyInputs : kIdleInputs, purges));
        if (!others.empty()) plans = std::move(others);
      }
      for (History& inputs : plans) {
        for (const auto& segment : inputs.segments) bytes += segment.item->place.bytes;
        rewrites.push_back({counters[next], std::move(inputs)});
      }
    }
    Run(std::move(rewrites), interrupted).IgnoreError();
  }
  if (purges) EmptySharedFiles(false, interrupted).IgnoreError();
}

absl::Status Compactor::Compact(const std::shared_ptr<Counter>& counter, Goal goal,
                                const Interrupted& interrupted) {
  const auto run = [&](auto plan) -> absl::StatusOr<bool> {
    if (plan().empty()) return false;
    const std::lock_guard lock(mutex_);
    std::vector<Rewrite> rewrites;
    for (History& inputs : plan()) rewrites.push_back({counter, std::move(inputs)});
    HEADCOUNT_TRY(Run(std::move(rewrites), interrupted, goal == Goal::kFull));
    return true;
  };
  if (goal == Goal::kPurge) return run([&] { return Plan(*counter, SIZE_MAX, true); }).status();
  if (goal == Goal::kCatchUp) {
    return run([&] { return WithoutFailed(Plan(*counter, kBehindInputs, false)); }).status();
  }
  const Table& table = *counter->table;
  const auto roll_ups = [&] {
    return headcount::PlanRollUps(*table.history(), RulesFor(*counter, 0));
  };
  const auto merges = [&] {
    return PlanFullCompaction(*table.history(), counter->partition_seconds());
  };
  return Redoing([&] {
    HEADCOUNT_TRY(catalog_.Find(counter->incarnation).status());
    // These come first, or wide windows that start within a day would join all days into one task.
    for (bool has_run = true; has_run;) {
      HEADCOUNT_ASSIGN(has_run, run(roll_ups));
    }
    return run(merges).status();
  });
}

absl::Status Compactor::EmptySharedFiles(bool is_urgent, const Interrupted& interrupted) {
  if (!catalog_.is_durable()) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<std::shared_ptr<Counter>, std::shared_ptr<const History>>> histories;
  absl::flat_hash_map<const SegmentFile*, uint64_t> live;
  for (const auto& counter : catalog_.counters()) {
    for (const auto& [segment, epoch] :
         histories.emplace_back(counter, counter->table->history()).second->segments) {
      live[segment->place.file.get()] += segment->place.bytes;
    }
  }
  std::vector<Rewrite> rewrites;
  for (const auto& [counter, history] : histories) {
    for (const std::shared_ptr free = Unclaimed(history); const auto& segment : free->segments) {
      const NumberedFile& file = NumberedFile::Of(*segment.item);
      if (!file.IsWorthEmptying(live[&file], is_urgent)) continue;
      rewrites.push_back({counter, {.segments = {segment}, .epoch = segment.epoch}, true});
    }
  }
  histories.clear();
  const absl::Status status = Run(std::move(rewrites), interrupted);
  return absl::IsAborted(status) ? absl::OkStatus() : status;  // Another server has moved it.
}

bool Compactor::IsBehind(const Counter& counter) const {
  return !Plan(counter, kBehindInputs, false).empty();
}

uint64_t Compactor::Debt() const {
  uint64_t bytes = 0;
  for (const auto& counter : catalog_.counters()) {
    std::vector<History> plans = PlanRollUps(*counter);
    if (plans.empty()) plans = Plan(*counter, kIdleInputs, true);
    for (const History& inputs : plans) {
      for (const auto& segment : inputs.segments) bytes += segment.item->place.bytes;
    }
  }
  return bytes;
}

}  // namespace headcount::server
