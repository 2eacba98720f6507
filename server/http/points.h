// Which points answer a remote read, so that Prometheus finds the right one at each evaluation.
//
// Prometheus asks from one look-back before its first evaluation, and takes the latest point within
// a look-back of each. So points follow its step from the start, and each has the value of the
// evaluation that will take it. With no step, or for a function over time, they fall on
// whole minutes and on the end.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "prometheus/remote_read.pb.h"

namespace headcount::server {

// In milliseconds.
struct Point {
  int64_t stamp;
  int64_t time;  // Of its value. They never fall.
};

// Whether it asks only which series there are. It then has a point at each end.
inline bool WantsOnlyLabels(const remote::Query& query) {
  return query.hints().function() == "series";
}

absl::StatusOr<std::vector<Point>> PointsOf(const remote::Query& query, int64_t look_back);

}  // namespace headcount::server
