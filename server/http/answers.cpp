#include "server/http/answers.h"

#include "common/id.h"
#include "common/status.h"
#include "forms/frame.h"
#include "forms/serialize.h"
#include "server/http/relay.h"
#include "server/query/queries.h"

namespace headcount::server {
namespace {

struct Command {
  std::string_view name;
  const char* method;  // As in gRPC.
  absl::Status (*run)(const forms::Context&);
  Role role;
  size_t most_counters;  // 0: it is no query.
  bool gives_rows;       // Or else one record.
};
constexpr Command kCommands[] = {
    {"list", "ListCounters", forms::List, Role::kRead, 0, true},
    {"describe", "DescribeCounter", forms::Describe, Role::kRead, 0, false},
    {"create", "CreateCounter", forms::Create, Role::kAdmin, 0, false},
    {"count", "Count", forms::Count, Role::kRead, forms::kMostUnited, true},
    {"overlap", "Overlap", forms::Overlap, Role::kRead, forms::kMostSides, true},
    {"cohorts", "Cohorts", forms::Cohorts, Role::kRead, forms::kMostSides, true},
    {"distribution", "Distribution", forms::Distribution, Role::kRead, forms::kMostUnited, true},
    {"export", "Export", forms::Export, Role::kRead, forms::kMostUnited, true}};

std::string TypeOf(const std::string& format) {
  return format == "csv" ? "text/csv; charset=utf-8" : "application/json";
}

// The calls that gRPC would have made.
class LocalApi final : public forms::Api {
 public:
  LocalApi(Node& node, const Command& command, std::string authorization, Interrupted interrupted)
      : node_(node),
        command_(command),
        authorization_(std::move(authorization)),
        interrupted_(std::move(interrupted)) {}

  const v1::ResultInfo& info() const { return info_; }

  absl::StatusOr<v1::ListCountersResponse> List() override {
    return Call<v1::ListCountersResponse>([&] { return node_.List(); });
  }
  absl::StatusOr<v1::Counter> Describe(const std::string& counter, bool details) override {
    return Call<v1::Counter>([&] { return node_.Describe(counter, details, interrupted_); });
  }
  absl::StatusOr<v1::Counter> Create(const v1::CreateCounterRequest& request) override {
    return Call<v1::Counter>([&] -> absl::StatusOr<v1::Counter> {
      internal::Change change;
      *change.mutable_create() = request;
      HEADCOUNT_ASSIGN(const internal::Reply reply, node_.changes.Submit(change, interrupted_));
      return reply.counter();
    });
  }
  absl::Status Count(const v1::CountRequest& request,
                     const Take<v1::CountResponse>& take) override {
    return Ask(RunCount, request, take);
  }
  absl::Status Overlap(const v1::OverlapRequest& request,
                       const Take<v1::OverlapResponse>& take) override {
    return Ask(RunOverlap, request, take);
  }
  absl::Status Cohorts(const v1::CohortsRequest& request,
                       const Take<v1::CohortsResponse>& take) override {
    return Ask(RunCohorts, request, take);
  }
  absl::Status Export(const v1::ExportRequest& request,
                      const Take<v1::ExportResponse>& take) override {
    return Ask(RunExport, request, take);
  }
  absl::StatusOr<v1::DistributionResponse> Distribution(
      const v1::DistributionRequest& request) override {
    auto reply = Call<v1::DistributionResponse>(
        [&] { return RunDistribution(node_.catalog, request, interrupted_); });
    if (reply.ok()) info_ = reply->info();
    return reply;
  }

 private:
  template <typename Reply>
  absl::StatusOr<Reply> Call(const auto& body) {
    absl::StatusOr<Reply> reply;
    HEADCOUNT_TRY(node_.Run(command_.method, command_.role, authorization_,
                            [&] { return (reply = body()).status(); }));
    return reply;
  }

  template <typename Response>
  absl::Status Ask(auto run, const auto& request, const Take<Response>& take) {
    return node_.Run(command_.method, command_.role, authorization_, [&] {
      return run(node_.catalog, request, interrupted_, [&](const Response& part, bool /*is_last*/) {
        if (part.has_info()) info_ = part.info();
        return take(part);
      });
    });
  }

