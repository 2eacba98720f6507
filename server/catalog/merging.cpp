#include "server/catalog/merging.h"

#include <set>

#include "common/status.h"
#include "server/catalog/rollups.h"
#include "server/convert.h"

namespace headcount::server {
namespace {

absl::Status CheckSource(const Counter& source, const Schema& target) {
  const Schema& schema = source.schema();
  if (schema.key_type != target.key_type) {
    return Invalid("sources: {} has {} keys, but the target has {} keys", Quoted(source.name),
                   Name(schema.key_type), Name(target.key_type));
  }
  if (target.value_decimals && schema.value_decimals != target.value_decimals) {
    return Invalid("sources: {} lacks the target's values with {} decimals", Quoted(source.name),
                   *target.value_decimals);
  }
  for (const Dimension& dimension : target.dimensions) {
    const absl::StatusOr<size_t> d = schema.Find(dimension.name);
    if (!d.ok() || schema.dimensions[*d] == dimension) continue;
    return Invalid("sources: {} has the target's dimension {} with another type",
                   Quoted(source.name), Quoted(dimension.name));
  }
  return absl::OkStatus();
}

// The target's windows that have cells in the sources, but are past its retention.
absl::StatusOr<uint64_t> CountSkipped(Engine& engine, const Side& sources, const Counter& target,
                                      int64_t now) {
  const int64_t visible_from = target.VisibleFrom(now);
  if (sources.selection.range.start >= visible_from) return 0;
  Side earlier = sources;
  std::set<int64_t> skipped;
  for (const Source& source : sources.sources) {
    std::ranges::copy(source.table->schema().dimensions, std::back_inserter(earlier.assumed));
  }
  for (const Source& source : sources.sources) {
    // The target has forgotten its wide windows there, so each source is read in its own.
    const std::shared_ptr<const Windows> own = source.table->windows();
    earlier.sources = {{source.table}};
    Span& range = earlier.selection.range;
    range.end = std::min(sources.selection.range.end, own->Floor(visible_from));
    if (range.start >= range.end) continue;
    HEADCOUNT_ASSIGN(const WindowEvents found, EventsByWindow(engine, earlier, own));
    for (const auto& [start, events] : found)
      skipped.insert(target.table->windows()->Around(start).start);
  }
  return skipped.size();
}

// The new segments already count in memory. What they replace is taken to be of average size.
absl::Status CheckRoom(const Catalog& catalog, const MergePlan& plan) {
  uint64_t added = 0;
  for (const auto& segment : plan.cargo.segments) added += segment->place.bytes;
  if (added == 0) return absl::OkStatus();
  const TableUsage usage = plan.cargo.table->usage();
  const double share =
      static_cast<double>(plan.cells_removed) /
      static_cast<double>(std::max<uint64_t>({usage.cells, plan.cells_removed, 1}));
  const auto replaced = [&](uint64_t bytes) {
    return static_cast<uint64_t>(std::ceil(share * static_cast<double>(bytes)));
  };
  if (catalog.is_durable()) {
    if (plan.target == nullptr || plan.target->disk_limit == 0) return absl::OkStatus();
    const uint64_t kept = usage.disk_bytes - replaced(usage.disk_bytes);
    return kept + added > plan.target->disk_limit ? DiskLimitReached(*plan.target)
                                                  : absl::OkStatus();
  }
  const uint64_t freed = replaced(usage.hot_bytes + usage.frozen_bytes + usage.resident_bytes);
  const Budget& budget = catalog.engine().budget();
  if (budget.state() > budget.state_limit() + freed)
    return MemoryIsFull("the server's", budget.limit());
  const uint64_t limit = plan.target != nullptr ? plan.target->memory_limit.load() : 0;
  if (limit > 0 && usage.bytes > limit + freed) return MemoryIsFull("the counter's", limit);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<MergePlan> PlanMerge(const Catalog& catalog, Compactor& compactor,
                                    const v1::MergeRequest& request, int64_t now,
                                    const Interrupted& interrupted) {
  const auto& incarnations = request.source_incarnations();
  if (request.sources().empty()) return Invalid("sources: name at least one counter");
  if (!incarnations.empty() && incarnations.size() != request.sources_size()) {
    return Invalid("source_incarnations: give none, or one for each source");
  }
  std::vector<std::shared_ptr<Counter>> sources;
  std::vector<int64_t> windows;
  for (int i = 0; i < request.sources_size(); ++i) {
    if (request.sources(i) == request.target()) {
      return Invalid("sources: {} is the target, and would double its own totals",
                     Quoted(request.target()));
    }
    HEADCOUNT_ASSIGN(sources.emplace_back(),
                     catalog.Find(request.sources(i), incarnations.empty() ? 0 : incarnations[i]));
    windows.push_back(sources.back()->schema().window_seconds);
  }
  const auto target = catalog.Find(request.target(), request.target_incarnation());
  if (request.target_incarnation() != 0) HEADCOUNT_TRY(target.status());

  MergePlan plan{target.value_or(nullptr)};
  const Schema& schema = (target.ok() ? *target : sources.front())->schema();
  if (schema.window_seconds != 0) windows.push_back(schema.window_seconds);
  HEADCOUNT_TRY(CheckLastIsOneRange(request.selection(), windows, now));
  HEADCOUNT_ASSIGN(plan.selection, FromProto(request.selection(), std::ranges::max(windows), now));
  plan.model = (target.ok() ? *target : sources.front())->settings;
  if (!target.ok()) {
    HEADCOUNT_ASSIGN(const internal::StoredCounter heir, InheritWindows(*plan.model));
    plan.model = std::make_shared<internal::StoredCounter>(heir);
  }
  const auto target_windows = std::make_shared<const Windows>(WindowsOf(*plan.model));
  for (const auto& source : sources)
    ReachBack(request.selection(), *source->table, plan.selection.range);
  if (request.replace() && target.ok()) {
    ReachBack(request.selection(), *(*target)->table, plan.selection.range);
  }
  if (request.replace()) {
    if (const absl::Status fits = plan.selection.Check(schema); !fits.ok()) {
      return Invalid("replace: the selection must suit the target too: {}", Message(fits));
    }
  }

  ExtractQuery query;
  query.side.selection = plan.selection;
  query.side.assumed = schema.dimensions;
  query.windows = target_windows;
  query.max_precision = schema.precision;
  query.interrupted = interrupted;
  for (const Dimension& dimension : schema.dimensions) query.by.push_back(dimension.name);
  const int64_t kept_from = target.ok() ? (*target)->watermark.load() : Span().start;
  for (const auto& source : sources) {
    HEADCOUNT_TRY(CheckSource(*source, schema));
    if (request.replace() && std::max(plan.selection.range.start, kept_from) < source->watermark) {
      return Invalid(
          "replace: the selection reaches back past the retention of {}, so the target would lose "
          "what that no longer holds; give a later start",
          Quoted(source->name));
    }
    query.side.sources.push_back({source->table, kept_from});
    plan.sources.push_back(source->incarnation);
  }
  if (target.ok()) {
    HEADCOUNT_ASSIGN(plan.windows_skipped,
                     CountSkipped(catalog.engine(), query.side, **target, now));
  }

  if (target.ok()) {
    plan.cargo.table = (*target)->table;
    // What an earlier replace has hidden must not count against this one.
    compactor.Compact(*target, Compactor::Goal::kPurge, interrupted).IgnoreError();
  } else {
    HEADCOUNT_ASSIGN(plan.cargo.table, catalog.engine().NewTable(schema));
  }
  Table& table = *plan.cargo.table;
  HEADCOUNT_ASSIGN(
      plan.cargo.segments,
      WriteSegments(catalog, table, std::move(query),
                    PartitionSeconds(schema, target.ok() ? (*target)->retain_seconds.load() : 0)));
  for (const auto& segment : plan.cargo.segments) plan.cells_written += segment->cells;
  if (request.replace()) {
    HEADCOUNT_ASSIGN(plan.cells_removed, table.CountCells(plan.selection));
  }
  HEADCOUNT_TRY(CheckRoom(catalog, plan));
  if (!request.replace() || request.allow_shrink() || !target.ok()) return plan;

  const auto written = std::make_shared<History>();
  written->Add(plan.cargo.segments);
  HEADCOUNT_ASSIGN(plan.events,
                   EventsByWindow(catalog.engine(), table.OwnCells(written).side, target_windows));
  plan.checked_writes = plan.target->writes;
  HEADCOUNT_TRY(CheckNoWindowShrinks(catalog.engine(), plan));
  return plan;
}

absl::Status CheckNoWindowShrinks(Engine& engine, const MergePlan& plan) {
  if (!plan.events) return absl::OkStatus();
  const Counter& target = *plan.target;
  const int64_t window = target.schema().window_seconds;
  HEADCOUNT_ASSIGN(const WindowEvents before,
                   EventsByWindow(engine, {{{target.table}}, plan.selection},
                                  std::make_shared<Windows>(WindowsOf(*plan.model))));
  const WindowEvents& after = *plan.events;
  for (const auto& [start, events] : before) {
    // A window of imports has cells, but no events to compare.
    const auto found = after.find(start);
    if (found != after.end() && found->second >= events) continue;
    return Error(
        absl::StatusCode::kFailedPrecondition,
        "replace: {} would go from {} events to {}, as when the sources have since lost "
        "them; select less, or give --allow-shrink",
        window == 0 ? Quoted(target.name)
                    : fmt::format("the window of {} at {}", Quoted(target.name), FormatTime(start)),
        events, found == after.end() ? 0 : found->second);
  }
  return absl::OkStatus();
}

}  // namespace headcount::server
