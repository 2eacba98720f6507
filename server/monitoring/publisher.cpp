#include "server/monitoring/publisher.h"

#include <fmt/ranges.h>
#include <google/protobuf/util/json_util.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <simdjson.h>
#include <spdlog/spdlog.h>

#include "absl/strings/str_replace.h"
#include "common/status.h"
#include "server/convert.h"
#include "server/monitoring/labels.h"
#include "server/query/queries.h"

namespace headcount::server {
namespace {

namespace util = google::protobuf::util;

constexpr size_t kMaxQueries = 32;
constexpr uint32_t kMaxRows = 100;

// The labels, with commas between them. Escapes keep different groups different.
std::string GroupText(const v1::CountRow& row) {
  std::vector<std::string> parts;
  for (const v1::Label& label : row.group()) {
    parts.push_back(label.has_number()
                        ? std::to_string(label.number())
                        : Printable(absl::StrReplaceAll(label.text() + label.binary(),
                                                        {{"\\", "\\\\"}, {",", "\\,"}})));
  }
  return fmt::format("{}", fmt::join(parts, ","));
}

}  // namespace

absl::Status Publisher::Load(const std::string& json) {
  if (json.empty()) return absl::OkStatus();
  // Protobuf's own Struct would round integers to doubles.
  simdjson::dom::parser parser;
  simdjson::dom::object all;
  if (const simdjson::error_code error = parser.parse(json).get(all)) {
    return Invalid("it is not one JSON object: {}", simdjson::error_message(error));
  }
  if (all.size() > kMaxQueries) return Invalid("it has over {} queries", kMaxQueries);
  for (const auto [name, value] : all) {
    const auto [entry, is_new] = queries_.try_emplace(std::string(name));
    if (!is_new) return Invalid("{} is named twice", Quoted(name));
    v1::CountRequest& request = entry->second;
    const absl::Status parsed = util::JsonStringToMessage(simdjson::minify(value), &request);
    if (!parsed.ok()) return Invalid("{}: {}", Quoted(name), Message(parsed));
    if (!request.every().empty() || request.top() > kMaxRows || request.limit() > kMaxRows) {
      return Invalid("{}: a published query has no steps, and at most {} rows", Quoted(name),
                     kMaxRows);
    }
    // One more than may be shown, so that too many groups fail and are not cut off in silence.
    if (request.limit() == 0) request.set_limit(kMaxRows + 1);
  }
  return absl::OkStatus();
}

void Publisher::Refresh(const Catalog& catalog, const Interrupted& interrupted) {
  prometheus::Registry registry;
  const auto gauges = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  };
  auto& distinct = gauges("headcount_published_distinct", "A published row's distinct count.");
  auto& events = gauges("headcount_published_events", "A published row's events.");
  auto& oks = gauges("headcount_published_ok", "Whether the query's last refresh succeeded.");
  const absl::Status refreshed = catalog.Refresh();
  for (const auto& [name, request] : queries_) {
    v1::CountResponse all;
    const auto take = [&](const auto& part, bool) {
      all.MergeFrom(part);
      return absl::OkStatus();
    };
    absl::Status status =
        refreshed.ok() ? RunCount(catalog, request, interrupted, take) : refreshed;
    if (all.rows_size() > int{kMaxRows}) status = Invalid("it has over {} rows; add top", kMaxRows);
    oks.Add({{"query", name}}).Set(status.ok() ? 1 : 0);
    if (!status.ok()) {
      spdlog::warn("the published query {} failed: {}", Quoted(name), Message(status));
      continue;
    }
    std::vector<Dimension> by;
    for (const v1::Dimension& dimension : all.info().by()) by.push_back(FromProto(dimension));
    const std::vector<std::string> names = LabelNames(by);
    for (const v1::CountRow& row : all.rows()) {
      prometheus::Labels labels = {{"query", name}, {"group", GroupText(row)}};
      for (int d = 0; d < row.group_size(); ++d) {
        labels[names[d]] = Printable(LabelValue(ViewOf(FromProto(row.group(d)))));
      }
      distinct.Add(labels).Set(static_cast<double>(row.count().distinct()));
      events.Add(labels).Set(static_cast<double>(row.events()));
    }
  }
  const std::lock_guard lock(mutex_);
  families_ = registry.Collect();
}

std::vector<prometheus::MetricFamily> Publisher::Collect() const {
  const std::lock_guard lock(mutex_);
  return families_;
}

}  // namespace headcount::server
