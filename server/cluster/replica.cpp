#include "server/cluster/replica.h"

#include "common/status.h"
#include "server/convert.h"

namespace headcount::server {
namespace {

// Runs of servers whose last commits are remembered. It is one of the rules.
constexpr size_t kMostWriters = 1024;

void ForgetDeadSegments(const History& history, RuleState::OfCounter& known) {
  if (known.written_at.size() <= 2 * history.segments.size() + 16) return;
  absl::flat_hash_map<SegmentName, uint64_t> live;
  for (const auto& [segment, epoch] : history.segments) {
    live[NameOf(*segment)] = known.written_at.at(NameOf(*segment));
  }
  known.written_at = std::move(live);
}

}  // namespace

bool Replica::IsRepeat(const internal::Commit& commit) const {
  const auto writer = writers_.find(commit.writer());
  if (writer != writers_.end()) return commit.sequence() <= writer->second.sequence();
  return commit.sent_at() < writers_forgotten_at_;  // It may be one.
}

absl::Status Replica::Apply(const LoggedCommit& logged, const internal::Commit& commit,
                            std::span<const Cargo> own) {
  const std::lock_guard lock(catalog_.order());
  if (!IsRepeat(commit)) {
    for (int& next = progress_.next; next < commit.steps_size(); ++next) {
      if (next == progress_.judged) Judge(commit);
      if (std::ranges::binary_search(progress_.refused, static_cast<uint32_t>(next))) continue;
      HEADCOUNT_TRY(Apply(commit.steps(next), logged.number, own.empty() ? nullptr : &own[next]));
    }
    Remember(commit, logged.number);
  }
  last_id_ = logged.id;
  number_ = logged.number;
  return absl::OkStatus();
}

void Replica::Judge(const internal::Commit& commit) {
  const int first = progress_.judged;
  int& end = progress_.judged;
  bool may_apply = true;
  do {
    may_apply = may_apply && MayApply(commit.steps(end), catalog_, state_);
    ++end;
  } while (end < commit.steps_size() && commit.steps(end).joined());
  for (int step = first; !may_apply && step < end; ++step) progress_.refused.push_back(step);
}

void Replica::Remember(const internal::Commit& commit, uint64_t number) {
  internal::WriterState& writer = writers_[commit.writer()];
  writer.set_id(commit.writer());
  writer.set_sequence(commit.sequence());
  writer.set_number(number);
  writer.mutable_refused()->Assign(progress_.refused.begin(), progress_.refused.end());
  progress_ = {};
  if (writers_.size() <= kMostWriters) return;
  const auto oldest =
      std::ranges::min_element(writers_, {}, [](const auto& one) { return one.second.number(); });
  writers_forgotten_at_ = oldest->second.number();
  writers_.erase(oldest);
}

std::optional<absl::StatusOr<std::vector<bool>>> Replica::OutcomeOf(
    const internal::Commit& commit) const {
  const std::lock_guard lock(catalog_.order());
  if (!IsRepeat(commit)) return std::nullopt;
  const auto writer = writers_.find(commit.writer());
  if (writer == writers_.end()) {
    return absl::UnknownError("this server was away too long to know what became of the change");
  }
  std::vector<bool> taken(commit.steps_size(), true);
  for (const uint32_t step : writer->second.refused()) taken[step] = false;
  return taken;
}

absl::StatusOr<Cargo> Replica::CargoOf(const internal::Step& step) const {
  Cargo cargo;
  if (step.added().empty()) return cargo;
  if (step.creates()) {
    HEADCOUNT_ASSIGN(const Schema schema, FromProto(step.record().counter().counter().schema()));
    HEADCOUNT_ASSIGN(cargo.table, catalog_.engine().NewTable(schema));
  } else {
    HEADCOUNT_ASSIGN(const auto counter, catalog_.Find(step.record().incarnation()));
    cargo.table = counter->table;
  }
  std::vector<SegmentToOpen> wanted;
  for (const auto& segment : step.added()) wanted.push_back({cargo.table.get(), &segment});
  HEADCOUNT_ASSIGN(cargo.segments, OpenShared(files_, wanted));
  return cargo;
}

absl::Status Replica::Apply(const internal::Step& step, uint64_t number, const Cargo* own) {
  if (step.record().incarnation() != 0) {
    HEADCOUNT_ASSIGN(const Cargo cargo, own != nullptr ? *own : CargoOf(step));
    HEADCOUNT_TRY(ApplyToCounter(step, number, cargo));
  } else {
    HEADCOUNT_TRY(catalog_.ApplyUnlogged(step.record(), {}));
  }

  // Nothing below can fail.
  for (const internal::SharedSegment& segment : step.added()) {
    if (segment.file_bytes() != 0) state_.files[segment.place().file()] = number;
  }
  for (const uint64_t id : step.register_files()) state_.files[id] = number;
  for (const uint64_t id : step.keep_files()) {
    if (const auto file = state_.files.find(id); file != state_.files.end()) file->second = number;
  }
  for (const uint64_t id : step.forget_files()) state_.files.erase(id);
  if (step.has_forget_replies_before()) catalog_.ApplyForgetting(step.forget_replies_before());
  if (step.has_claim()) claims_.Apply(step.claim());
  return absl::OkStatus();
}

absl::Status Replica::ApplyToCounter(const internal::Step& step, uint64_t number,
                                     const Cargo& cargo) {
  const internal::Record& record = step.record();
  const bool is_rewrite = !step.replaced().empty();
  if (!is_rewrite) HEADCOUNT_TRY(catalog_.ApplyUnlogged(record, cargo));
  if (catalog_.TakeRemovals() || is_rewrite) removed_at_ = number;
  if (record.drop()) {
    state_.counters.erase(record.incarnation());
    return absl::OkStatus();
  }

  Counter& counter = **catalog_.Find(record.incarnation());
  RuleState::OfCounter& known = state_.counters[counter.incarnation];
  uint64_t written_at = is_rewrite ? 0 : number;
  if (is_rewrite) {
    const History inputs = InputsOf(step, *counter.table->history());
    for (const auto& [segment, epoch] : inputs.segments) {
      written_at = std::max(written_at, known.written_at.at(NameOf(*segment)));
    }
    counter.table->ChangeHistory([&](History& all) { all.Replace(inputs, cargo.segments); });
  } else if (!cargo.segments.empty()) {
    ++counter.writes;
    counter.last_written = catalog_.clock().Monotonic();
  }
  for (const auto& segment : cargo.segments) known.written_at[NameOf(*segment)] = written_at;
  ForgetDeadSegments(*counter.table->history(), known);

  if (record.has_counter()) known.versions.set_settings_at(number);
  if (record.has_counter() && step.is_requested()) known.versions.set_altered_at(number);
  if (record.has_erase()) known.versions.set_erased_at(number);
  return absl::OkStatus();
}

Replica::Files Replica::SurveyFiles() const {
  const std::lock_guard lock(catalog_.order());
  // A commit that is half applied has had its effect, but is not counted yet.
  Files files{number_ + (progress_.judged > 0 ? 1 : 0), LiveFiles(catalog_)};
  for (const auto& [id, touched_at] : state_.files) {
    if (!files.live.contains(id)) files.idle[id] = touched_at;
  }
  return files;
}

}  // namespace headcount::server
