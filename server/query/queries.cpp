#include "server/query/queries.h"

#include "common/quantiles.h"
#include "common/status.h"
#include "server/convert.h"
#include "server/query/scope.h"

namespace headcount::server {
namespace {

constexpr size_t kRowBytes = 256;  // At most, less its labels.

void SetEstimate(const Estimate& estimate, v1::Estimate& to) {
  to.set_distinct(estimate.distinct);
  to.set_lower(estimate.lower);
  to.set_upper(estimate.upper);
  to.set_exact(estimate.exact);
}

void SetCount(const CountResult& result, size_t i, int decimals, v1::CountRow& to) {
  const CountRow& row = result.rows[i];
  SetEstimate(row.count, *to.mutable_count());
  to.set_events(row.totals.events);
  to.set_incomplete_totals(row.imported);
  if (row.totals.has_value()) {
    to.set_sum(FormatDecimal(
        absl::MakeInt128(static_cast<int64_t>(row.totals.sum_high), row.totals.sum_low), decimals));
    to.set_min(FormatDecimal(row.totals.min, decimals));
    to.set_max(FormatDecimal(row.totals.max, decimals));
  }
  if (result.arrivals.empty()) return;
  SetEstimate(result.arrivals[i].of[kOnlyB], *to.mutable_new_keys());
  SetEstimate(result.arrivals[i].of[kBoth], *to.mutable_returning_keys());
}

// Of some rows in a reply.
enum Place : int { kOpens = 1, kCloses = 2 };

// Sends rows in messages of bounded size. fill(index, row) adds what is particular to the query.
template <typename Response, typename Row, typename Fill>
absl::Status SendRows(const QueryScope& scope, const Rows<Row>& result, bool has_steps, int place,
                      const Sink<Response>& send, Fill fill) {
  google::protobuf::Arena arena;
  const auto fresh = [&] {
    arena.Reset();
    return google::protobuf::Arena::Create<Response>(&arena);
  };
  Response* response = fresh();
  if ((place & kOpens) != 0) *response->mutable_info() = scope.Info(result.timeline);
  size_t bytes = 0;
  for (size_t i = 0; i < result.rows.size(); ++i) {
    if (bytes >= kMessageBytes) {
      HEADCOUNT_TRY(send(*response, false));
      response = fresh();
      bytes = 0;
    }
    auto& row = *response->add_rows();
    bytes += kRowBytes;
    for (size_t d = 0; d < result.by.size(); ++d) {
      SetLabel(result.LabelOf(i, d), *row.add_group());
      bytes += row.group(d).ByteSizeLong();
    }
    const uint32_t step = result.rows[i].step;
    if (has_steps) {
      row.mutable_start()->set_seconds(result.timeline.steps[step].start);
      row.mutable_end()->set_seconds(result.timeline.steps[step].end);
    }
    if constexpr (std::is_same_v<Row, OverlapRow>) {
      scope.Mark(row, result.timeline, step, result.rows[i].step_of_a);
    } else {
      scope.Mark(row, result.timeline, step);
    }
    fill(i, row);
  }
  return send(*response, (place & kCloses) != 0);
}

template <typename Request>
absl::StatusOr<OverlapResult> Compare(const Catalog& catalog, const Request& request,
                                      const v1::Side& b, OverlapQuery query, QueryScope& scope) {
  HEADCOUNT_ASSIGN(query.stepping,
                   ParseStepping(request.every(), request.time_zone(), b.selection()));
  if (query.pairing == Pairing::kWholeOfA) {
    HEADCOUNT_TRY(scope.AddSide(request.a().counters(), request.a().selection()));
    HEADCOUNT_TRY(scope.AddSide(b.counters(), b.selection()));
  } else {
    query.stepping.from_start |= request.a().selection().has_start();
    HEADCOUNT_TRY(scope.AddSteppedSides(request.a(), b));
  }
  HEADCOUNT_TRY(scope.Prepare(query.stepping, query, &query.b));
  return catalog.engine().Overlap(query);
}

}  // namespace

absl::Status RunCount(const Catalog& catalog, const v1::CountRequest& request,
                      const Interrupted& interrupted, const Sink<v1::CountResponse>& send) {
  CountQuery query;
  HEADCOUNT_ASSIGN(query.stepping,
                   ParseStepping(request.every(), request.time_zone(), request.selection()));
  if (!request.rolling().empty()) {
    const absl::StatusOr<Period> period = ParsePeriod(request.rolling());
    if (!period.ok()) return Invalid("rolling: {}", Message(period.status()));
    query.stepping.rolling = *period;
  }
  if (!v1::Measure_IsValid(request.measure())) return Invalid("measure is unknown");
  query.stepping.cumulative = request.cumulative();
  query.top = request.top();
  query.measure = static_cast<Measure>(request.measure());
  query.at_least = request.at_least();
  query.limit = request.limit();
  QueryScope scope(catalog, request.by(), interrupted);
  HEADCOUNT_TRY(scope.AddSide(request.counters(), request.selection()));
  if (request.selection().last_seconds() != 0) scope.FinishLastStep(query.stepping);
  HEADCOUNT_TRY(scope.Prepare(query.stepping, query));

  const int decimals = scope.schema().value_decimals.value_or(0);
  int opens = kOpens;
  const auto send_part = [&](const CountResult& part, int closes) {
    return SendRows(scope, part, !request.every().empty(), std::exchange(opens, 0) | closes, send,
                    [&](size_t i, v1::CountRow& to) { SetCount(part, i, decimals, to); });
  };
  query.take_early = [&](const CountResult& part) { return send_part(part, 0); };
  HEADCOUNT_ASSIGN(const CountResult rest, catalog.engine().Count(query));
  return send_part(rest, kCloses);
}

absl::Status RunOverlap(const Catalog& catalog, const v1::OverlapRequest& request,
                        const Interrupted& interrupted, const Sink<v1::OverlapResponse>& send) {
  OverlapQuery query;
  query.pairing = request.step_both() ? Pairing::kSameStep : Pairing::kWholeOfA;
  QueryScope scope(catalog, request.by(), interrupted);
  HEADCOUNT_ASSIGN(const OverlapResult result,
                   Compare(catalog, request, request.b(), query, scope));

  return SendRows(
      scope, result, !request.every().empty(), kOpens | kCloses, send,
      [&](size_t i, v1::OverlapRow& to) {
        const OverlapRow& row = result.rows[i];
        SetEstimate(row.a, *to.mutable_a());
        SetEstimate(row.b, *to.mutable_b());
        SetEstimate(row.parts.of[kBoth], *to.mutable_both());
        SetEstimate(row.parts.of[kOnlyA], *to.mutable_only_a());
        SetEstimate(row.parts.of[kOnlyB], *to.mutable_only_b());
        SetEstimate(row.either, *to.mutable_either());
        const auto either = static_cast<double>(std::max<uint64_t>(row.either.distinct, 1));
        to.set_jaccard(std::min(static_cast<double>(to.both().distinct()) / either, 1.0));
      });
}

absl::Status RunCohorts(const Catalog& catalog, const v1::CohortsRequest& request,
                        const Interrupted& interrupted, const Sink<v1::CohortsResponse>& send) {
  OverlapQuery query;
  query.pairing = Pairing::kEarlierSteps;
  if (request.has_periods()) query.reach = request.periods();
  QueryScope scope(catalog, request.by(), interrupted);
  HEADCOUNT_ASSIGN(
      const OverlapResult result,
      Compare(catalog, request, request.has_b() ? request.b() : request.a(), query, scope));

  return SendRows(scope, result, true, kOpens | kCloses, send, [&](size_t i, v1::CohortRow& to) {
    const OverlapRow& row = result.rows[i];
    const Estimate& retained = row.parts.of[kBoth];
    const auto share = [&](uint64_t keys) {
      return std::min(
          static_cast<double>(keys) / static_cast<double>(std::max<uint64_t>(row.a.distinct, 1)),
          1.0);
    };
    to.mutable_cohort()->set_seconds(result.timeline.steps[row.step_of_a].start);
    to.set_age(row.step - row.step_of_a);
    SetEstimate(row.a, *to.mutable_size());
    SetEstimate(retained, *to.mutable_retained());
    to.set_rate(share(retained.distinct));
    to.set_rate_lower(share(retained.lower));
    to.set_rate_upper(share(retained.upper));
  });
}

absl::StatusOr<v1::DistributionResponse> RunDistribution(const Catalog& catalog,
                                                         const v1::DistributionRequest& request,
                                                         const Interrupted& interrupted) {
  DistributionQuery query;
  query.quantiles.assign(request.quantiles().begin(), request.quantiles().end());
  if (query.quantiles.empty()) query.quantiles.assign_range(kDefaultQuantiles);
  QueryScope scope(catalog, request.by(), interrupted);
  HEADCOUNT_TRY(scope.AddSide(request.counters(), request.selection()));
  HEADCOUNT_TRY(scope.Prepare({}, query));
  HEADCOUNT_ASSIGN(const DistributionResult result, catalog.engine().Distribution(query));

  v1::DistributionResponse response;
  *response.mutable_info() = scope.Info();
  scope.Mark(response);
  response.set_groups(result.groups);
  response.set_events(result.events);
  response.set_entropy_bits(result.entropy_bits);
  response.set_exact(result.exact);
  response.set_incomplete_totals(result.imported);
  for (uint64_t bits = 0, seen = 0; seen < result.groups; seen += result.bins[bits++]) {
    if (seen + result.bins[bits] == 0) continue;
    v1::DistributionResponse::Bin& bin = *response.add_bins();
    bin.set_lower(bits == 0 ? 0 : uint64_t{1} << (bits - 1));
    bin.set_upper(bits == 0 ? 0 : 2 * bin.lower() - 1);
    bin.set_groups(result.bins[bits]);
  }
  for (size_t i = 0; i < result.quantiles.size(); ++i) {
    v1::DistributionResponse::Quantile& quantile = *response.add_quantiles();
    quantile.set_quantile(query.quantiles[i]);
    quantile.set_distinct(result.quantiles[i]);
  }
  return response;
}

}  // namespace headcount::server
