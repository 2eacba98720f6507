#include "server/catalog/expiry.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/catalog/rollups.h"
#include "server/catalog/window_events.h"

namespace headcount::server {
namespace {

// Going through a million of them holds up ingest for a moment.
constexpr std::chrono::minutes kProducerSweepPause(10);

bool MayBeForgotten(const Producer& producer, const Counter& counter, int64_t now) {
  if (now - producer.last_used <= kProducerIdleSeconds) return false;
  return producer.is_temporary || producer.applied.size() == 0 ||
         producer.last_used + kFutureSeconds < counter.watermark;
}

absl::Status ForgetProducers(Catalog& catalog, const Counter& counter, int64_t now) {
  internal::Record record = Naming(counter.incarnation);
  for (const auto& [id, producer] : counter.producers) {
    if (!MayBeForgotten(producer, counter, now)) continue;
    internal::StoredProducer& stored = *record.add_producers();
    stored.set_id(id);
    stored.set_closed(true);
    stored.set_last_used(producer.last_used);
  }
  return catalog.Commit(record);
}

}  // namespace

void Expiry::ReadClock() {
  const Sample sample{catalog_.clock().Now(), catalog_.clock().Monotonic()};
  if (!samples_.empty()) samples_.back().until = sample.until;
  while (!samples_.empty() && samples_.back().time >= sample.time) samples_.pop_back();
  samples_.push_back(sample);
  while (samples_.size() > 1 && samples_.front().until <= sample.until - kSettlingTime) {
    samples_.pop_front();
  }
}

std::optional<int64_t> Expiry::Settled(Clock::Duration period) const {
  const Clock::Duration since = samples_.back().until - period;
  if (since < started_) return std::nullopt;
  return std::ranges::upper_bound(samples_.begin(), samples_.end() - 1, since, {}, &Sample::until)
      ->time;
}

void Expiry::Tick() {
  ReadClock();
  if (catalog_.cluster() != nullptr && !catalog_.Writable().ok()) return;
  const std::optional<int64_t> settled = Settled(kSettlingTime);
  if (settled) catalog_.ForgetRepliesBefore(*settled - kRequestMemorySeconds);
  const bool sweeps_producers = settled && samples_.back().until >= producers_due_;
  if (sweeps_producers) producers_due_ = samples_.back().until + kProducerSweepPause;

  for (const auto& counter : catalog_.counters()) {
    const int64_t first_kept = (samples_.back().time - kBatchKeySeconds) / 60;
    const bool forgets_keys = counter->first_minute_of_keys < first_kept;
    if (!counter->Ages() && !sweeps_producers && !forgets_keys) continue;
    const std::lock_guard lock(catalog_.order());
    if (counter->is_dropped) continue;
    absl::Status status = AgeWindows(*counter);
    if (forgets_keys) {
      internal::Record record = Naming(counter->incarnation);
      record.set_forget_keys_before(first_kept);
      status.Update(catalog_.Commit(record));
    }
    if (sweeps_producers) status.Update(ForgetProducers(catalog_, *counter, *settled));
    if (status.ok() || absl::IsAborted(status)) continue;  // Another server came first.
    spdlog::warn("cannot expire {}: {}", counter->name, Message(status));
  }
}

absl::Status Expiry::AgeWindows(const Counter& counter) {
  const int64_t retain = counter.retain_seconds;
  const std::shared_ptr<const Windows> windows = counter.table->windows();
  const auto settings = counter.settings.load();
  internal::Record record = Naming(counter.incarnation);
  if (retain != 0 && counter.watermark == Span().start) {
    // Release 0.1.0 stored none. This one claims only what that release must have removed.
    HEADCOUNT_ASSIGN(const auto events,
                     EventsByWindow(catalog_.engine(), {{{counter.table}}}, windows));
    AdvanceWatermark(std::min(RetainedFrom(*windows, retain, samples_.back().time),
                              events.empty() ? Span().end : events.begin()->first),
                     *record.mutable_counter() = *settings);
    return catalog_.Commit(record);
  }
  const std::optional<int64_t> settled = Settled(counter.SettlingTime());
  if (!settled || (RetainedFrom(*windows, retain, *settled) <= counter.watermark &&
                   !AreRollupsDue(settings->counter(), *settled))) {
    return absl::OkStatus();
  }
  AdvanceRollups(*settled, *record.mutable_counter() = *settings);
  AdvanceRetention(*settled, *record.mutable_counter());
  return catalog_.Commit(record);
}

void AdvanceWatermark(int64_t time, internal::StoredCounter& stored) {
  if (time <= (stored.has_expired_before() ? stored.expired_before() : Span().start)) return;
  stored.set_expired_before(time);
  Windows windows = WindowsOf(stored);
  windows.ForgetBefore(time);
  SetWindows(windows, stored);
  // A stopped rule matters for as long as its windows do.
  RollupRules& rules = *stored.mutable_counter()->mutable_rollups();
  const auto is_spent = [&](const v1::Rollup& rule) {
    return rule.after_seconds() == 0 && rule.until().seconds() <= time;
  };
  rules.erase(std::remove_if(rules.begin(), rules.end(), is_spent), rules.end());
  if (rules.empty()) stored.mutable_counter()->clear_rollup_time_zone();
}

void AdvanceRetention(int64_t now, internal::StoredCounter& stored) {
  AdvanceWatermark(RetainedFrom(WindowsOf(stored), stored.counter().retain_seconds(), now), stored);
}

}  // namespace headcount::server
