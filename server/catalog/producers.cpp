#include "server/catalog/producers.h"

#include "common/id.h"
#include "common/status.h"
#include "server/limits.h"

namespace headcount::server {

absl::StatusOr<v1::Producer> OpenProducer(Catalog& catalog, const v1::OpenProducerRequest& request,
                                          const Interrupted& interrupted) {
  if (request.name().empty() || request.name().size() > kMaxProducerBytes ||
      request.input().size() > kMaxProducerBytes) {
    return Invalid("a producer's name has 1 to {0} bytes, and its input at most {0}",
                   kMaxProducerBytes);
  }
  v1::Producer reply;
  {
    const std::lock_guard lock(catalog.order());
    HEADCOUNT_ASSIGN(const auto counter, catalog.Find(request.counter(), request.incarnation()));
    internal::Record record = Naming(counter->incarnation);
    internal::StoredProducer& stored = *record.add_producers();
    if (const auto id = counter->producer_ids.find(request.name());
        id != counter->producer_ids.end()) {
      const Producer& producer = counter->producers.at(id->second);
      if (producer.input != request.input()) {
        return Error(absl::StatusCode::kFailedPrecondition,
                     "the id {} is in use with other input; give this input an id of its own",
                     Quoted(request.name()));
      }
      stored.set_id(id->second);
      AddRanges(producer.applied.Within(), *reply.mutable_applied());
    } else if (catalog.producer_count() >= kMaxProducers) {
      return Error(absl::StatusCode::kResourceExhausted,
                   "a server remembers at most {} producers; close those that have ended",
                   kMaxProducers);
    } else {
      stored.set_id(NewId());
      stored.set_name(request.name());
      stored.set_input(request.input());
    }
    HEADCOUNT_TRY(catalog.Writable());
    stored.set_last_used(catalog.clock().Now());
    HEADCOUNT_TRY(catalog.Commit(record));
    reply.set_handle(
        Handle{catalog.store(), counter->incarnation, stored.id(), stored.last_used()}.Bytes());
    *reply.mutable_counter() = Describe(*counter);
  }
  HEADCOUNT_TRY(catalog.AwaitDurable(interrupted));
  return reply;
}

absl::Status CloseProducer(Catalog& catalog, const v1::CloseProducerRequest& request,
                           const Interrupted& interrupted) {
  HEADCOUNT_ASSIGN(const Handle handle, Handle::Parse(request.handle()));
  {
    const std::lock_guard lock(catalog.order());
    const auto counter = catalog.Find(handle.incarnation);
    if (counter.ok() && (*counter)->producers.contains(handle.producer)) {
      HEADCOUNT_TRY(catalog.Writable());
      internal::Record record = Naming(handle.incarnation);
      record.add_producers()->set_id(handle.producer);
      record.mutable_producers(0)->set_closed(true);
      HEADCOUNT_TRY(catalog.Commit(record));
    }
  }
  return catalog.AwaitDurable(interrupted);
}

}  // namespace headcount::server
