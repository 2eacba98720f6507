#include "server/catalog/records.h"

#include "server/convert.h"

namespace headcount::server {

internal::Record Naming(uint64_t incarnation) {
  internal::Record record;
  record.set_incarnation(incarnation);
  return record;
}

internal::StoredCounter Stored(const Counter& counter) { return *counter.settings.load(); }

void StoreProgress(uint64_t id, const Producer& producer, internal::StoredProducer& to) {
  to.set_id(id);
  to.set_last_used(producer.last_used);
  to.set_skipped_expired(producer.skipped.expired);
  to.set_skipped_future(producer.skipped.future);
  AddRanges(producer.applied.Within(), *to.mutable_applied());
  if (!producer.has_checksums) return;
  to.mutable_checksums()->Add(producer.checksums.begin(), producer.checksums.end());
}

v1::Counter Describe(const Counter& counter) {
  v1::Counter described = counter.settings.load()->counter();
  const TableUsage usage = counter.table->usage();
  v1::Usage& to = *described.mutable_usage();
  to.set_sparse_cells(usage.cells - usage.dense_cells);
  to.set_dense_cells(usage.dense_cells);
  to.set_bytes(usage.bytes);
  to.set_producers(counter.producer_count);
  to.set_disk_bytes(usage.disk_bytes);
  to.set_segments(usage.segments);
  return described;
}

void AddRanges(const std::vector<Positions>& ranges,
               google::protobuf::RepeatedPtrField<v1::Range>& to) {
  for (const Positions& range : ranges) {
    v1::Range& added = *to.Add();
    added.set_first(range.first);
    added.set_end(range.end);
  }
}

void AppendRecords(const Counter& counter, std::vector<internal::Record>& records) {
  *records.emplace_back(Naming(counter.incarnation)).mutable_counter() = Stored(counter);
  for (const auto& [id, producer] : counter.producers) {
    if (records.back().producers_size() == kItemsPerRecord) {
      records.push_back(Naming(counter.incarnation));
    }
    internal::StoredProducer& stored = *records.back().add_producers();
    StoreProgress(id, producer, stored);
    stored.set_name(producer.name);
    stored.set_input(producer.input);
    stored.set_temporary(producer.is_temporary);
  }
}

void StoreSegment(const Segment& segment, internal::Record& record, HeldFiles& held) {
  internal::StoredSegment& stored = *record.add_segments();
  stored.set_file(StoredFile::Of(segment).number);
  stored.set_offset(segment.place.offset);
  stored.set_bytes(segment.place.bytes);
  stored.set_checksum(segment.place.checksum);
  stored.set_windows(segment.place.windows);
  if (held.empty() || held.back() != segment.place.file) held.push_back(segment.place.file);
}

void AppendRecords(uint64_t incarnation, const History& history,
                   std::vector<internal::Record>& records, HeldFiles& held) {
  if (history.segments.empty()) return;
  const size_t first = records.size();
  records.push_back(Naming(incarnation));
  for (const auto& tombstone : history.tombstones) {
    *records.emplace_back(Naming(incarnation)).mutable_erase() = ToProto(tombstone->selection);
  }
  for (const auto& [segment, epoch] : history.segments) {
    StoreSegment(*segment, records[first + history.FirstTombstoneFor(epoch)], held);
  }
}

}  // namespace headcount::server
