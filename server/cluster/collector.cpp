#include "server/cluster/collector.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/cluster/cluster.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

// No segment has this name. Its claim makes one server at a time the collector.
constexpr SegmentName kCollecting(0, 0);
constexpr auto kCollectPause = 60s;
constexpr auto kSweepPause = 1h;
constexpr size_t kMostFilesAtOnce = 8192;

constexpr uint64_t kCommitsPerCheckpoint = 20'000;
constexpr uint64_t kBytesPerCheckpoint = uint64_t{64} << 20;
// After a removal. A large checkpoint waits longer, so that it takes no more than this rate.
constexpr auto kCheckpointPause = 60s;
constexpr uint64_t kCheckpointBytesPerSecond = 256 << 10;
// A server that is no further behind than this needs no checkpoint.
constexpr auto kTrimPause = 10s;

}  // namespace

Collector::Collector(Cluster& cluster)
    : cluster_(cluster), clock_(cluster.catalog().clock()), checkpoint_time_(clock_.Monotonic()) {}

void Collector::Tick() {
  Survey();
  if (!cluster_.Usable().ok()) return;
  const Clock::Duration now = clock_.Monotonic();
  absl::Status status = KeepHeldFiles();
  status.Update(Trim());
  const bool has_store = cluster_.marker().problem().ok();
  if (has_store && (now >= sweep_due_ || (!missing_.empty() && now - swept_ >= 10s))) {
    status.Update(Sweep());
  }

  const bool collects = has_store && missing_.empty() && now >= collect_due_ &&
                        !IdleFor(kIdleFileLife, false).empty();
  if ((collects || IsCheckpointDue()) && cluster_.claims().HolderOf(kCollecting) == 0) {
    if (const auto claim = cluster_.Claim(kCollecting); claim != nullptr) {
      Survey();
      if (IsCheckpointDue()) status.Update(WriteCheckpoint());
      if (collects) status.Update(Collect());
    }
  }
  if (!status.ok() && !absl::IsAborted(status)) spdlog::warn("cannot collect: {}", Message(status));
}

void Collector::Survey() {
  surveyed_ = cluster_.replica().SurveyFiles();
  const Clock::Duration now = clock_.Monotonic();
  absl::erase_if(idle_, [&](const auto& file) {
    const auto found = surveyed_.idle.find(file.first);
    return found == surveyed_.idle.end() || found->second != file.second.touched_at;
  });
  for (const auto& [id, touched_at] : surveyed_.idle) {
    idle_.try_emplace(id, touched_at, surveyed_.number, now);
  }
  live_files_ = surveyed_.live.size();
  idle_files_ = idle_.size();
  missing_.merge(cluster_.files().TakeMissed());
  NoteMissing();

  const uint64_t checkpoint = cluster_.journal().checkpoint();
  if (checkpoint <= checkpoint_) return;
  checkpoint_ = checkpoint;
  checkpoint_time_ = now;
  checkpoint_bytes_applied_ = cluster_.journal().bytes_applied();
}

void Collector::NoteMissing() {
  absl::erase_if(missing_, [&](uint64_t id) { return !surveyed_.live.contains(id); });
  absl::Status problem;
  if (!missing_.empty()) {
    problem = Error(absl::StatusCode::kDataLoss,
                    "the object store lacks {} of the cluster's files, such as {}; nothing is "
                    "deleted until they are back, or their counters are dropped",
                    missing_.size(), cluster_.files().PathOf(std::ranges::min(missing_)));
  }
  const std::lock_guard lock(mutex_);
  if (problem_.ok() && !problem.ok()) spdlog::error("{}", Message(problem));
  problem_ = problem;
}

absl::Status Collector::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

std::vector<uint64_t> Collector::IdleFor(Clock::Duration time, bool is_held) const {
  std::vector<uint64_t> ids;
  const Clock::Duration latest = clock_.Monotonic() - time;
  for (const auto& [id, idle] : idle_) {
    if (idle.since <= latest && cluster_.files().IsHeld(id) == is_held) ids.push_back(id);
  }
  return ids;
}

absl::Status Collector::KeepHeldFiles() {
  const std::vector<uint64_t> held = IdleFor(kIdleFileLife / 3, true);
  if (held.empty()) return absl::OkStatus();
  internal::Step step;
  step.mutable_keep_files()->Add(held.begin(), held.end());
  return cluster_.CommitOne({std::move(step)});
}

