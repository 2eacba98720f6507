#include "server/catalog/compactor.h"

#include <spdlog/spdlog.h>

#include "common/status.h"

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

}  // namespace

CompactionRules Compactor::RulesFor(const Counter& counter, size_t least_inputs) const {
  CompactionRules rules{counter.partition_seconds(), least_inputs};
  // In memory, a segment must leave room for its own rewrite.
  if (catalog_.files() == nullptr) rules.most_bytes = catalog_.engine().budget().limit() / 5;
  return rules;
}

std::vector<History> Compactor::PlanRollUps(const Counter& counter) const {
  return headcount::PlanRollUps(*counter.table->history(), RulesFor(counter, 0));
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
  return PlanCompactions(*history, rules);
}

absl::Status Compactor::Run(std::vector<Rewrite> rewrites, const Interrupted& interrupted) {
  const auto done = [&](const Rewrite& rewrite, const absl::StatusOr<Segments>& outputs) {
    if (outputs.ok()) {
      ++compactions_;
      return catalog_.NoteRemovals();
    }
    if (absl::IsCancelled(outputs.status())) return;
    ++failures_;
    spdlog::warn("cannot compact {}: {}", rewrite.counter->name, Message(outputs.status()));
    const std::lock_guard lock(failed_mutex_);
    failed_[rewrite.inputs.segments.back().item->place.checksum] =
        catalog_.clock().Monotonic() +
        (absl::IsResourceExhausted(outputs.status()) ? 2s : kRetryPause);
  };
  return RunRewrites(catalog_, std::move(rewrites), interrupted, done);
}

std::vector<History> Compactor::WithoutFailed(std::vector<History> plans) {
  const std::lock_guard lock(failed_mutex_);
  std::erase_if(plans, [&](const History& inputs) {
    return failed_.contains(inputs.segments.back().item->place.checksum);
  });
  return plans;
}

void Compactor::Tick(const Interrupted& interrupted) {
  const Clock::Duration now = catalog_.clock().Monotonic();
  const bool purges = now >= purge_due_;
  if (purges) purge_due_ = now + kPurgePause;
  {
    const std::lock_guard lock(failed_mutex_);
    absl::erase_if(failed_, [&](const auto& entry) { return entry.second <= now; });
  }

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
        std::vector<History> others = WithoutFailed(
            limit > 0 && counter.table->usage().disk_bytes >= limit
                ? PlanFullCompaction(*counter.table->history(), counter.partition_seconds())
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
  if (purges) EmptySharedFiles(interrupted).IgnoreError();
}

absl::Status Compactor::Compact(const std::shared_ptr<Counter>& counter, Goal goal,
                                const Interrupted& interrupted) {
  const auto run = [&](auto plan) -> absl::StatusOr<bool> {
    if (plan().empty()) return false;
    const std::lock_guard lock(mutex_);
    std::vector<Rewrite> rewrites;
    for (History& inputs : plan()) rewrites.push_back({counter, std::move(inputs)});
    HEADCOUNT_TRY(Run(std::move(rewrites), interrupted));
    return true;
  };
  if (goal == Goal::kPurge) return run([&] { return Plan(*counter, SIZE_MAX, true); }).status();
  if (goal == Goal::kCatchUp) {
    return run([&] { return WithoutFailed(Plan(*counter, kBehindInputs, false)); }).status();
  }
  // These come first, or wide windows that start within a day would join all days into one task.
  for (bool has_run = true; has_run;) {
    HEADCOUNT_ASSIGN(has_run, run([&] { return PlanRollUps(*counter); }));
  }
  return run([&] {
           return PlanFullCompaction(*counter->table->history(), counter->partition_seconds());
         })
      .status();
}

absl::Status Compactor::EmptySharedFiles(const Interrupted& interrupted) {
  if (catalog_.files() == nullptr) return absl::OkStatus();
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
    for (const auto& segment : history->segments) {
      const StoredFile& file = StoredFile::Of(*segment.item);
      if (live[&file] == file.size) continue;
      rewrites.push_back({counter, {.segments = {segment}, .epoch = segment.epoch}, true});
    }
  }
  histories.clear();
  return Run(std::move(rewrites), interrupted);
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
