// Finds blocks in the cache, reads the others, and cuts them into waves.
#include <future>

#include "engine/cpu/thread_pool.h"
#include "engine/query/scan.h"
#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// So that a part and a cell can be named in 31 bits.
constexpr size_t kMaxWaveParts = size_t{1} << 16;

// The most to hold at once, which the cache cannot evict meanwhile.
size_t HeldBytes(const Scratch& scratch) { return scratch.budget().limit() / 8; }

}  // namespace

// Parts that are brought in together.
struct Pass::Lot {
  struct Read {
    Item* item;
    BlockPart part;
    Buffer buffer;
    size_t at;  // In `host`.
    absl::Status status;
  };

  std::vector<Item> items;
  std::vector<Read> reads;
  Array<char> host;  // Unless the buffers themselves can be read into.
  ReadAhead ahead;
  std::future<void> reading;
};

Pass::Pass(Scratch& scratch, const Entries& entries, bool with_payload, bool by_label)
    : scratch_(scratch), with_payload_(with_payload), by_label_(by_label) {
  std::vector<Item> items;
  items.reserve(entries.size());
  size_t bytes = 0;
  for (const ScanEntry* entry : entries) bytes += MissingBytes(items.emplace_back(entry));
  if (bytes > ReadBytes(scratch)) {
    Find(items);
    size_t missing = 0;
    for (const Item& item : items) missing += MissingBytes(item);
    if (bytes > HeldBytes(scratch) || missing > ReadBytes(scratch)) {
      const auto is_cached = [&](const Item& item) { return MissingBytes(item) == 0; };
      cached_ = std::stable_partition(items.begin(), items.end(), is_cached) - items.begin();
      for (Item& item : items) item.bytes = {};
      later_ = std::move(items);
      return;
    }
  }
  waves_ = Finish(scratch, Start(std::move(items)));
}

void Pass::Find(std::span<Item> items) const {
  std::vector<Cache::Lookup> lookups;
  for (Item& item : items) {
    for (const BlockPart part : {kColumns, kPayload}) {
      if (!Wants(item, part)) continue;
      lookups.push_back({&item.entry->segment->shelf, Segment::SlotOf(item.entry->block, part),
                         &item.bytes[part]});
    }
  }
  if (!lookups.empty()) items.front().entry->source->table->cache().Find(lookups);
}

bool Pass::Wants(const Item& item, BlockPart part) const {
  return item.bytes[part] == nullptr && (part == kColumns || with_payload_) &&
         item.entry->bytes[part] > 0;
}

size_t Pass::MissingBytes(const Item& item) const {
  size_t bytes = 0;
  for (const BlockPart part : {kColumns, kPayload}) {
    if (Wants(item, part)) bytes += item.entry->bytes[part];
  }
  return bytes;
}

std::shared_ptr<Pass::Lot> Pass::Start(std::vector<Item> items) const {
  auto lot = std::make_shared<Lot>();
  lot->items = std::move(items);
  Find(lot->items);
  size_t total = 0;
  size_t hits = 0;
  for (Item& item : lot->items) {
    for (const BlockPart part : {kColumns, kPayload}) {
      hits += item.bytes[part] != nullptr ? 1 : 0;
      if (!Wants(item, part)) continue;
      const size_t bytes = item.entry->bytes[part];
      lot->reads.push_back({&item, part, scratch_.NewBuffer(bytes), total, {}});
      total += (bytes + 63) / 64 * 64;
      const Segment& segment = *item.entry->segment;
      lot->ahead.Add(segment.place, segment.ExtentOf(item.entry->block, part));
    }
  }
  if (lot->items.empty()) return lot;
  lot->items.front().entry->source->table->cache().CountLooks(hits, lot->reads.size());
  if (lot->reads.empty()) return lot;
  lot->ahead.Start();
  lot->host.resize(Device::kSharesHostMemory ? 0 : total);
  // Every core reads and checks.
  const auto read_all = [&own = *lot] {
    on_cpu::RunTasks(own.reads.size(), [&](size_t i) {
      Lot::Read& read = own.reads[i];
      const ScanEntry& entry = *read.item->entry;
      read.status = entry.segment->ReadPart(
          entry.source->table->schema(), entry.block, read.part,
          Device::kSharesHostMemory ? read.buffer.as<char>() : own.host.data() + read.at);
    });
  };
  lot->reading = std::async(stays() ? std::launch::deferred : std::launch::async, read_all);
  return lot;
}

