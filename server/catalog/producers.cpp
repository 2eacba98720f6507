#include "server/catalog/producers.h"

#include "common/id.h"
#include "common/limits.h"
#include "common/status.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

// Needs the order.
absl::StatusOr<Handle> HandleOf(const Catalog& catalog, const v1::CloseProducerRequest& request) {
  if (request.name().empty()) return Handle::Parse(request.handle());
  if (!request.handle().empty()) return Invalid("give a handle or a name, not both");
  HEADCOUNT_ASSIGN(const auto counter, catalog.Find(request.counter()));
  const auto found = counter->producer_ids.find(request.name());
  if (found == counter->producer_ids.end()) {
    return Error(absl::StatusCode::kNotFound, "{} has no producer {}", Quoted(counter->name),
                 Quoted(request.name()));
  }
  return Handle{catalog.store(), counter->incarnation, found->second, 0};
}

absl::StatusOr<v1::Producer> Open(Catalog& catalog, const v1::OpenProducerRequest& request) {
  v1::Producer reply;
  const std::lock_guard lock(catalog.order());
  HEADCOUNT_ASSIGN(const auto counter, catalog.Find(request.counter(), request.incarnation()));
  internal::Record record = Naming(counter->incarnation);
  internal::StoredProducer& stored = *record.add_producers();
  if (const auto id = counter->producer_ids.find(request.name());
      id != counter->producer_ids.end()) {
    const Producer& producer = counter->producers.at(id->second);
    if (producer.input != request.input() && !request.any_input()) {
      return Error(absl::StatusCode::kFailedPrecondition,
                   "the id {} is in use with other input; give this input an id of its own",
                   Quoted(request.name()));
    }
    stored.set_id(id->second);
    if (producer.input.empty()) stored.set_input(request.input());
    if (!request.temporary()) stored.set_temporary(false);
    reply.set_has_checksums(producer.has_checksums);
    AddRanges(producer.applied.Within(), *reply.mutable_applied());
  } else if (!request.temporary() && request.name().starts_with(kUnnamedPrefix)) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "the run {} ended, or was idle for 7 days, so what it counted is forgotten and "
                 "it cannot be resumed",
                 Quoted(request.name()));
  } else if (catalog.producer_count() >= kMaxProducers) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "a server remembers at most {} producers; close those that have ended",
                 kMaxProducers);
  } else {
    stored.set_id(NewId());
    stored.set_name(request.name());
    stored.set_input(request.input());
    stored.set_temporary(request.temporary());
    reply.set_has_checksums(true);
  }
  HEADCOUNT_TRY(catalog.Writable());
  stored.set_last_used(catalog.clock().Now());
  HEADCOUNT_TRY(catalog.Commit(record));
  if (const auto opened = counter->producers.find(stored.id());
      opened != counter->producers.end()) {
    reply.set_input(opened->second.input);
  }
  reply.set_handle(
      Handle{catalog.store(), counter->incarnation, stored.id(), stored.last_used()}.Bytes());
  *reply.mutable_counter() = Describe(*counter);
  return reply;
}

absl::Status Close(Catalog& catalog, const v1::CloseProducerRequest& request) {
  const std::lock_guard lock(catalog.order());
  HEADCOUNT_ASSIGN(const Handle handle, HandleOf(catalog, request));
  const auto counter = catalog.Find(handle.incarnation);
  if (!counter.ok() || !(*counter)->producers.contains(handle.producer)) return absl::OkStatus();
  HEADCOUNT_TRY(catalog.Writable());
  internal::Record record = Naming(handle.incarnation);
  record.add_producers()->set_id(handle.producer);
  record.mutable_producers(0)->set_closed(true);
  return catalog.Commit(record);
}

}  // namespace

