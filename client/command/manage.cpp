// The commands about counters, cells and the server.
#include <google/protobuf/util/time_util.h>

#include "client/command/commands.h"
#include "forms/requests.h"
#include "forms/selection.h"

namespace headcount::command {
namespace {

using Kind = Field::Kind;

absl::Status Show(const Context& context, const absl::StatusOr<v1::Counter>& counter) {
  if (counter.ok()) context.output.AddRecord(CounterRow(*counter));
  return counter.status();
}

Row RowOf(const v1::ChangeResponse& cells) {
  return {Field::Number("cells_written", cells.cells_written()),
          Field::Number("cells_removed", cells.cells_removed())};
}

Row RowOf(const v1::ListProducersResponse::Entry& producer) {
  return {
      Field::Text("id", producer.name()),
      Field::Number("positions", producer.positions()),
      {"last_used", Kind::kCode, google::protobuf::util::TimeUtil::ToString(producer.last_used())},
      Field::Bool("temporary", producer.temporary())};
}

absl::Status Show(const Context& context, const absl::StatusOr<v1::ChangeResponse>& cells) {
  if (cells.ok()) context.output.AddRecord(RowOf(*cells));
  return cells.status();
}

// So that a retry cannot reach a namesake.
absl::StatusOr<uint64_t> Incarnation(const Context& context, const std::string& name) {
  HEADCOUNT_ASSIGN(const v1::Counter counter, context.prompt.Describe(name));
  return counter.incarnation();
}

template <typename Request>
absl::StatusOr<Request> Pinned(const Context& context, absl::StatusOr<Request> request) {
  HEADCOUNT_TRY(request.status());
  HEADCOUNT_ASSIGN(const uint64_t incarnation, Incarnation(context, context.arguments.counters[0]));
  request->set_incarnation(incarnation);
  return request;
}

}  // namespace

absl::Status Alter(const Context& context) {
  HEADCOUNT_ASSIGN(auto request, AlterRequest(context.arguments));
  HEADCOUNT_ASSIGN(const v1::Counter counter, context.prompt.Describe(request.name()));
  request.set_incarnation(counter.incarnation());
  HEADCOUNT_TRY(ConfirmRetention(context, counter, request.retain_seconds()));
  HEADCOUNT_TRY(ConfirmRollups(context, counter, request));
  return Show(context, context.patient.Alter(request));
}

absl::Status Drop(const Context& context) {
  const std::string& name = context.arguments.counters[0];
  HEADCOUNT_ASSIGN(const v1::Counter counter, context.prompt.Describe(name));
  HEADCOUNT_TRY(ConfirmDrop(context, counter));
  HEADCOUNT_TRY(context.patient.Drop(name, counter.incarnation()));
  context.output.AddRecord({Field::Text("dropped", name)});
  return absl::OkStatus();
}

absl::Status Compact(const Context& context) {
  HEADCOUNT_TRY(context.prompt.Status().status());
  return Show(context, context.patient.Compact(context.arguments.counters[0]));
}

absl::Status Producers(const Context& context) {
  const std::string& counter = context.arguments.counters[0];
  for (const std::string& id : context.arguments.closed) {
    HEADCOUNT_TRY(context.prompt.CloseProducer(counter, id));
    context.output.Add({Field::Text("closed", id)});
  }
  for (std::string after; context.arguments.closed.empty();) {
    HEADCOUNT_ASSIGN(const auto page, context.prompt.ListProducers(counter, after));
    if (page.producers().empty()) break;
    for (const auto& producer : page.producers()) context.output.Add(RowOf(producer));
    after = page.producers().rbegin()->name();
  }
  context.output.AddHeader(RowOf(v1::ListProducersResponse::Entry()));
  return absl::OkStatus();
}

absl::Status Merge(const Context& context) {
  HEADCOUNT_ASSIGN(auto request, MergeRequest(context.arguments));
  for (const std::string& source : request.sources()) {
    HEADCOUNT_ASSIGN(const uint64_t incarnation, Incarnation(context, source));
    request.add_source_incarnations(incarnation);
  }
  request.set_target_incarnation(Incarnation(context, request.target()).value_or(0));
  HEADCOUNT_ASSIGN(const v1::ChangeResponse cells, context.patient.Merge(request));
  if (cells.cells_written() == 0) HintAtWhere(context);
  Row row = RowOf(cells);
  row.push_back(Field::Number("windows_skipped", cells.windows_skipped()));
  context.output.AddRecord(row);
  if (cells.windows_skipped() == 0) return absl::OkStatus();
  return Error(absl::StatusCode::kOutOfRange, "{} left out: older than the retention of {}",
               cells.windows_skipped() == 1
                   ? "1 window was"
                   : fmt::format("{} windows were", cells.windows_skipped()),
               request.target());
}

absl::Status Import(const Context& context) {
  HEADCOUNT_ASSIGN(const auto request, Pinned(context, ImportRequest(context.arguments)));
  return Show(context, context.patient.Import(request));
}

absl::Status Delete(const Context& context) {
  HEADCOUNT_ASSIGN(const auto request, Pinned(context, DeleteRequest(context.arguments)));
  HEADCOUNT_ASSIGN(const v1::ChangeResponse cells, context.patient.Delete(request));
  if (cells.cells_removed() == 0) HintAtWhere(context);
  context.output.AddRecord(RowOf(cells));
  return absl::OkStatus();
}

absl::Status Status(const Context& context) {
  HEADCOUNT_ASSIGN(const v1::ServerStatus status, context.prompt.Status());
  context.output.AddRecord(
      {Field::Text("version", status.version()), Field::Text("backend", status.backend()),
       Field::Text("device", status.device()),
       Field::Text("backend_reason", status.backend_reason()),
       Field::Number("uptime_seconds", status.uptime_seconds()),
       Field::Bool("durable", status.durable()),
       status.problem().empty() ? Field{"problem"} : Field::Text("problem", status.problem()),
       Field::Number("counters", status.counters()),
       Field::Number("memory_used", status.memory_used(), Kind::kBytes),
       Field::Number("memory_limit", status.memory_limit(), Kind::kBytes),
       Field::Number("disk_bytes", status.disk_bytes(), Kind::kBytes),
       Field::Text("store", status.store()), Field::Bool("cluster", status.cluster()),
       status.cluster() ? Field::Number("commit", status.commit()) : Field{"commit"}});
  return absl::OkStatus();
}

absl::Status Backup(const Context& context) {
  HEADCOUNT_ASSIGN(const uint64_t bytes, context.prompt.Backup(context.arguments.path));
  context.output.AddRecord({Field::Text("directory", context.arguments.path),
                            Field::Number("bytes", bytes, Kind::kBytes)});
  return absl::OkStatus();
}

}  // namespace headcount::command