std::vector<Wave> Pass::Finish(Scratch& scratch, const std::shared_ptr<Lot>& lot) const {
  scratch.Hold(lot);
  if (lot->reads.empty()) return MakeWaves(scratch, lot->items);
  lot->reading.get();
  lot->ahead = {};
  for (const Lot::Read& read : lot->reads) {
    OrThrow(read.status);
    if (Device::kSharesHostMemory) continue;
    scratch->Upload(read.buffer.as<char>(), lot->host.data() + read.at, read.buffer.bytes());
  }
  scratch->Wait();
  lot->host = Array<char>();
  for (Lot::Read& read : lot->reads) {
    const ScanEntry& entry = *read.item->entry;
    const size_t size = read.buffer.bytes();
    read.item->bytes[read.part] = Share(std::move(read.buffer));
    entry.source->table->cache().Offer(entry.segment->shelf,
                                       Segment::SlotOf(entry.block, read.part),
                                       read.item->bytes[read.part], size);
  }
  return MakeWaves(scratch, lot->items);
}

std::vector<Wave> Pass::MakeWaves(Scratch& scratch, std::span<Item> items) const {
  if (by_label_) {
    const auto blocks = std::partition(items.begin(), items.end(), [](const Item& item) {
      return item.entry->segment == nullptr;
    });
    std::sort(blocks, items.end(), [](const Item& a, const Item& b) {
      return a.entry->entry().box.End(0, false) < b.entry->entry().box.End(0, false);
    });
  }
  const size_t most_large = std::min<size_t>(scratch.budget().limit() / 4096, size_t{1} << 23);
  ScanPart* uploaded = scratch.Take<ScanPart>(items.size());
  std::vector<ScanPart> parts;
  parts.reserve(items.size());
  std::vector<Wave> waves;
  for (const Item& item : items) {
    const uint32_t large = with_payload_ ? item.entry->most_large : 0;
    if (waves.empty() || waves.back().count == kMaxWaveParts ||
        waves.back().most_large + large > most_large) {
      waves.push_back({uploaded + parts.size()});
    }
    Wave& wave = waves.back();
    ScanPart& part = parts.emplace_back(item.entry->part);
    if (part.is_block) {
      part.columns = item.bytes[kColumns].get();
      part.payload = item.bytes[kPayload].get();
    }
    part.first_tile = wave.tiles;
    wave.tiles += part.tiles();
    if (!part.is_block) wave.hot_tiles += part.tiles();
    wave.most_large += large;
    ++wave.count;
  }
  scratch->Upload(uploaded, parts.data(), parts.size() * sizeof(ScanPart));
  return waves;
}

void Pass::ForEachWave(absl::FunctionRef<bool(Scratch&, const Wave&)> visit) {
  const auto visit_all = [&](const std::vector<Wave>& waves) {
    return std::all_of(waves.begin(), waves.end(), [&](const Wave& wave) {
      scratch_.CheckInterruption();
      Scratch own = scratch_.Nested();
      return visit(own, wave);
    });
  };
  if (stays()) return void(visit_all(waves_));

  // Each lot is let go of when it is done, so that the cache can give its room to the next.
  size_t next = 0;
  const auto start_next = [&]() -> std::shared_ptr<Lot> {
    if (next == later_.size()) return nullptr;
    const size_t end = next < cached_ ? cached_ : later_.size();
    const size_t most = next < cached_ ? HeldBytes(scratch_) / 3 : ReadBytes(scratch_);
    std::vector<Item> items;
    for (size_t bytes = 0; next < end && bytes < most; ++next) {
      bytes += MissingBytes(items.emplace_back(later_[next]));
    }
    return Start(std::move(items));
  };
  // One lot is read while the one before it is uploaded and scanned.
  for (std::shared_ptr<Lot> lot = start_next(); lot != nullptr;) {
    Scratch own = scratch_.Nested();
    const std::shared_ptr<Lot> current = std::exchange(lot, start_next());
    if (!visit_all(Finish(own, current))) return;
  }
}

}  // namespace headcount::HEADCOUNT_BACKEND
