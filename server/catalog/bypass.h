// Decides when large groups of batches skip a counter's hot table, and go straight into segments.
//
// A hot table pays when rows find their cells in it. When most make new ones, as in a backfill, it
// only delays the flush that sorts them. The evidence is what the hot table did with the last large
// group, so it gets one now and then: at first soon, and more rarely while the answer stays.
#pragma once

#include <algorithm>
#include <cstdint>

namespace headcount::server {

class Bypass {
 public:
  // Whether the next large group should skip the hot table.
  bool is_open() const { return left_ > 0; }

  // A large group has gone into a hot table that was large too, and this share of the way to full.
  void NoteAdded(uint64_t rows, uint64_t new_cells, double fullness) {
    if (left_ < 0) return void(++left_);
    // If all the stream's cells could fit in the table, at least that share of rows would find
    // theirs.
    const bool is_wasted =
        static_cast<double>(new_cells) >= std::max(0.4, 1 - fullness) * static_cast<double>(rows);
    left_ = is_wasted ? next_ : 0;
    next_ = is_wasted ? std::min(4 * next_, kMostGroups) : kFirstGroups;
  }

  // No segments stand for a failure. That, or rows that are strewn over many partitions, leaves the
  // next groups to the hot table.
  void NoteWritten(uint64_t rows, uint64_t segments) {
    const bool is_worthwhile = segments > 0 && (segments <= 2 || rows / segments >= kLeastRows);
    left_ = is_worthwhile ? left_ - 1 : -kMostGroups;
  }

 private:
  static constexpr int kFirstGroups = 8;
  static constexpr int kMostGroups = 64;
  static constexpr uint64_t kLeastRows = 8192;  // Of a segment.

  int left_ = 0;  // Groups to bypass or, if negative, to add whatever they show.
  int next_ = kFirstGroups;
};

}  // namespace headcount::server
