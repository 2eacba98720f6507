// The plan of each kind of query. All throw Refusal.
#pragma once

#include "absl/strings/str_cat.h"
#include "engine/query/grouped_cells.h"

namespace headcount::HEADCOUNT_BACKEND {

CountResult RunCount(Scratch& scratch, const CountQuery& query);
OverlapResult RunOverlap(Scratch& scratch, const OverlapQuery& query);
DistributionResult RunDistribution(Scratch& scratch, const DistributionQuery& query);
absl::Status RunExtract(Scratch& scratch, const ExtractQuery& query,
                        const std::function<absl::Status(Fragment)>& take, size_t fragment_bytes);
uint64_t RunCountGroups(Scratch& scratch, const ExtractQuery& query);
Census RunCensus(Scratch& scratch, std::span<const int64_t> keys);

inline void LimitRows(size_t rows) {
  if (rows <= kMaxResultRows) return;
  throw Refusal{absl::InvalidArgumentError(absl::StrCat(
      "the answer has more than ", kMaxResultRows, " rows; select fewer, or use top or limit"))};
}

inline void LimitExamined(size_t steps, const Groups& groups) {
  if (steps * (groups.first + groups.count) <= kMaxExaminedRows) return;
  throw Refusal{absl::InvalidArgumentError(
      "the query has more than 2^31 groups times steps; select fewer, or use longer steps")};
}

HEADCOUNT_DEVICE void CopyKey(const GroupTable& table, uint32_t group, int64_t* keys, size_t row) {
  const uint32_t width = table.layout.width();
  for (uint32_t w = 0; w < width; ++w) keys[row * width + w] = table.KeyOf(group)[w];
}

template <typename Row>
size_t BytesPerRow(const Rows<Row>& result, size_t extra_bytes) {
  return sizeof(Row) + result.by.size() * sizeof(int64_t) + extra_bytes;
}

template <typename Row>
void SetTimeline(const Scratch& scratch, Rows<Row>& result, Timeline timeline) {
  result.charge.Add(scratch.budget(), 2 * timeline.steps.size() * sizeof(Span));
  result.timeline = std::move(timeline);
}

// Makes room for so many rows in all, with `extra_bytes` for each that the caller keeps beside
// them. An answer whose every row is held does this first, so that it is refused before the work.
template <typename Row>
void ReserveRows(const Scratch& scratch, Rows<Row>& result, size_t rows, size_t extra_bytes = 0) {
  LimitRows(rows);
  const size_t held = result.rows.capacity();
  if (rows <= held) return;
  rows = std::max(rows, held + held / 2);
  // Putting the rows in order at the end takes a number for each.
  const size_t bytes = BytesPerRow(result, extra_bytes) + sizeof(uint32_t);
  result.charge.Add(scratch.budget(), (rows - held) * bytes);
  result.rows.reserve(rows);
  result.keys.reserve(rows * result.by.size());
}

// Brings the rows of one slice to the host, with their labels. `keys` is used up.
template <typename Row>
void AppendRows(Scratch& scratch, Rows<Row>& result, const Row* rows, int64_t* keys,
                uint32_t count) {
  ReserveRows(scratch, result, result.rows.size() + count);
  const size_t width = result.by.size();
  for (size_t d = 0; d < width; ++d) {
    if (result.by[d].type != LabelType::kString) continue;
    const size_t before = result.text.bytes.size() + 8 * result.text.size();
    ListLabels(scratch, {keys + d, width, count}, result.text);
    result.charge.Add(scratch.budget(), result.text.bytes.size() + 8 * result.text.size() - before);
  }
  scratch.ReadInto(result.rows, rows, count);
  scratch.ReadInto(result.keys, keys, count * width);
}

// The places of the rows, in order of `before`.
template <typename Row, typename Before>
std::vector<uint32_t> OrderOf(const Array<Row>& rows, Before before) {
  std::vector<uint32_t> order(rows.size());
  for (uint32_t i = 0; i < order.size(); ++i) order[i] = i;
  if (!std::is_sorted(rows.begin(), rows.end(), before)) {
    std::sort(order.begin(), order.end(),
              [&](uint32_t a, uint32_t b) { return before(rows[a], rows[b]); });
  }
  return order;
}

// Keeps the rows of `width` items that `order` names.
template <typename T>
void Rearrange(Array<T>& items, size_t width, const std::vector<uint32_t>& order) {
  if (items.empty()) return;
  if (items.size() == order.size() * width && std::is_sorted(order.begin(), order.end())) return;
  Array<T> kept;
  kept.reserve(order.size() * width);
  for (const size_t row : order) {
    kept.insert(kept.end(), items.begin() + row * width, items.begin() + (row + 1) * width);
  }
  items = std::move(kept);
}

}  // namespace headcount::HEADCOUNT_BACKEND
