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

void StoreProducer(uint64_t id, const Producer& producer, internal::StoredProducer& to) {
  StoreProgress(id, producer, to);
  to.set_name(producer.name);
  to.set_input(producer.input);
  to.set_temporary(producer.is_temporary);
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
    StoreProducer(id, producer, *records.back().add_producers());
  }
  counter.batch_keys.Store(
      [&] -> internal::Record& { return records.emplace_back(Naming(counter.incarnation)); });
}

internal::StoredSegment Stored(const SegmentPlace& place) {
  internal::StoredSegment stored;
  stored.set_file(static_cast<const NumberedFile&>(*place.file).number);
  stored.set_offset(place.offset);
  stored.set_bytes(place.bytes);
  stored.set_checksum(place.checksum);
  stored.set_windows(place.windows);
  return stored;
}

SegmentPlace PlaceOf(const internal::StoredSegment& stored,
                     std::shared_ptr<const SegmentFile> file) {
  return {std::move(file), stored.offset(), stored.bytes(), stored.checksum(), stored.windows()};
}

void StoreSegment(const Segment& segment, internal::Record& record, HeldFiles& held) {
  *record.add_segments() = Stored(segment.place);
  if (held.empty() || held.back() != segment.place.file) held.push_back(segment.place.file);
}

void AppendRecords(uint64_t incarnation, const History& history,
                   std::vector<internal::Record>& records,
                   absl::FunctionRef<void(const Segment&, internal::Record&)> store) {
  if (history.segments.empty()) return;
  const size_t first = records.size();
  records.push_back(Naming(incarnation));
  for (const auto& tombstone : history.tombstones) {
    *records.emplace_back(Naming(incarnation)).mutable_erase() = ToProto(tombstone->selection);
  }
  for (const auto& [segment, epoch] : history.segments) {
    store(*segment, records[first + history.FirstTombstoneFor(epoch)]);
  }
}

}  // namespace headcount::server
