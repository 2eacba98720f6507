// Questions that an engine answers, and their results. headcount.proto says what each means.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/budget.h"
#include "engine/fragment.h"
#include "engine/selection.h"
#include "engine/sketch/joint.h"
#include "engine/timeline.h"

namespace headcount {

class Table;
struct History;

struct Source {
  std::shared_ptr<Table> table;
  // Earlier windows are not read, whether or not they have been removed yet.
  int64_t retained_from = Span().start;
  // If given, it is read in place of the table's own, and the hot table is not read.
  std::shared_ptr<const History> only;
};

// The union of the selected cells of some tables. In a dimension that one lacks, its label is null.
struct Side {
  std::vector<Source> sources;
  Selection selection;
  // Dimensions that may be named even if no table has them.
  std::vector<Dimension> assumed;
};

// Held at once.
inline constexpr size_t kMaxResultRows = size_t{1} << 24;
// Groups times steps, whether or not the rows are returned.
inline constexpr uint64_t kMaxExaminedRows = uint64_t{1} << 31;

struct Query {
  Side side;
  std::vector<std::string> by;
  // Polled now and then; an error ends the query.
  std::function<absl::Status()> interrupted;
};

enum class Measure : uint8_t { kDistinct, kEvents, kSum };

struct CountResult;

struct CountQuery : Query {
  Stepping stepping;
  uint32_t top = 0;
  Measure measure = Measure::kDistinct;
  uint64_t at_least = 0;
  uint64_t limit = 0;
  // If given, it may be handed the first rows early, so that a long answer is never held whole. The
  // result then has only the rest.
  std::function<absl::Status(const CountResult&)> take_early;
};

// What each step of b is held against.
enum class Pairing : uint8_t {
  kWholeOfA,
  kSameStep,
  kEarlierSteps,  // The same step of a, and each before it.
};

// `side` is a. Unless it is taken whole, both sides must have the same range.
struct OverlapQuery : Query {
  Side b;
  Stepping stepping;
  Pairing pairing = Pairing::kWholeOfA;
  // With kEarlierSteps, the most steps that may lie from a's to b's.
  uint32_t reach = UINT32_MAX;
};

struct DistributionQuery : Query {
  std::vector<double> quantiles;
};

// The cells of a selection, united into the cells of a coarser table.
struct ExtractQuery : Query {
  int64_t window_seconds = 0;
  int max_precision = kMaxPrecision;
  // If not 0, a multiple of the window, and the cells come in order of such spans of time first.
  int64_t partition_seconds = 0;
  // If given, those of that length, with the wide ones among them.
  std::shared_ptr<const Windows> windows;
  // In their place, those that the only source has when it is read.
  bool has_own_windows = false;
  // With `every`, in place of all the above: the windows are steps, and come in order.
  Stepping stepping;
};

// What a query reads, once it is known that its tables can be read together.
struct QueryShape {
  struct OfSource {
    const Schema* own;
    Schema read;  // With the dimensions that it lacks after its own.
  };

  std::vector<OfSource> sources;  // Side after side.
  std::vector<Dimension> by;
};
absl::StatusOr<QueryShape> ShapeOf(std::span<const Side* const> sides,
                                   std::span<const std::string> by);

template <typename Row>
struct Rows {
  std::vector<Dimension> by;
  Timeline timeline;
  Array<Row> rows;
  Array<int64_t> keys;  // A word per row and dimension.
  TextList text;        // The strings that those words number.
  Charge charge;

  LabelView LabelOf(size_t row, size_t dimension) const {
    return ListedLabel(by[dimension].type, keys[row * by.size() + dimension], text);
  }
};

struct CountRow {
  uint32_t step;
  uint32_t group;  // Its place in the order of labels.
  Estimate count;
  Totals totals;
  bool imported;
};

struct OverlapRow {
  uint32_t step;
  uint32_t group;
  Estimate a;
  Estimate b;
  Estimate either;
  Parts parts;
  uint32_t step_of_a;  // 0 if a is taken whole.
};

struct CountResult : Rows<CountRow> {
  // If cumulative, for each row: the keys before its step as a, and its step's as b.
  Array<Parts> arrivals;
};

using OverlapResult = Rows<OverlapRow>;

struct DistributionResult {
  uint64_t groups = 0;
  uint64_t events = 0;
  // Bin i counts the groups whose distinct count takes i bits to write.
  std::vector<uint64_t> bins;
  std::vector<uint64_t> quantiles;
  double entropy_bits = 0;
  bool exact = true;
  bool imported = false;
};

}  // namespace headcount
