// The first half of every query: the selected cells as they were at one moment, in groups.
#pragma once

#include <optional>

#include "engine/query/slices.h"
#include "engine/query/unions.h"
#include "engine/table/state.h"

namespace headcount::HEADCOUNT_BACKEND {

// The keys of the groups, in order of label.
struct GroupKeys {
  Words words;
  Permutation order;
  const uint32_t* starts;

  HEADCOUNT_DEVICE const int64_t* operator[](uint32_t group) const {
    return words[order[starts[group]]];
  }
  HEADCOUNT_DEVICE void CopyKey(uint32_t group, int64_t* keys, size_t row) const {
    for (uint32_t word = 0; word < words.used; ++word) {
      keys[row * words.used + word] = (*this)[group][word];
    }
  }
};

struct GroupingOptions {
  // Whether spans of the last side will be asked for.
  bool by_time = false;
  // Where the last side starts, if before its selection does.
  std::optional<int64_t> read_from;
  // If not 0, the start of the window of this length is the last word of a group's key.
  int64_t group_window = 0;
};

class GroupedCells {
 public:
  // Throws Refusal if the query is not valid for its tables.
  GroupedCells(Scratch& scratch, std::span<const Side* const> sides,
               std::span<const std::string> by, const GroupingOptions& options);
  GroupedCells(const GroupedCells&) = delete;
  GroupedCells& operator=(const GroupedCells&) = delete;

  const GroupLabels& labels() const { return labels_; }
  uint32_t cells() const { return members_.longest; }
  // With no dimensions there is one, even if it has no cells.
  uint32_t groups() const { return groups_; }
  GroupKeys keys() const { return keys_; }

  // The steps over the last side.
  Timeline LayOutSteps(const Stepping& stepping) const;

  // The union of a side's cells, for each span and each group of the slice. Both ends of the spans
  // ascend. Without by_time, the only span is taken as all time.
  const Cell* Unions(Scratch& scratch, const Slice& slice, uint32_t side,
                     std::span<const Span> spans, int max_precision = kMaxPrecision) const;

 private:
  // Waits for the work that reads the sketches before it lets go of them.
  struct Leases {
    ~Leases() { device->Wait(); }
    Device* device;
    std::vector<Lease> held;
  };

  Leases leases_;
  const Side& last_side_;
  GroupLabels labels_;
  Members members_{};
  uint32_t groups_ = 0;
  GroupKeys keys_{};
  const int64_t* moments_ = nullptr;  // For each member in order: its side and window.
  std::optional<Span> data_;
};

}  // namespace headcount::HEADCOUNT_BACKEND
