#include "server/catalog/merging.h"

#include "common/status.h"
#include "server/catalog/windows.h"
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
    if (std::ranges::count(schema.dimensions, dimension) > 0) continue;
    return Invalid("sources: {} lacks the target's dimension {}, or has it with another type",
                   Quoted(source.name), Quoted(dimension.name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<MergePlan> PlanMerge(const Catalog& catalog, const v1::MergeRequest& request,
                                    int64_t now) {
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

  MergePlan plan{!target.ok(), (target.ok() ? *target : sources.front())->schema()};
  const Schema& schema = plan.target_schema;
  if (schema.window_seconds != 0) windows.push_back(schema.window_seconds);
  HEADCOUNT_TRY(CheckLastIsOneRange(request.selection(), windows, now));
  HEADCOUNT_ASSIGN(plan.selection, FromProto(request.selection(), std::ranges::max(windows), now));
  if (request.replace()) {
    if (const absl::Status fits = plan.selection.Check(schema); !fits.ok()) {
      return Invalid("replace: the selection must suit the target too: {}", Message(fits));
    }
  }

  ExtractQuery query;
  query.side.selection = plan.selection;
  query.window_seconds = schema.window_seconds;
  query.max_precision = schema.precision;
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
  }
  const int64_t visible_from = target.ok() ? (*target)->VisibleFrom(now) : Span().start;
  if (plan.selection.range.start < visible_from) {
    Side earlier{{}, plan.selection};
    earlier.selection.range.end = std::min(plan.selection.range.end, visible_from);
    for (const auto& source : sources) earlier.sources.push_back({source->table});
    HEADCOUNT_ASSIGN(const WindowEvents skipped,
                     EventsByWindow(catalog.engine(), earlier, schema.window_seconds));
    plan.windows_skipped = skipped.size();
  }

  HEADCOUNT_TRY(catalog.engine().Extract(query, [&](Fragment fragment) {
    fragment.has_values = schema.value_decimals.has_value();
    fragment.words.resize(fragment.cells * fragment.columns().columns());
    plan.fragments.push_back(std::move(fragment));
    return absl::OkStatus();
  }));
  return plan;
}

absl::Status CheckNoWindowShrinks(Engine& engine, const Counter& target, const MergePlan& plan) {
  const int64_t window = target.schema().window_seconds;
  HEADCOUNT_ASSIGN(const WindowEvents before,
                   EventsByWindow(engine, {{{target.table}}, plan.selection}, window));
  WindowEvents after;
  for (const Fragment& fragment : plan.fragments) AddEvents(fragment, after);
  for (const auto& [start, events] : before) {
    // A window of imports has cells, but no events to compare.
    const auto found = after.find(start);
    if (found != after.end() && found->second >= events) continue;
    return Error(absl::StatusCode::kFailedPrecondition,
                 "replace: {} would go from {} events to {}, as when the sources have since lost "
                 "them; select less, or give --allow-shrink",
                 window == 0 ? Quoted(target.name)
                             : fmt::format("the window of {} at {}", Quoted(target.name),
                                           absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ",
                                                            absl::FromUnixSeconds(start),
                                                            absl::UTCTimeZone())),
                 events, found == after.end() ? 0 : found->second);
  }
  return absl::OkStatus();
}

}  // namespace headcount::server
