// Counters of many shapes, over thirty days. sweep_peer.py makes the same from another hash.
#pragma once

#include "bench/streams.h"

namespace headcount::suite {

struct Shape {
  size_t events() const { return keys * groups * windows; }
  // Such as "30 keys x 1000 groups x 720 windows, string, last of 8, shuffled, values".
  std::string Name() const;

  size_t keys;  // In each cell.
  size_t groups;
  size_t windows;
  bool has_strings;
  // With 8, the other dimensions follow from "group", which queries filter and group by.
  size_t dimensions;
  bool is_group_last;
  bool is_shuffled;
  bool has_values;
};

// Two dozen, of at most so many events each.
std::vector<Shape> Shapes(size_t most_events);

struct ShapeStream {
  Stream stream;
  uint64_t distinct = 0;
};
ShapeStream MakeStream(const Shape& shape);

inline constexpr int64_t kShapeDays = 30;
// 2023-12-19, a multiple of thirty days.
inline constexpr int64_t kShapeStart = 657 * kShapeDays * 86'400;
std::string LabelText(const Shape& shape, uint64_t number);

}  // namespace headcount::suite