absl::StatusOr<v1::Producer> OpenProducer(Catalog& catalog, const v1::OpenProducerRequest& request,
                                          const Interrupted& interrupted) {
  if (request.name().empty() || request.name().size() > kMaxProducerBytes ||
      request.input().size() > kMaxProducerBytes) {
    return Invalid("a producer's name has 1 to {0} bytes, and its input at most {0}",
                   kMaxProducerBytes);
  }
  HEADCOUNT_ASSIGN(v1::Producer reply, Redoing([&] { return Open(catalog, request); }));
  HEADCOUNT_TRY(catalog.AwaitDurable(interrupted));
  return reply;
}

absl::Status CloseProducer(Catalog& catalog, const v1::CloseProducerRequest& request,
                           const Interrupted& interrupted) {
  HEADCOUNT_TRY(Redoing([&] { return Close(catalog, request); }));
  return catalog.AwaitDurable(interrupted);
}

absl::StatusOr<v1::ListProducersResponse> ListProducers(Catalog& catalog,
                                                        const v1::ListProducersRequest& request) {
  HEADCOUNT_ASSIGN(const auto counter, catalog.Find(request.counter()));
  v1::ListProducersResponse page;
  const std::lock_guard lock(catalog.order());
  for (auto next = counter->producer_ids.upper_bound(request.after());
       next != counter->producer_ids.end() && page.producers_size() < kProducersPerPage; ++next) {
    const Producer& producer = counter->producers.at(next->second);
    v1::ListProducersResponse::Entry& entry = *page.add_producers();
    entry.set_name(producer.name);
    entry.mutable_last_used()->set_seconds(producer.last_used);
    entry.set_temporary(producer.is_temporary);
    entry.set_input(producer.input);
    for (const Positions& range : producer.applied.Within()) {
      entry.set_positions(entry.positions() + (range.end - range.first));
    }
  }
  return page;
}

absl::StatusOr<v1::CheckProducerResponse> CheckProducer(Catalog& catalog,
                                                        const v1::CheckProducerRequest& request) {
  HEADCOUNT_ASSIGN(const Handle handle, Handle::Parse(request.handle()));
  HEADCOUNT_ASSIGN(const auto counter, catalog.Find(handle.incarnation));
  if (request.positions_size() > int{kMaxProducerRanges}) {
    return Invalid("positions: at most {} ranges", kMaxProducerRanges);
  }
  RangeSet covered;
  for (const v1::Range& range : request.positions()) covered.Add({range.first(), range.end()});
  Checksums sent(kStretches);
  AddChecksums(request.checksums(), sent);

  const std::lock_guard lock(catalog.order());
  HEADCOUNT_ASSIGN(const Producer* producer, FindProducer(*counter, handle.producer));
  const auto other_rows = [&](std::string_view how) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "the id {} is in use with other input: {}; give this input an id of its own",
                 Quoted(producer->name), how);
  };
  const bool compares = producer->has_checksums && !request.checksums().empty();
  for (size_t stretch = 0; compares && stretch < producer->checksums.size(); ++stretch) {
    const std::vector<Positions> applied = producer->applied.Within(PositionsOf(stretch));
    if (applied.empty() || applied != covered.Within(PositionsOf(stretch)) ||
        sent[stretch] == producer->checksums[stretch]) {
      continue;
    }
    return other_rows(fmt::format("its first {} rows were not the same", applied.back().end));
  }
  v1::CheckProducerResponse reply;
  if (covered.Within() == producer->applied.Within()) {
    reply.set_skipped_expired(producer->skipped.expired);
    reply.set_skipped_future(producer->skipped.future);
  } else if (compares && request.is_whole()) {
    return other_rows("it had more rows");
  }
  return reply;
}

absl::StatusOr<const Producer*> FindProducer(const Counter& counter, uint64_t id) {
  const auto found = counter.producers.find(id);
  if (found != counter.producers.end()) return &found->second;
  return absl::FailedPreconditionError(
      "producer: it was closed, or was idle for too long, so its positions are forgotten");
}

}  // namespace headcount::server
