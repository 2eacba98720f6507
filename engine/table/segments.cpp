// How a table's segments are written and opened.
#include <future>

#include "common/status.h"
#include "engine/query/plans.h"
#include "engine/segment/writer.h"
#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {

// One fragment is encoded and written while the back end makes the next.
absl::StatusOr<Segments> DeviceTable::WriteSegments(ExtractQuery query,
                                                    const SegmentOptions& options) {
  query.partition_seconds = options.partition_seconds;
  const bool is_resident = options.sink == nullptr;
  const Schema shape = schema().Earlier(query.by.size());
  const size_t fragment_bytes =
      std::clamp<size_t>(resources_.budget.limit() / 128, kBlockBytes, 48 * kBlockBytes);
  // A merge reads a block of every input for each range of keys, and little memory makes many
  // ranges.
  const size_t block_bytes =
      std::clamp<size_t>(resources_.budget.limit() / 512, kBlockBytes / 16, kBlockBytes);
  return resources_.Run<absl::StatusOr<Segments>>(query, [&](Scratch& scratch) {
    const std::shared_ptr<Device> uploads = resources_.Borrow();
    const auto keep = [&](Segment& segment, uint32_t slot, const Array<char>& bytes) {
      if (is_resident) resources_.budget.Require(bytes.size());
      if (!is_resident && !resources_.cache.HasRoom(*account_, bytes.size())) return;
      Buffer buffer(*uploads, resources_.budget, bytes.size());
      uploads->Upload(buffer.as<char>(), bytes.data(), bytes.size());
      uploads->Wait();
      resources_.cache.Offer(segment.shelf, slot, Share(std::move(buffer)), bytes.size());
    };
    const auto new_segment = [&] {
      return std::make_shared<Segment>(resources_.cache, account_, is_resident);
    };
    SegmentWriter writer(shape, query.windows.get(), options.partition_seconds,
                         {new_segment, keep, options.sink, block_bytes});
    std::future<void> writing;
    const auto take = [&](Fragment fragment) {
      if (writing.valid()) writing.get();
      const bool is_large = fragment.bytes() > kBlockBytes / 2;
      writing = std::async(
          is_large ? std::launch::async : std::launch::deferred,
          [&writer, own = std::move(fragment)]() mutable { writer.Add(std::move(own)); });
      return absl::OkStatus();
    };
    OrThrow(RunExtract(scratch, query, take, fragment_bytes));
    if (writing.valid()) writing.get();
    return writer.Finish();
  });
}

absl::StatusOr<std::shared_ptr<const Segment>> DeviceTable::OpenSegment(SegmentPlace place) {
  auto segment = std::make_shared<Segment>(resources_.cache, account_, false);
  segment->place = std::move(place);
  HEADCOUNT_TRY(Catching([&] { return segment->ReadIndex(schema()); }));
  return segment;
}

}  // namespace headcount::HEADCOUNT_BACKEND
