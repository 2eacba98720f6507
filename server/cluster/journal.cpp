#include "server/cluster/journal.h"

#include <spdlog/spdlog.h>

#include "common/id.h"
#include "common/status.h"

namespace headcount::server {
namespace {

// More waiters join a commit until it has this much.
constexpr size_t kCommitBytes = size_t{4} << 20;
// A connection that has just broken is soon replaced, so the first tries come without a pause.
constexpr int kQuickTries = 4;
constexpr std::chrono::milliseconds kRetryPause(100);

absl::Status WrongCatalog(std::string_view how) {
  return Error(absl::StatusCode::kFailedPrecondition,
               "the catalog {}; this server answers nothing until it is restarted", how);
}

// Whatever PostgreSQL or the memory refuses now may work later.
absl::Status AsUnavailable(const absl::Status& status) {
  return status.ok() ? status : absl::UnavailableError(status.message());
}

}  // namespace

Journal::Journal(CommitStore& store, uint64_t cluster, Replica& replica, CatalogClock& clock)
    : store_(store), cluster_(cluster), replica_(replica), clock_(clock), id_(NewId()) {}

absl::StatusOr<uint64_t> Journal::ReadHead() {
  const absl::StatusOr<CatalogView> view = store_.Read(INT64_MAX);
  HEADCOUNT_TRY(AsUnavailable(view.status()));
  return view->head;
}

absl::Status Journal::problem() const {
  const std::lock_guard lock(mutex_);
  return read_problem_.ok() ? write_problem_ : read_problem_;
}

void Journal::Note(absl::Status& problem, const absl::Status& status) {
  const bool was_well = read_problem_.ok() && write_problem_.ok();
  if (!status.ok() && (was_well || absl::IsFailedPrecondition(status)) && status != problem) {
    spdlog::error("cannot use the catalog: {}", Message(status));
  }
  problem = status;
  if (!was_well && read_problem_.ok() && write_problem_.ok()) spdlog::info("the catalog is back");
}

absl::Status Journal::Refresh() {
  std::unique_lock lock(mutex_);
  // A read that is under way may be too early to see it all. But nobody waits behind one while the
  // catalog is known to be away, since it can take seconds to fail.
  const uint64_t wanted = reads_started_ + 1;
  const bool was_reading = reads_ended_ < reads_started_;
  const auto is_answered = [&] {
    return reads_ended_ >= wanted || (was_reading && !read_problem_.ok());
  };
  read_ended_.wait(lock, [&] { return is_answered() || reads_ended_ == reads_started_; });
  if (is_answered() || absl::IsFailedPrecondition(read_problem_)) return read_problem_;
  ++reads_started_;
  lock.unlock();
  absl::Status status = CatchUp();
  lock.lock();
  ++reads_ended_;
  Note(read_problem_, status);
  read_ended_.notify_all();
  return status;
}

absl::Status Journal::CheckContinues(const CatalogView& view) {
  if (view.cluster != cluster_) return WrongCatalog("is now another cluster's");
  if (view.format != kCatalogFormat) {
    return WrongCatalog(fmt::format("has format {}, which needs a later release", view.format));
  }
  const uint64_t seen = replica_.number();
  const bool is_next = !view.commits.empty() && view.commits.front().number == seen + 1;
  if (view.head < seen || (view.head == seen && view.head_id != replica_.last_id()) ||
      (is_next && view.commits.front().previous_id != replica_.last_id())) {
    has_lost_commits_ = true;
    return WrongCatalog(fmt::format(
        "has lost commit {}, as when PostgreSQL is restored or fails over to a standby that lags",
        seen));
  }
  return absl::OkStatus();
}

absl::Status Journal::CatchUp() {
  for (std::optional<uint64_t> goal; !goal || replica_.number() < *goal;) {
    const Clock::Duration asked = clock_.Monotonic();
    const absl::StatusOr<CatalogView> view = store_.Read(replica_.number());
    if (absl::IsNotFound(view.status())) return WrongCatalog("has lost its tables");
    HEADCOUNT_TRY(AsUnavailable(view.status()));
    HEADCOUNT_TRY(CheckContinues(*view));
    clock_.Set(view->now_micros, asked);
    checkpoint_ = view->checkpoint;
    if (!goal) goal = view->head;
    if (view->head > replica_.number() &&
        (view->commits.empty() || view->commits.front().number > replica_.number() + 1)) {
      HEADCOUNT_TRY(RestoreCheckpoint());
      continue;
    }
    for (const LoggedCommit& commit : view->commits) HEADCOUNT_TRY(Apply(commit));
  }
  return absl::OkStatus();
}

absl::Status Journal::RestoreCheckpoint() {
  absl::Status status = absl::DataLossError("the catalog lacks commits that no checkpoint has");
  // A file may be missing because a later checkpoint has let it go.
  for (uint64_t tried = replica_.number(); absl::IsDataLoss(status);) {
    const absl::StatusOr<std::string> body = store_.ReadCheckpoint();
    HEADCOUNT_TRY(AsUnavailable(body.status()));
    internal::Checkpoint checkpoint;
    if (!checkpoint.ParseFromString(*body)) return WrongCatalog("has an unreadable checkpoint");
    if (checkpoint.number() <= std::exchange(tried, checkpoint.number())) return status;
    status = replica_.Restore(checkpoint);
  }
  return AsUnavailable(status);
}

absl::Status Journal::Apply(const LoggedCommit& logged) {
  internal::Commit commit;
  if (!commit.ParseFromString(logged.body)) {
    return WrongCatalog(fmt::format("has an unreadable commit {}", logged.number));
  }
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Outgoing> own =
      commit.writer() == id_ && commit.sequence() == sequence_ ? outgoing_ : nullptr;
  lock.unlock();
  bytes_applied_ += logged.body.size();
  const absl::Status status =
      replica_.Apply(logged, commit, own != nullptr ? own->cargo : std::span<const Cargo>());
  return absl::IsDataLoss(status) ? status : AsUnavailable(status);
}

absl::StatusOr<std::vector<bool>> Journal::Commit(std::vector<Proposal> proposals,
                                                  const Interrupted& insist) {
  if (proposals.empty()) return std::vector<bool>();
  const auto waiter = std::make_shared<Waiter>(std::move(proposals), insist != nullptr);
  std::unique_lock lock(mutex_);
  queue_.push_back(waiter);
  for (int failures = 0;;) {
    exchange_ended_.wait(lock, [&] { return waiter->outcome || !is_exchanging_; });
    const absl::Status status = waiter->outcome ? absl::OkStatus() : Exchange(lock);
    if (waiter->outcome) return *std::move(waiter->outcome);
    if (status.ok()) continue;
    lock.unlock();
    if (!insist().ok() || absl::IsFailedPrecondition(status)) {
      return absl::UnknownError(status.message());
    }
    lock.lock();
    if (++failures < kQuickTries) continue;
    exchange_ended_.wait_for(lock, kRetryPause, [&] { return waiter->outcome.has_value(); });
  }
}

void Journal::Resend() {
  std::unique_lock lock(mutex_);
  if (outgoing_ != nullptr && !is_exchanging_) Exchange(lock).IgnoreError();
}

absl::Status Journal::Exchange(std::unique_lock<std::mutex>& lock) {
  is_exchanging_ = true;
  absl::Status status = Send(lock);
  is_exchanging_ = false;
  if (!status.ok()) {
    for (const auto& unsent : std::exchange(queue_, {})) unsent->outcome = status;
  }
  if (!status.ok() && outgoing_ != nullptr) {
    for (const auto& sent : outgoing_->waiters) {
      if (!sent->insists) sent->outcome = absl::UnknownError(status.message());
    }
  }
  exchange_ended_.notify_all();
  return status;
}

absl::Status Journal::Send(std::unique_lock<std::mutex>& lock) {
  // Gives whether the outgoing commit, if there is one, has now been settled.
  const auto look = [&]() -> absl::StatusOr<bool> {
    const std::shared_ptr<const Outgoing> sent = outgoing_;
    lock.unlock();
    const absl::Status status = Refresh();
    const auto outcome = sent != nullptr ? replica_.OutcomeOf(sent->commit) : std::nullopt;
    lock.lock();
    if (outcome) Settle(*outcome);
    if (!outcome) HEADCOUNT_TRY(status);
    return outcome.has_value();
  };
  // While the catalog is away, nothing new is sent, and so it can be refused for sure.
  if (outgoing_ != nullptr || !read_problem_.ok()) {
    HEADCOUNT_ASSIGN(const bool is_settled, look());
    if (is_settled) return absl::OkStatus();
  }
  if (outgoing_ == nullptr) Gather();

  const std::shared_ptr<const Outgoing> sent = outgoing_;
  lock.unlock();
  const absl::Status appended = AsUnavailable(
      store_.Append(writer(replica_.number()), NewId(), sent->commit.SerializeAsString()));
  lock.lock();
  HEADCOUNT_ASSIGN(const bool is_settled, look());
  if (is_settled) return absl::OkStatus();
  Note(write_problem_, appended.ok() ? absl::UnavailableError("a commit was not kept") : appended);
  return write_problem_;
}

void Journal::Gather() {
  const auto outgoing = std::make_shared<Outgoing>();
  internal::Commit& commit = outgoing->commit;
  commit.set_writer(id_);
  commit.set_sequence(++sequence_);
  commit.set_sent_at(replica_.number());
  for (size_t bytes = 0; !queue_.empty() && bytes < kCommitBytes; queue_.pop_front()) {
    for (Proposal& proposal : queue_.front()->proposals) {
      bytes += proposal.step.ByteSizeLong();
      *commit.add_steps() = std::move(proposal.step);
      outgoing->cargo.push_back(std::move(proposal.cargo));
    }
    outgoing->waiters.push_back(queue_.front());
  }
  outgoing_ = outgoing;
}

void Journal::Settle(const absl::StatusOr<std::vector<bool>>& outcome) {
  Note(write_problem_, absl::OkStatus());
  ptrdiff_t next = 0;
  for (const std::shared_ptr sent = std::exchange(outgoing_, nullptr);
       const auto& waiter : sent->waiters) {
    if (!outcome.ok()) {
      waiter->outcome = outcome.status();
      continue;
    }
    const auto first = outcome->begin() + std::exchange(next, next + std::ssize(waiter->proposals));
    waiter->outcome = std::vector<bool>(first, outcome->begin() + next);
  }
  if (!outcome.ok()) return;
  steps_taken_ += std::count(outcome->begin(), outcome->end(), true);
  steps_refused_ += std::count(outcome->begin(), outcome->end(), false);
}

}  // namespace headcount::server
