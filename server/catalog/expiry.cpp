#include "server/catalog/expiry.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/catalog/windows.h"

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
  const std::optional<int64_t> settled = Settled(kSettlingTime);
  if (settled) catalog_.ForgetRepliesBefore(*settled - kRequestMemorySeconds);
  const bool sweeps_producers = settled && samples_.back().until >= producers_due_;
  if (sweeps_producers) producers_due_ = samples_.back().until + kProducerSweepPause;

  for (const auto& counter : catalog_.counters()) {
    if (counter->retain_seconds == 0 && !sweeps_producers) continue;
    const std::lock_guard lock(catalog_.order());
    if (counter->is_dropped) continue;
    absl::Status status = ExpireWindows(*counter);
    if (sweeps_producers) status.Update(ForgetProducers(catalog_, *counter, *settled));
    if (!status.ok()) spdlog::warn("cannot expire {}: {}", counter->name, Message(status));
  }
}

absl::Status Expiry::ExpireWindows(const Counter& counter) {
  const int64_t retain = counter.retain_seconds;
  int64_t watermark = counter.watermark;
  if (retain != 0 && watermark == Span().start) {
    // Release 0.1.0 stored none. This one claims only what that release must have removed.
    HEADCOUNT_ASSIGN(const auto events, EventsByWindow(catalog_.engine(), {{{counter.table}}},
                                                       counter.schema().window_seconds));
    watermark = std::min(RetainedFrom(counter.schema(), retain, samples_.back().time),
                         events.empty() ? Span().end : events.begin()->first);
  } else if (const std::optional<int64_t> settled = Settled(counter.SettlingTime())) {
    watermark = RetainedFrom(counter.schema(), retain, *settled);
  }
  if (watermark <= counter.watermark) return absl::OkStatus();
  internal::Record record = Naming(counter.incarnation);
  *record.mutable_counter() = Stored(counter);
  AdvanceWatermark(watermark, record);
  return catalog_.Commit(record);
}

void AdvanceWatermark(int64_t time, internal::Record& record) {
  internal::StoredCounter& stored = *record.mutable_counter();
  if (time > (stored.has_expired_before() ? stored.expired_before() : Span().start)) {
    stored.set_expired_before(time);
  }
}

}  // namespace headcount::server
