#include "server/cluster/marker.h"

#include <spdlog/spdlog.h>

#include <sstream>

#include "common/id.h"
#include "common/status.h"

namespace headcount::server {
namespace {

constexpr char kName[] = "CLUSTER";
// Named once the catalog has lost commits, since it may have gone on to others with their numbers.
constexpr uint64_t kNever = INT64_MAX;
constexpr std::chrono::seconds kCheckPause(5);
constexpr std::chrono::seconds kAdvancePause(60);

absl::Status Mismatch(std::string_view how) {
  return Error(absl::StatusCode::kFailedPrecondition,
               "--catalog and --storage do not belong together: {}", how);
}

}  // namespace

absl::StatusOr<std::string> Marker::Read() {
  ++files_.usage().gets;
  return files_.store().ReadText(kName);
}

absl::Status Marker::Write(uint64_t number) {
  ++files_.usage().puts;
  return files_.store().WriteText(kName,
                                  fmt::format("cluster {}\ncommit {}\n", IdText(cluster_), number));
}

absl::StatusOr<Marker::Finding> Marker::Compare(bool advances) {
  const auto found = [](absl::Status status) { return Finding{std::move(status)}; };
  const uint64_t seen = replica_.number();
  absl::StatusOr<std::string> text = Read();
  if (absl::IsNotFound(text.status()) && seen == 0) {
    HEADCOUNT_ASSIGN(const uint64_t head, journal_.ReadHead());
    if (head == 0) return found(Write(0));
    text = Read();  // Whoever has committed since wrote it first.
  }
  if (absl::IsNotFound(text.status())) {
    return found(Mismatch("the catalog is in use, but the store has no CLUSTER file"));
  }
  if (!text.ok()) return found(text.status());

  std::string word;
  uint64_t cluster = 0;
  uint64_t number = 0;
  if (!(std::istringstream(*text) >> word >> std::hex >> cluster >> word >> std::dec >> number)) {
    return found(Mismatch("the store's CLUSTER file is unreadable"));
  }
  if (cluster != cluster_) {
    return found(
        Mismatch(fmt::format("the store is of the cluster {}, and the catalog of another, {}",
                             IdText(cluster), IdText(cluster_))));
  }
  if (std::exchange(named_, number) != number) changed_ = clock_.Monotonic();
  if (number != kNever && journal_.has_lost_commits()) return found(Write(kNever));
  if (number == kNever) {
    return found(Mismatch("a server has found the catalog to be behind commits that it had seen"));
  }
  if (number <= seen) return found(advances && number < seen ? Write(seen) : absl::OkStatus());
  HEADCOUNT_ASSIGN(const uint64_t head, journal_.ReadHead());
  if (number <= head) return Finding();
  return found(Mismatch(fmt::format(
      "the catalog is behind the store, at commit {} against {}, as when an old one is restored",
      head, number)));
}

absl::Status Marker::Check(bool advances) {
  const std::lock_guard checking(check_mutex_);
  HEADCOUNT_ASSIGN(const Finding finding, Compare(advances));
  const absl::Status& status = finding.problem;
  checked_ = clock_.Monotonic();
  const std::lock_guard lock(mutex_);
  // A store that was wrong is not right just because it has stopped answering.
  if (absl::IsFailedPrecondition(problem_) && absl::IsUnavailable(status)) return status;
  if (status.code() != problem_.code()) {
    status.ok() ? spdlog::info("the object store is back") : spdlog::error("{}", Message(status));
  }
  return problem_ = status;
}

void Marker::Tick() {
  const Clock::Duration now = clock_.Monotonic();
  const bool is_in_doubt = files_.TakeFailed() || !problem().ok() || journal_.has_lost_commits();
  if (!is_in_doubt && now - checked_.load() < kCheckPause) return;
  Check(now - changed_.load() >= kAdvancePause).IgnoreError();
}

absl::Status Marker::mismatch() const {
  const absl::Status found = problem();
  return absl::IsFailedPrecondition(found) ? found : absl::OkStatus();
}

absl::Status Marker::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

}  // namespace headcount::server
