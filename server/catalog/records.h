// Counters, producers and segments as the store and the API give them.
#pragma once

#include "headcount/internal/store.pb.h"
#include "server/catalog/counter.h"
#include "server/storage/segment_files.h"

namespace headcount::server {

inline constexpr int kItemsPerRecord = 4096;

// A record about a counter, which says nothing yet.
internal::Record Naming(uint64_t incarnation);
// With its usage.
v1::Counter Describe(const Counter& counter);
internal::StoredCounter Stored(const Counter& counter);
// All of a producer that batches change.
void StoreProgress(uint64_t id, const Producer& producer, internal::StoredProducer& to);
// The whole of it.
void StoreProducer(uint64_t id, const Producer& producer, internal::StoredProducer& to);
void AddRanges(const std::vector<Positions>& ranges,
               google::protobuf::RepeatedPtrField<v1::Range>& to);

// Needs the catalog's order. Appends the records that rebuild a counter with its producers.
void AppendRecords(const Counter& counter, std::vector<internal::Record>& records);
internal::StoredSegment Stored(const SegmentPlace& place);
SegmentPlace PlaceOf(const internal::StoredSegment& stored,
                     std::shared_ptr<const SegmentFile> file);
// Names the segment in the record, and adds its file to `held`.
void StoreSegment(const Segment& segment, internal::Record& record, HeldFiles& held);
// Appends the records that rebuild a history that has no frozen tables: each tombstone after the
// segments that it hides, which `store` names.
void AppendRecords(uint64_t incarnation, const History& history,
                   std::vector<internal::Record>& records,
                   absl::FunctionRef<void(const Segment&, internal::Record&)> store);

}  // namespace headcount::server
