#include "client/workload/load.h"

#include <map>

#include "absl/container/flat_hash_map.h"
#include "common/status.h"
#include "engine/cpu/thread_pool.h"

namespace headcount {
namespace {

constexpr size_t kPieceRows = size_t{1} << 16;
constexpr size_t kSampledGroups = 8;

absl::Status Compare(const Checked& checked) {
  const v1::Estimate& count = checked.row.count();
  const auto truth = static_cast<double>(checked.truth.census.distinct);
  // The interval spans about four standard errors.
  const double allowed = 1.25 * static_cast<double>(count.upper() - count.lower());
  if (checked.row.events() == checked.truth.events &&
      std::abs(static_cast<double>(count.distinct()) - truth) <= allowed) {
    return absl::OkStatus();
  }
  return Error(absl::StatusCode::kDataLoss,
               "wrong answer: {} distinct in {} events, where the truth is {} in {}",
               count.distinct(), checked.row.events(), truth, checked.truth.events);
}

}  // namespace

std::shared_ptr<const Events> Events::Generate(uint64_t first_row, size_t count,
                                               const Workload& keys,
                                               const std::optional<Workload>& groups) {
  const bool are_narrow =
      groups && groups->size > 0 && groups->size <= INT32_MAX &&
      (groups->shape == Workload::Shape::kUniform || groups->shape == Workload::Shape::kZipf);
  auto events = std::make_shared<Events>();
  events->keys.resize(count);
  events->groups.resize(groups && !are_narrow ? count : 0);
  events->narrow_groups.resize(are_narrow ? count : 0);
  on_cpu::RunTasks((count + kPieceRows - 1) / kPieceRows, [&](size_t piece) {
    const size_t begin = piece * kPieceRows;
    const size_t rows = std::min(kPieceRows, count - begin);
    keys.Fill(first_row + begin, std::span(events->keys).subspan(begin, rows));
    if (!groups) return;
    Array<int64_t> labels(rows);
    groups->Fill(first_row + begin, labels);
    if (are_narrow) {
      std::ranges::copy(labels, &events->narrow_groups[begin]);
    } else {
      std::ranges::copy(labels, &events->groups[begin]);
    }
  });
  return events;
}

client::Rows RowsOf(const std::shared_ptr<const Events>& events) {
  client::Rows rows{.keys = Column::Of(events->keys), .owner = events};
  if (!events->groups.empty()) rows.labels = {Column::Of(events->groups)};
  if (!events->narrow_groups.empty()) rows.labels = {Column::Of(events->narrow_groups)};
  return rows;
}

v1::CreateCounterRequest CounterFor(const std::string& name, bool has_groups) {
  v1::CreateCounterRequest request;
  request.set_name(name);
  request.mutable_schema()->set_key_type(v1::KEY_TYPE_INT);
  if (!has_groups) return request;
  v1::Dimension& dimension = *request.mutable_schema()->add_dimensions();
  dimension.set_name("group");
  dimension.set_type(v1::LABEL_TYPE_INT);
  return request;
}

absl::StatusOr<Truth> TruthOfAll(Engine& engine, const Events& events) {
  HEADCOUNT_ASSIGN(const Census census, engine.CountExactly(events.keys));
  return Truth{std::nullopt, events.keys.size(), census};
}

absl::StatusOr<std::vector<Truth>> TruthByGroup(Engine& engine, const Events& events,
                                                const std::vector<int64_t>* wanted) {
  absl::flat_hash_map<int64_t, std::vector<int64_t>> keys;
  for (size_t row = 0; row < events.keys.size(); ++row) {
    const int64_t group = events.GroupOf(row);
    if (wanted == nullptr || std::ranges::contains(*wanted, group)) {
      keys[group].push_back(events.keys[row]);
    }
  }
  std::vector<Truth> truths;
  for (const auto& [group, own] : keys) {
    HEADCOUNT_ASSIGN(const Census census, engine.CountExactly(own));
    truths.push_back({group, own.size(), census});
  }
  std::ranges::sort(truths, {}, &Truth::group);
  return truths;
}

absl::StatusOr<std::vector<Checked>> CheckCounter(const client::Client& client,
                                                  const std::string& counter,
                                                  const Events& events) {
  HEADCOUNT_ASSIGN(const auto engine, Engine::Open());
  std::vector<Truth> truths;
  if (events.has_groups()) {
    std::vector<int64_t> sample(kSampledGroups);
    for (size_t i = 0; i < kSampledGroups; ++i) {
      sample[i] = events.GroupOf(i * events.keys.size() / kSampledGroups);
    }
    HEADCOUNT_ASSIGN(truths, TruthByGroup(*engine, events, &sample));
  }
  HEADCOUNT_ASSIGN(truths.emplace_back(), TruthOfAll(*engine, events));

  std::vector<Checked> results;
  for (const Truth& truth : truths) {
    v1::CountRequest request;
    request.add_counters(counter);
    if (truth.group) {
      v1::Filter& filter = *request.mutable_selection()->add_where();
      filter.set_dimension("group");
      filter.add_labels()->set_number(*truth.group);
    }
    HEADCOUNT_ASSIGN(const v1::CountResponse response, client.Count(request));
    HEADCOUNT_TRY(Compare(results.emplace_back(Checked{truth, response.rows(0)})));
  }
  return results;
}

}  // namespace headcount