  Node& node_;
  const Command& command_;
  const std::string authorization_;
  const Interrupted interrupted_;
  v1::ResultInfo info_;
};

// In JSON the command's lines become {"rows":[...]}. The range that was read follows them, and a
// remark follows those or a record's own members.
absl::Status Write(Node& node, const Command& command, const forms::Arguments& arguments,
                   std::string authorization, Relay& relay) {
  const bool is_json = arguments.output == "json";
  const bool wraps = is_json && command.gives_rows;
  if (wraps) HEADCOUNT_TRY(relay.Write("{\"rows\":["));
  std::string_view between;
  forms::Output output(arguments.output, [&](std::string_view lines) {
    if (!is_json || lines.empty()) return relay.Write(lines);
    std::string rows(std::exchange(between, ","));
    rows.append(lines.substr(0, lines.size() - (wraps ? 1 : 2)));
    std::ranges::replace(rows, '\n', ',');
    return relay.Write(rows);
  });
  LocalApi api(node, command, std::move(authorization), [&] { return relay.CheckWanted(); });
  forms::Row rest;
  const auto say = [&](std::string_view remark) {
    rest.push_back(forms::Field::Text("remark", std::string(remark)));
  };
  const forms::Context context{arguments, output, api, say};
  HEADCOUNT_TRY(command.run(context));
  HEADCOUNT_TRY(output.Flush());
  if (!is_json) return absl::OkStatus();
  if (wraps) HEADCOUNT_TRY(relay.Write("]"));

  const forms::Frame frame(context);
  if (api.info().has_start())
    rest.push_back(forms::Field::Text("from", frame.Time(api.info().start())));
  if (api.info().has_end()) rest.push_back(forms::Field::Text("to", frame.Time(api.info().end())));
  if (rest.empty()) return relay.Write("}\n");
  std::string members;
  forms::AppendJson(rest, members);
  return relay.Write("," + members.substr(1));
}

}  // namespace

bool IsQuery(std::string_view command) {
  const Command* found = std::ranges::find(kCommands, command, &Command::name);
  return found != std::end(kCommands) && found->most_counters > 0;
}

absl::StatusOr<HttpReply> RunCommand(Node& node, HttpRequest& request, const std::string& command,
                                     std::vector<std::string> counters) {
  const Command& found = *std::ranges::find(kCommands, command, &Command::name);
  const std::string authorization = request.Header("Authorization");
  HEADCOUNT_TRY(node.Authorize(found.method, found.role, authorization));
  if (request.has_body) {
    HEADCOUNT_TRY(request.ReadBody(kMaxMessageBytes, [](std::string_view /*body*/) {
      return Invalid("this route takes no body; give the parameters in the URL");
    }));
  }
  if (counters.size() > std::max<size_t>(found.most_counters, 1)) {
    return Invalid("{} takes at most {} counters", command, found.most_counters);
  }
  HEADCOUNT_ASSIGN(forms::Arguments arguments, forms::ParseParameters(command, request.parameters));
  arguments.counters = std::move(counters);
  arguments.output = OutputFormat(arguments.output, request);
  return Relay::Run(request, TypeOf(arguments.output),
                    [&node, &found, arguments, authorization](Relay& relay) {
                      return Write(node, found, arguments, authorization, relay);
                    });
}

std::string OutputFormat(const std::string& given, const HttpRequest& request) {
  if (!given.empty()) return given;
  return request.Header("Accept").starts_with("text/csv") ? "csv" : "json";
}

HttpReply RecordReply(const forms::Row& record, const std::string& format) {
  HttpReply reply{.type = TypeOf(format)};
  forms::Output output(format, [&](std::string_view text) {
    reply.body += text;
    return absl::OkStatus();
  });
  output.AddRecord(record);
  output.Flush().IgnoreError();
  return reply;
}

}  // namespace headcount::server
