// What all kinds of query share: finding their counters and range, and saying what a reply covers.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

// Well under gRPC's default limit of 4 MiB, whatever the last row adds.
inline constexpr size_t kMessageBytes = size_t{1} << 20;

using Names = google::protobuf::RepeatedPtrField<std::string>;

absl::StatusOr<Stepping> ParseStepping(const std::string& every, const std::string& zone,
                                       const v1::Selection& selection);

class QueryScope {
 public:
  QueryScope(const Catalog& catalog, const Names& by, const Interrupted& interrupted)
      : catalog_(catalog), by_(by.begin(), by.end()), interrupted_(interrupted) {}

  // The last side is the one that steps go through.
  absl::Status AddSide(const Names& counters, const v1::Selection& selection);
  // For steps that go through both. A side with no range takes the other's.
  absl::Status AddSteppedSides(const v1::Side& a, const v1::Side& b);
  // For a `last`, whose final step ends with the current window. If a rolling count would reach
  // from there into the middle of a wide window, the step goes on to its own end instead.
  void FinishLastStep(const Stepping& stepping);
  // Fills in what every query has. `b` takes the second side.
  absl::Status Prepare(const Stepping& stepping, Query& query, Side* b = nullptr);

  const Schema& schema() const { return sides_.front().sources.front().table->schema(); }
  // `timeline` counts only if the query has steps.
  v1::ResultInfo Info(const Timeline& timeline = {}) const;

  // Sets a row's `open` and `past_retention`.
  template <typename Row>
  void Mark(Row& row, const Timeline& timeline = {}, size_t step = 0, size_t step_of_a = 0) const {
    for (size_t i = 0; i < sides_.size(); ++i) {
      const bool is_last = i + 1 == sides_.size();
      const Span read = has_steps_ && (is_last || steps_both_)
                            ? timeline.reads[is_last ? step : step_of_a]
                            : sides_[i].selection.range;
      row.set_open(row.open() || read.end > settled_[i].end);
      row.set_past_retention(
          row.past_retention() ||
          (read.has_start() ? read.start < settled_[i].start : is_cut_short_[i]));
    }
  }

 private:
  const Catalog& catalog_;
  const std::vector<std::string> by_;
  const Interrupted& interrupted_;
  const int64_t now_ = catalog_.clock().Now();
  std::vector<Side> sides_;
  std::vector<Span> settled_;  // For each side, the windows that are whole and have ended.
  std::vector<bool> is_cut_short_;
  std::vector<int64_t> windows_of_last_;  // Of the counters that `last` selects from.
  std::vector<Dimension> dimensions_;
  bool has_steps_ = false;
  bool steps_both_ = false;
};

}  // namespace headcount::server
