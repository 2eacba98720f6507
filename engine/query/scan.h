// Pins the cells of a query as they were at one moment, and brings them before kernels in waves.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/query/parts.h"

namespace headcount::HEADCOUNT_BACKEND {

class DeviceTable;
class HotTable;

struct ScanSource {
  DeviceTable* table;
  uint32_t side;
  SourceView view;
  std::shared_ptr<const Windows> windows;
};

// In ScanPart::watched. None if the part lacks the dimension.
inline uint16_t BitOf(uint32_t dimension, const ScanPart& part) {
  return dimension < part.dimensions ? 1U << dimension : 0;
}

// A part that the bounds do not rule out.
struct ScanEntry {
  const ScanSource* source;
  const Segment* segment;  // Null for a hot table's, whose part is complete.
  uint32_t block;
  ScanPart part;
  uint32_t most_large;                        // No more of its sketches are large.
  std::array<uint32_t, kBlockParts> bytes{};  // To read. A hot table's are in memory.

  const BlockEntry& entry() const { return segment->blocks[block]; }
};
using Entries = std::vector<const ScanEntry*>;

// It lasts as long as the Scratch that it was made with.
class Scan {
 public:
  // The last side starts at `read_from`, if that is given. Throws Refusal if the query is not valid
  // for its tables.
  Scan(Scratch& scratch, std::span<const Side* const> sides, std::span<const std::string> by,
       std::optional<int64_t> read_from);
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;

  const QueryShape& shape() const { return shape_; }
  const std::vector<ScanSource>& sources() const { return sources_; }

  Entries All() const {
    return Choose({}, [](const ScanEntry& /*entry*/) { return true; });
  }
  // `keep` is asked about blocks only.
  Entries Choose(std::optional<uint32_t> side,
                 absl::FunctionRef<bool(const ScanEntry&)> keep) const;

  // The first and the last start of a side's windows, if it has cells and windows.
  std::optional<Bounds> FindWindows(Scratch& scratch, uint32_t side) const;

 private:
  struct Pinned;

  // Nothing if a table has gained a dimension meanwhile.
  std::vector<Pinned> Pin(Scratch& scratch, std::span<const Side* const> sides,
                          std::span<const std::string> by, std::optional<int64_t> read_from);
  void AddHistory(const Pinned& pinned, const ScanSource& source, const SourceView* view);
  // Completes the view, and rules out more of the entries from `first` on.
  void AddConditions(Scratch& scratch, const Pinned& pinned, const Schema& schema, size_t first,
                     SourceView& view);

  QueryShape shape_;
  std::vector<ScanSource> sources_;
  std::vector<ScanEntry> entries_;
};

// Some parts, on their way through the back end's memory. Those in the cache come first.
class Pass {
 public:
  // `by_label` has each wave go through its blocks in order of their first label, so that a thread
  // meets the same groups in one segment after another.
  Pass(Scratch& scratch, const Entries& entries, bool with_payload, bool by_label = false);

  // The most to read at once.
  static size_t ReadBytes(const Scratch& scratch) {
    return std::min<size_t>(scratch.budget().limit() / 32, size_t{128} << 20);
  }

  // Whether all are in memory until `scratch` ends. Otherwise each ForEachWave reads them anew.
  bool stays() const { return later_.empty(); }
  // Stops when `visit` gives false.
  void ForEachWave(absl::FunctionRef<bool(Scratch&, const Wave&)> visit);

 private:
  struct Item {
    const ScanEntry* entry;
    std::array<DeviceBytes, kBlockParts> bytes;
  };

  struct Lot;

  bool Wants(const Item& item, BlockPart part) const;
  size_t MissingBytes(const Item& item) const;
  void Find(std::span<Item> items) const;
  // Finds the items in the cache, and starts to read what is not there.
  std::shared_ptr<Lot> Start(std::vector<Item> items) const;
  // Brings them into the back end's memory, for as long as `scratch` lasts.
  std::vector<Wave> Finish(Scratch& scratch, const std::shared_ptr<Lot>& lot) const;
  std::vector<Wave> MakeWaves(Scratch& scratch, std::span<Item> items) const;

  Scratch& scratch_;
  const bool with_payload_;
  const bool by_label_;
  std::vector<Wave> waves_;  // If they stay.
  std::vector<Item> later_;  // If not. They hold nothing yet.
  size_t cached_ = 0;        // How many of those, from the first, were in the cache.
};

}  // namespace headcount::HEADCOUNT_BACKEND
