#include "engine/selection.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "common/status.h"

namespace headcount {
namespace {

constexpr size_t kMaxFilters = 64;
constexpr size_t kMaxFilterLabels = 100'000;

}  // namespace

absl::StatusOr<Label> Conform(const Label& label, const Dimension& dimension) {
  const auto* text = std::get_if<std::string>(&label);
  if (label.index() == 0 || (text != nullptr && text->empty())) return Label();
  if (dimension.type == LabelType::kString) {
    if (text == nullptr) return Invalid("dimension {} takes string labels", Quoted(dimension.name));
    if (text->size() > kMaxLabelBytes) {
      return Invalid("a label of {} is longer than {} bytes", Quoted(dimension.name),
                     kMaxLabelBytes);
    }
    return label;
  }
  int64_t number = text == nullptr ? std::get<int64_t>(label) : 0;
  if ((text != nullptr && !absl::SimpleAtoi(*text, &number)) || number == kNullInt) {
    return Invalid("dimension {} takes int labels above -2^63, not {}", Quoted(dimension.name),
                   Quoted(text != nullptr ? *text : std::to_string(number)));
  }
  return Label(number);
}

absl::Status Selection::Check(const Schema& schema) const {
  if (where.size() > kMaxFilters) return Invalid("where: at most {} filters", kMaxFilters);
  size_t labels = 0;
  for (const Filter& filter : where) {
    HEADCOUNT_ASSIGN(const size_t d, schema.Find(filter.dimension));
    if (filter.labels.empty()) {
      return Invalid("where: the filter on {} names no label", Quoted(filter.dimension));
    }
    labels += filter.labels.size();
    if (labels > kMaxFilterLabels) return Invalid("where: at most {} labels", kMaxFilterLabels);
    for (const Label& label : filter.labels) {
      HEADCOUNT_TRY(Conform(label, schema.dimensions[d]).status());
    }
  }
  if (range.has_start()) HEADCOUNT_TRY(CheckBoundary(range.start, schema.window_seconds, "start"));
  if (range.has_end()) HEADCOUNT_TRY(CheckBoundary(range.end, schema.window_seconds, "end"));
  if (range.start >= range.end) return Invalid("the range must end after it starts");
  return absl::OkStatus();
}

void Box::Include(const Box& other) {
  for (size_t d = 0; d < least.size(); ++d) {
    if (other.least[d] < least[d]) least[d] = other.least[d];
    if (other.most[d] > most[d]) most[d] = other.most[d];
  }
  first_window = std::min(first_window, other.first_window);
  last_window = std::max(last_window, other.last_window);
}

Predicate::Predicate(const Selection& selection, const Schema& schema) : range(selection.range) {
  for (const Filter& filter : selection.where) {
    const uint32_t d = *schema.Find(filter.dimension);
    const Dimension& dimension = schema.dimensions[d];
    Term term{d, dimension.type == LabelType::kString, filter.exclude, {}};
    for (const Label& label : filter.labels) term.labels.push_back(*Conform(label, dimension));
    std::ranges::sort(term.labels);
    term.labels.erase(std::ranges::unique(term.labels).begin(), term.labels.end());
    terms.push_back(std::move(term));
  }
}

Match Predicate::Test(const Box& box) const {
  if (box.last_window < range.start || box.first_window >= range.end) return Match::kNone;
  bool takes_all = box.first_window >= range.start && box.last_window < range.end;
  for (const Term& term : terms) {
    const Label& least = box.least[term.dimension];
    const Label& most = box.most[term.dimension];
    const auto first = std::ranges::lower_bound(term.labels, least);
    const bool names_none = first == term.labels.end() || *first > most;
    const bool names_all = !names_none && least == most;
    if (term.exclude ? names_all : names_none) return Match::kNone;
    takes_all &= term.exclude ? names_none : names_all;
  }
  return takes_all ? Match::kAll : Match::kSome;
}

}  // namespace headcount
