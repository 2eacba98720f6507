#include "engine/selection.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "common/status.h"

namespace headcount {
namespace {

constexpr size_t kMaxFilters = 64;
constexpr size_t kMaxFilterLabels = 100'000;

absl::Status CheckBetween(const Between& between, const Dimension& dimension) {
  HEADCOUNT_ASSIGN(const Label low, Conform(between.low, dimension));
  HEADCOUNT_ASSIGN(const Label high, Conform(between.high, dimension));
  if (low == Label() && high == Label()) {
    return Invalid("between: give {} a low end, a high end or both", Quoted(dimension.name));
  }
  if (high == Label() || low <= high) return absl::OkStatus();
  return Invalid("between: the low end of {} is above its high end{}", Quoted(dimension.name),
                 dimension.type == LabelType::kString ? "; strings compare byte by byte" : "");
}

Predicate::Term TermOf(const Filter& filter, const Schema& schema) {
  const uint32_t d = *schema.Find(filter.dimension);
  const Dimension& dimension = schema.dimensions[d];
  Predicate::Term term{d, dimension.type == LabelType::kString, filter.exclude, {}};
  term.is_range = filter.labels.empty();
  for (const Label& label : filter.labels) term.labels.push_back(*Conform(label, dimension));
  std::ranges::sort(term.labels);
  term.labels.erase(std::ranges::unique(term.labels).begin(), term.labels.end());
  if (!term.is_range) return term;

  Between ends;
  if (filter.between) {
    ends = {*Conform(filter.between->low, dimension), *Conform(filter.between->high, dimension)};
  } else if (term.pattern.emplace(filter.pattern.value_or(""), filter.pattern_sees_null)
                 .Matches(LabelView())) {
    term.labels = {Label()};
    return term;
  } else if (const auto bounds = term.pattern->Bounds(); bounds && term.is_text) {
    ends = {bounds->first, bounds->second};
  }
  const Label lowest = term.is_text ? Label(std::string(1, '\0')) : Label(kNullInt + 1);
  term.labels = {std::max(ends.low, lowest)};
  if (ends.high != Label()) term.labels.push_back(ends.high);
  return term;
}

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
    const int ways =
        !filter.labels.empty() + filter.pattern.has_value() + filter.between.has_value();
    if (ways != 1) {
      return Invalid(
          "where: the filter on {} {}", Quoted(filter.dimension),
          ways == 0 ? "names no label" : "has more than one of labels, pattern and between");
    }
    if (filter.pattern) HEADCOUNT_TRY(Pattern::Check(*filter.pattern));
    if (filter.between) HEADCOUNT_TRY(CheckBetween(*filter.between, schema.dimensions[d]));
    labels += filter.labels.size();
    if (labels > kMaxFilterLabels) return Invalid("where: at most {} labels", kMaxFilterLabels);
    for (const Label& label : filter.labels) {
      HEADCOUNT_TRY(Conform(label, schema.dimensions[d]).status());
    }
  }
  HEADCOUNT_TRY(Windows(schema.window_seconds).CheckRange(range));
  if (range.start >= range.end) return Invalid("the range must end after it starts");
  return absl::OkStatus();
}

const Label& Box::End(uint32_t dimension, bool is_high) const {
  static const Label kNull;
  return dimension < least.size() ? (is_high ? most : least)[dimension] : kNull;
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
  for (const Filter& filter : selection.where) terms.push_back(TermOf(filter, schema));
}

bool Predicate::has_patterns() const {
  return std::ranges::any_of(terms, [](const Term& term) { return term.pattern.has_value(); });
}

Match Predicate::Term::Names(const Label& least, const Label& most) const {
  if (!is_range) {
    const auto first = std::ranges::lower_bound(labels, least);
    if (first == labels.end() || *first > most) return Match::kNone;
    return least == most ? Match::kAll : Match::kSome;
  }
  const bool has_high = labels.size() > 1;
  if (most < labels[0] || (has_high && least > labels[1])) return Match::kNone;
  if (pattern) {
    if (least != most) return Match::kSome;
    return pattern->Matches(ViewOf(least)) ? Match::kAll : Match::kNone;
  }
  return least >= labels[0] && (!has_high || most <= labels[1]) ? Match::kAll : Match::kSome;
}

Match Predicate::Test(const Box& box) const {
  if (box.last_window < range.start || box.first_window >= range.end) return Match::kNone;
  bool takes_all = box.first_window >= range.start && box.last_window < range.end;
  for (const Term& term : terms) {
    const Match named = term.Names(box.End(term.dimension, false), box.End(term.dimension, true));
    if (named == (term.exclude ? Match::kAll : Match::kNone)) return Match::kNone;
    takes_all &= named != Match::kSome;
  }
  return takes_all ? Match::kAll : Match::kSome;
}

}  // namespace headcount
