// How a table's segments are written and opened.
#include <future>

#include "common/status.h"
#include "engine/query/plans.h"
#include "engine/segment/writer.h"
#include "engine/table/sorted_rows.h"
#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {

namespace {

// Where kernels can read the host's memory, the array itself.
DeviceBytes MoveToDevice(Device& device, Budget& budget, Array<char> bytes) {
  if (!Device::kSharesHostMemory) {
    Buffer buffer(device, budget, bytes.size());
    device.Upload(buffer.as<char>(), bytes.data(), bytes.size());
    device.Wait();
    return Share(std::move(buffer));
  }
  bytes.shrink_to_fit();
  const auto owner = std::make_shared<Array<char>>(std::move(bytes));
  budget.ChargeDevice(std::ssize(*owner));
  return {owner->data(),
          [owner, &budget](const void* /*bytes*/) { budget.ChargeDevice(-std::ssize(*owner)); }};
}

}  // namespace

// One fragment is encoded and written while the back end makes the next.
template <typename Make>
Segments DeviceTable::WriteCells(const Schema& shape, const Windows* windows,
                                 const SegmentOptions& options, Make make) {
  const bool is_resident = options.sink == nullptr;
  const size_t fragment_bytes =
      std::clamp<size_t>(resources_.budget.limit() / 128, kBlockBytes, 48 * kBlockBytes);
  // A merge reads a block of every input for each range of keys, and little memory makes many
  // ranges.
  const size_t block_bytes =
      std::clamp<size_t>(resources_.budget.limit() / 512, kBlockBytes / 16, kBlockBytes);

  const std::shared_ptr<Device> uploads = resources_.Borrow();
  const auto keep = [&](Segment& segment, uint32_t slot, Array<char> bytes) {
    const size_t size = bytes.size();
    if (is_resident) resources_.budget.Require(size);
    if (!is_resident && !resources_.cache.HasRoom(*account_, size)) return;
    resources_.cache.Offer(segment.shelf, slot,
                           MoveToDevice(*uploads, resources_.budget, std::move(bytes)), size);
  };
  const auto new_segment = [&] {
    return std::make_shared<Segment>(resources_.cache, account_, is_resident);
  };
  SegmentWriter writer(shape, windows, options.partition_seconds,
                       {new_segment, keep, options.sink, block_bytes});
  std::future<void> writing;
  const auto take = [&](Fragment fragment) {
    if (writing.valid()) writing.get();
    const bool is_large = fragment.bytes() > kBlockBytes / 2;
    writing =
        std::async(is_large ? std::launch::async : std::launch::deferred,
                   [&writer, own = std::move(fragment)]() mutable { writer.Add(std::move(own)); });
    return absl::OkStatus();
  };
  make(take, fragment_bytes);
  if (writing.valid()) writing.get();
  return writer.Finish();
}

absl::StatusOr<Segments> DeviceTable::WriteSegments(ExtractQuery query,
                                                    const SegmentOptions& options) {
  query.partition_seconds = options.partition_seconds;
  return resources_.Run<absl::StatusOr<Segments>>(query, [&](Scratch& scratch) {
    return WriteCells(schema().Earlier(query.by.size()), query.windows.get(), options,
                      [&](const auto& take, size_t fragment_bytes) {
                        OrThrow(RunExtract(scratch, query, take, fragment_bytes));
                      });
  });
}

absl::StatusOr<Segments> DeviceTable::WriteRows(std::span<const Batch> batches, Staging* staging,
                                                const SegmentOptions& options) {
  if (std::all_of(batches.begin(), batches.end(), HasNoRows)) return Segments();
  const Schema& shape = schema();
  const std::shared_ptr<const Windows> own = windows();
  return resources_.Run<absl::StatusOr<Segments>>({}, [&](Scratch& scratch) {
    const auto labels = std::make_shared<Dictionary>();
    scratch.Hold(labels);
    const Tiles tiles = TileBatches(scratch, shape, *labels, batches, staging);
    return WriteCells(shape, own.get(), options, [&](const auto& take, size_t fragment_bytes) {
      SortIntoCells(scratch, tiles, shape, *own, options.partition_seconds, fragment_bytes,
                    [&](Fragment fragment) { take(std::move(fragment)).IgnoreError(); });
    });
  });
}

absl::StatusOr<std::shared_ptr<const Segment>> DeviceTable::OpenSegment(SegmentPlace place) {
  auto segment = std::make_shared<Segment>(resources_.cache, account_, false);
  segment->place = std::move(place);
  HEADCOUNT_TRY(Catching([&] { return segment->ReadIndex(schema()); }));
  return segment;
}

}  // namespace headcount::HEADCOUNT_BACKEND