bool Collector::IsCheckpointDue() const {
  const Replica& replica = cluster_.replica();
  if (replica.number() <= checkpoint_) return false;
  const auto pause = std::max<std::chrono::seconds>(
      kCheckpointPause, std::chrono::seconds(checkpoint_size_ / kCheckpointBytesPerSecond));
  return replica.number() - checkpoint_ >= kCommitsPerCheckpoint + checkpoint_size_ / 1024 ||
         cluster_.journal().bytes_applied() - checkpoint_bytes_applied_ >=
             kBytesPerCheckpoint + 4 * checkpoint_size_ ||
         (replica.removed_at() > checkpoint_ && clock_.Monotonic() - checkpoint_time_ >= pause);
}

absl::Status Collector::WriteCheckpoint() {
  HEADCOUNT_ASSIGN(const internal::Checkpoint checkpoint, cluster_.replica().Capture());
  const std::string body = checkpoint.SerializeAsString();
  checkpoint_size_ = body.size();
  HEADCOUNT_TRY(
      cluster_.commits().WriteCheckpoint(cluster_.journal().writer(checkpoint.number()), body));
  HEADCOUNT_TRY(cluster_.Refresh());
  Survey();
  return absl::OkStatus();
}

absl::Status Collector::Trim() {
  // Under a heavy load, checkpoints can follow each other faster than the pause.
  if (trim_through_ == 0 && checkpoint_ > trimmed_) {
    trim_through_ = checkpoint_;
    trim_due_ = checkpoint_time_ + kTrimPause;
  }
  if (trim_through_ == 0 || clock_.Monotonic() < trim_due_) return absl::OkStatus();
  HEADCOUNT_TRY(cluster_.commits().Trim(trim_through_));
  trimmed_ = std::exchange(trim_through_, 0);
  return absl::OkStatus();
}

absl::Status Collector::Collect() {
  collect_due_ = clock_.Monotonic() + kCollectPause;
  // A server that starts reads the files that the checkpoint names.
  const auto is_named = [&](uint64_t id) { return idle_.at(id).since_number > checkpoint_; };
  if (std::ranges::any_of(IdleFor(kIdleFileLife, false), is_named))
    HEADCOUNT_TRY(WriteCheckpoint());
  std::vector<uint64_t> due = IdleFor(kIdleFileLife, false);
  std::erase_if(due, is_named);
  if (due.empty()) return absl::OkStatus();
  if (due.size() > kMostFilesAtOnce) {
    due.resize(kMostFilesAtOnce);
    collect_due_ = {};
  }
  internal::Step step;
  step.set_read_at(surveyed_.number);
  step.mutable_forget_files()->Add(due.begin(), due.end());
  HEADCOUNT_TRY(cluster_.CommitOne({std::move(step)}));
  return Delete(due);
}

absl::Status Collector::Sweep() {
  swept_ = clock_.Monotonic();
  sweep_due_ = swept_ + kCollectPause;
  const FileIds live = surveyed_.live;
  HEADCOUNT_ASSIGN(const FileIds listed, cluster_.files().List());
  // Whatever was listed had been registered before.
  HEADCOUNT_TRY(cluster_.Refresh());
  missing_.clear();
  std::ranges::copy_if(live, std::inserter(missing_, missing_.end()),
                       [&](uint64_t id) { return !listed.contains(id); });
  Survey();
  std::vector<uint64_t> unknown;
  std::ranges::copy_if(listed, std::back_inserter(unknown), [&](uint64_t id) {
    return !surveyed_.live.contains(id) && !surveyed_.idle.contains(id);
  });
  if (unknown.size() <= kMostFilesAtOnce) sweep_due_ = swept_ + kSweepPause;
  unknown.resize(std::min(unknown.size(), kMostFilesAtOnce));
  return Delete(unknown);
}

absl::Status Collector::Delete(const std::vector<uint64_t>& ids) {
  if (ids.empty() || !missing_.empty()) return absl::OkStatus();
  // Any older catalog, which may still name these, is refused from here on.
  HEADCOUNT_TRY(cluster_.marker().Check(true));
  return cluster_.files().Remove(ids);
}

}  // namespace headcount::server
