#include "server/http/remote_read.h"

#include <google/protobuf/unknown_field_set.h>
#include <snappy.h>
#include <spdlog/spdlog.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "server/http/relay.h"
#include "server/http/series.h"

namespace headcount::server {
namespace {

constexpr char kMethod[] = "RemoteRead";
constexpr int kMostQueries = 64;
constexpr size_t kMostRequestBytes = size_t{1} << 20;
constexpr int64_t kQuietSeconds = 10;

// In milliseconds.
absl::StatusOr<int64_t> LookBackOf(const HttpRequest& request) {
  int64_t seconds = 300;
  for (const auto& [name, value] : request.parameters) {
    if (name != "lookback") return Invalid("there is no parameter {} here", Quoted(name));
    const absl::StatusOr<int64_t> given = ParseSeconds(value);
    if (!given.ok() || *given > kMaxRetainSeconds)
      return Invalid("lookback takes a time such as 5m");
    seconds = *given;
  }
  // From release 3 on, the look-back leaves out its first millisecond.
  const std::string agent = request.Header("User-Agent");
  std::string_view version = agent;
  int release = 0;
  const bool is_open = absl::ConsumePrefix(&version, "Prometheus/") &&
                       absl::SimpleAtoi(version.substr(0, version.find('.')), &release) &&
                       release >= 3;
  return seconds * 1000 - (is_open ? 1 : 0);
}

absl::Status ReadRequest(Bodies& bodies, HttpRequest& request, remote::ReadRequest& to) {
  Bodies::Body body(bodies);
  HEADCOUNT_TRY(body.Read(request));
  if (body.text.size() > kMostRequestBytes) {
    return absl::OutOfRangeError("a remote read's request has at most 1 MiB");
  }
  if (!to.ParseFromString(body.text) || to.queries_size() > kMostQueries) {
    return Invalid("the body is no request of Prometheus's remote read, with up to {} queries",
                   kMostQueries);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Answer(const Catalog& catalog, const remote::ReadRequest& read,
                                   int64_t look_back, const Interrupted& interrupted) {
  remote::ReadResponse response;
  ReplyRoom room;
  for (const remote::Query& query : read.queries()) {
    std::string result;
    if (IsOurs(query)) {
      HEADCOUNT_TRY(AddSeries(catalog, query, look_back, interrupted, room, result));
    }
    // That is how a message takes a field that is serialized already.
    response.mutable_unknown_fields()->AddLengthDelimited(remote::ReadResponse::kResultsFieldNumber,
                                                          std::move(result));
  }
  const std::string bytes = std::exchange(response, {}).SerializeAsString();
  std::string compressed;
  snappy::Compress(bytes.data(), bytes.size(), &compressed);
  return compressed;
}

absl::StatusOr<HttpReply> Read(Node& node, Bodies& bodies, HttpRequest& request,
                               absl::Status status) {
  constexpr char kType[] = "application/x-protobuf";
  const SteadyClock::time_point start = SteadyClock::now();
  remote::ReadRequest read;
  const absl::StatusOr<int64_t> look_back = LookBackOf(request);
  const std::string authorization = request.Header("Authorization");
  if (status.ok()) {
    HEADCOUNT_TRY(node.Authorize(kMethod, Role::kRead, authorization));
    status = ReadRequest(bodies, request, read);
  }
  status.Update(look_back.status());
  if (!status.ok()) {
    node.metrics.Method(kMethod).Observe(status.code(), start);
    return status;
  }
  // It needs neither the catalog nor a place among the calls.
  if (std::ranges::none_of(read.queries(), IsOurs)) {
    HEADCOUNT_ASSIGN(std::string nothing, Answer(node.catalog, read, 0, nullptr));
    return HttpReply{.type = kType, .body = std::move(nothing)};
  }
  return Relay::Run(
      request, kType, [&node, read, look_back = *look_back, authorization](Relay& relay) {
        return node.Run(kMethod, Role::kRead, authorization, [&] {
          HEADCOUNT_ASSIGN(const std::string answer, Answer(node.catalog, read, look_back,
                                                            [&] { return relay.CheckWanted(); }));
          return relay.Write(answer);
        });
      });
}

}  // namespace

absl::StatusOr<HttpReply> RemoteRead(Node& node, Bodies& bodies, HttpRequest& request,
                                     const absl::Status& admitted) {
  absl::StatusOr<HttpReply> reply = Read(node, bodies, request, admitted);
  if (reply.ok()) {
    reply->headers.emplace_back("Content-Encoding", "snappy");
    return reply;
  }
  // Prometheus shows its user an empty result.
  static std::atomic<int64_t> quiet_until = 0;
  if (const int64_t now = node.catalog.clock().Now(); now >= quiet_until) {
    quiet_until = now + kQuietSeconds;
    spdlog::warn("a remote read failed: {}", Message(reply.status()));
  }
  return reply;
}

}  // namespace headcount::server
