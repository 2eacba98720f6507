#include "server/query/details.h"

#include "common/status.h"

namespace headcount::server {
namespace {

void AddTiers(const History& history, v1::Counter& described) {
  auto& tiers = *described.mutable_usage()->mutable_tiers();
  tiers.Add()->set_window(FormatSeconds(described.schema().window_seconds()));
  for (const v1::Rollup& rule : described.rollups()) {
    if (!rule.has_until()) continue;
    // A wider rule may have overtaken a stopped one.
    while (tiers.rbegin()->has_end() && tiers.rbegin()->end().seconds() <= rule.until().seconds()) {
      tiers.RemoveLast();
    }
    *tiers.rbegin()->mutable_start() = rule.until();
    v1::Usage::Tier& tier = *tiers.Add();
    tier.set_window(rule.window());
    *tier.mutable_end() = rule.until();
  }
  for (const auto& [segment, epoch] : history.segments) {
    v1::Usage::Tier& tier = *std::ranges::find_if(tiers, [&](const v1::Usage::Tier& each) {
      return !each.has_start() || each.start().seconds() <= segment->box.last_window;
    });
    tier.set_segments(tier.segments() + 1);
    tier.set_cells(tier.cells() + segment->cells);
    tier.set_bytes(tier.bytes() + segment->place.bytes);
  }
}

}  // namespace

absl::Status AddDetails(const Catalog& catalog, const Counter& counter,
                        const Interrupted& interrupted, v1::Counter& described) {
  if (counter.schema().windowed()) AddTiers(*counter.table->history(), described);
  ExtractQuery query;
  query.side.sources = {{counter.table, counter.VisibleFrom(catalog.clock().Now())}};
  query.interrupted = interrupted;
  for (const v1::Dimension& dimension : described.schema().dimensions()) {
    query.by = {dimension.name()};
    HEADCOUNT_ASSIGN(const uint64_t labels, catalog.engine().CountGroups(query));
    described.mutable_usage()->add_labels(labels);
  }
  return absl::OkStatus();
}

}  // namespace headcount::server
