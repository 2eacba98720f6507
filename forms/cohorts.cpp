// headcount cohorts: rows for programs, and a heat map for a person.
#include <cmath>
#include <map>

#include "forms/frame.h"
#include "forms/requests.h"
#include "forms/selection.h"

namespace headcount::forms {
namespace {

// Points of error from which a rate is marked as rough.
constexpr double kRoughMargin = 0.02;

// The triangle of one group.
class HeatMap {
 public:
  void Add(const Frame& frame, const v1::CohortRow& row) {
    if (row.age() == 0) {
      lines_.push_back({frame.Time(row.cohort()), Grouped(std::to_string(row.size().distinct()))});
    }
    ages_ = std::max(ages_, row.age() + 1);
    if (row.size().distinct() == 0) return;
    const double margin = std::max(row.rate_upper() - row.rate(), row.rate() - row.rate_lower());
    widest_margin_ = std::max(widest_margin_, margin);
    const char mark = row.open() || row.past_retention() ? '*' : margin >= kRoughMargin ? '~' : ' ';
    has_partial_ |= mark == '*';
    if (row.age() > 0 || row.rate() < 0.99) hottest_ = std::max(hottest_, row.rate());
    lines_.back().cells.emplace_back(row.rate(), mark);
  }

  void Draw(Output& output) const {
    size_t time_width = 0;
    size_t size_width = 4;
    for (const Line& line : lines_) {
      time_width = std::max(time_width, line.cohort.size());
      size_width = std::max(size_width, line.size.size());
    }
    const auto start = [&](std::string_view cohort, std::string_view size) {
      return fmt::format("{:<{}}  {:>{}} ", cohort, time_width, size, size_width);
    };
    std::string header = start("cohort", "size");
    for (uint32_t age = 0; age < ages_; ++age) header += fmt::format("{:>6} ", age);
    output.AddLine(header);
    for (const Line& line : lines_) {
      std::string text = start(line.cohort, line.size);
      for (const auto& [rate, mark] : line.cells) text += Cell(rate, mark);
      output.AddLine(text);
    }
    if (widest_margin_ > 0) {
      output.AddLine(
          fmt::format("Rates are within ±{:.1f} points{}; --output csv gives each interval.",
                      std::ceil(1000 * widest_margin_) / 10,
                      widest_margin_ >= kRoughMargin ? ", and ~ marks ±2 or more" : ""));
    }
    if (has_partial_) output.AddLine("* The step is unfinished, or partly past retention.");
  }

 private:
  struct Line {
    std::string cohort;
    std::string size;
    std::vector<std::pair<double, char>> cells;
  };

  std::string Cell(double rate, char mark) const {
    constexpr int kBlues[] = {255, 195, 153, 117, 75, 33, 26, 19};
    std::string text = fmt::format("{:>5.1f}%{}", 100 * rate, mark);
    if (const char* plain = std::getenv("NO_COLOR"); plain != nullptr && *plain != 0) return text;
    const int64_t level = std::lround(7 * std::min(rate / std::max(hottest_, 1e-9), 1.0));
    return fmt::format("\x1b[48;5;{};38;5;{}m{}\x1b[0m", kBlues[level], level < 5 ? 16 : 231, text);
  }

  std::vector<Line> lines_;
  uint32_t ages_ = 0;
  double hottest_ = 0;  // Leaving out a cohort's own step, if that has all its keys.
  double widest_margin_ = 0;
  bool has_partial_ = false;
};

Row RowOf(const Frame& frame, const v1::CohortRow& given) {
  Row row = frame.Begin(given);
  row.insert(row.end() - 1, {{"cohort", Field::Kind::kCode, frame.Time(given.cohort())},
                             Field::Number("age", given.age())});
  row.insert(row.end(),
             {EstimateField("size", given.size()), EstimateField("retained", given.retained()),
              Field::Real("rate", given.rate()), Field::Real("rate_lower", given.rate_lower()),
              Field::Real("rate_upper", given.rate_upper())});
  frame.End(given, row);
  return row;
}

}  // namespace

absl::Status Cohorts(const Context& context) {
  HEADCOUNT_ASSIGN(const v1::CohortsRequest request, CohortsRequest(context.arguments));
  Frame frame(context);
  std::vector<std::pair<std::string, HeatMap>> maps;
  size_t next = 0;  // Every step has every group, in the same order.
  bool has_any = false;
  HEADCOUNT_TRY(context.api.Cohorts(request, [&](const v1::CohortsResponse& response) {
    frame.Note(response);
    for (const v1::CohortRow& given : response.rows()) {
      has_any |= given.retained().distinct() > 0;
      const Row row = RowOf(frame, given);
      if (!context.output.is_decorated()) {
        context.output.Add(row);
        continue;
      }
      if (given.age() == 0 && given.start().seconds() == frame.info().start().seconds()) {
        std::string& title = maps.emplace_back().first;
        for (const Field& label : std::span(row).first(given.group_size())) {
          title += fmt::format("{} {}  ", Printable(label.name), context.output.Shown(label));
        }
      }
      maps[next++ % maps.size()].second.Add(frame, given);
    }
    return context.output.status();
  }));
  context.output.AddHeader(RowOf(frame, frame.Blank<v1::CohortRow>()));
  for (const auto& [title, map] : maps) {
    if (!title.empty()) context.output.AddLine("\n" + title);
    map.Draw(context.output);
  }
  frame.ShowRange();
  if (!has_any) HintAtWhere(context);
  return absl::OkStatus();
}

}  // namespace headcount::forms
