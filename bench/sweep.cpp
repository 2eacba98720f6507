// Ingest and each kind of query on each shape, through gRPC and beside DuckDB, and then the worst
// ratios.
#include "bench/shapes.h"

namespace headcount::suite {
namespace {

constexpr size_t kWorst = 10;
// Below this, a ratio says more about the cost of a call than about the work.
constexpr double kLeastPeerSeconds = 0.01;

struct Ratio {
  double times_as_fast;
  std::string row;
};

struct Question {
  const char* name;
  std::function<bool()> is_answered_right;
};

std::vector<Question> QuestionsOf(const client::Client& client, const Shape& shape,
                                  uint64_t distinct) {
  v1::CountRequest all;
  all.add_counters("sweep");
  const auto count = [&](const v1::CountRequest& request, size_t rows, size_t events) {
    return [&client, request, rows, events] {
      const v1::CountResponse reply = Must(client.Count(request));
      uint64_t sum = 0;
      for (const v1::CountRow& row : reply.rows()) sum += row.events();
      return std::cmp_equal(reply.rows_size(), rows) && sum == events;
    };
  };
  const size_t events = shape.events();
  const size_t of_group = events / shape.groups;
  const size_t top = std::min<size_t>(100, shape.groups);
  v1::CountRequest ranking = all;
  ranking.add_by("group");
  ranking.set_top(top);
  v1::CountRequest one = all;
  v1::Filter& filter = *one.mutable_selection()->add_where();
  filter.set_dimension("group");
  filter.add_labels()->set_text(LabelText(shape, 1));
  v1::DistributionRequest spread;
  spread.add_counters("sweep");
  spread.add_by("group");
  v1::OverlapRequest overlap;
  for (v1::Side* side : {overlap.mutable_a(), overlap.mutable_b()}) {
    side->add_counters("sweep");
    *side->mutable_selection() = one.selection();
  }
  overlap.mutable_b()->mutable_selection()->mutable_where(0)->set_exclude(true);

  std::vector<Question> questions = {
      {"all",
       [=, &client] {
         return IsNear(Must(client.Count(all)).rows(0).count().distinct(), distinct);
       }},
      {"top 100", count(ranking, top, top * of_group)},
      {"one group", count(one, 1, of_group)},
      {"distribution",
       [=, &client] { return Must(client.Distribution(spread)).groups() == shape.groups; }},
      {"overlap", [=, &client] {
         return IsNear(Must(client.Overlap(overlap)).rows(0).either().distinct(), distinct);
       }}};
  if (shape.windows == 1) return questions;
  all.set_every("1d");
  questions.push_back({"each day", count(all, kShapeDays, events)});
  all.set_rolling("7d");
  // The first six days reach back before the start.
  questions.push_back(
      {"7-day rolling", count(all, kShapeDays, events / kShapeDays * (7 * kShapeDays - 21))});
  return questions;
}

void Measure(const Settings& settings, const Shape& shape, std::vector<Ratio>& ratios) {
  const PeerTimes peers = RunPeerScript(
      "sweep_peer.py",
      fmt::format("{} {} {} {:d} {} {:d} {:d}", shape.keys, shape.groups, shape.windows,
                  shape.has_strings, shape.dimensions, shape.is_shuffled, shape.has_values));
  const auto report = [&](const std::string& row, double seconds, const std::string& figure) {
    if (!peers.contains(row)) return Report("  " + row, figure, "");
    const double theirs = peers.at(row).at("DuckDB");
    Report("  " + row, figure,
           fmt::format("{:.2f} times DuckDB, {}", theirs / seconds, Millis(theirs)));
    if (std::max(theirs, seconds) < kLeastPeerSeconds) return;
    ratios.push_back({theirs / seconds, fmt::format("{}: {}", row, shape.Name())});
  };
  fmt::print("{}\n", shape.Name());
  const ShapeStream made = MakeStream(shape);
  const Daemon daemon(settings, true);
  const double rate = Send(daemon.client(), made.stream, "sweep").rate;
  report("ingest", static_cast<double>(shape.events()) / rate, Rate(rate));
  Must(daemon.client().Compact("sweep"));
  for (const Question& question : QuestionsOf(daemon.client(), shape, made.distinct)) {
    const double seconds =
        MedianSeconds(3, [&] { Expect(question.is_answered_right(), question.name); });
    report(question.name, seconds, Millis(seconds));
  }
}

}  // namespace

void RunSweep(const Settings& settings) {
  std::vector<Ratio> ratios;
  for (const Shape& shape : Shapes(settings.events / 4)) {
    if (settings.Wants(shape.Name())) Measure(settings, shape, ratios);
  }
  std::ranges::sort(ratios, {}, &Ratio::times_as_fast);
  if (!ratios.empty()) fmt::print("\nThe worst, in times DuckDB's speed:\n");
  for (const Ratio& ratio : std::span(ratios).first(std::min(kWorst, ratios.size()))) {
    fmt::print("{:6.2f}  {}\n", ratio.times_as_fast, ratio.row);
  }
}

}  // namespace headcount::suite
