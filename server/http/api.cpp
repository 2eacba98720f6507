#include "server/http/api.h"

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "proto/transport.h"
#include "server/http/answers.h"
#include "server/http/events.h"
#include "server/http/remote_read.h"

namespace headcount::server {
namespace {

int HttpStatusOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  constexpr std::pair<absl::StatusCode, int> kStatuses[] = {{kInvalidArgument, 400},
                                                            {kUnauthenticated, 401},
                                                            {kPermissionDenied, 403},
                                                            {kNotFound, 404},
                                                            {kDeadlineExceeded, 408},
                                                            {kAlreadyExists, 409},
                                                            {kOutOfRange, 413},
                                                            {kUnimplemented, 415},
                                                            {kFailedPrecondition, 422},
                                                            {kResourceExhausted, 429},
                                                            {kUnavailable, 503},
                                                            {kCancelled, 503},
                                                            {kAborted, 503}};
  const auto* found = std::ranges::find(kStatuses, code, [](auto pair) { return pair.first; });
  return found == std::end(kStatuses) ? 500 : found->second;
}

HttpReply Refusal(const absl::Status& status) {
  HttpReply reply =
      RecordReply({forms::Field::Text("error", Printable(status.message())),
                   forms::Field::Text("code", absl::StatusCodeToString(status.code()))},
                  "json");
  reply.status = HttpStatusOf(status.code());
  if (reply.status == 401) reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (reply.status == 429 || reply.status == 503) reply.headers.emplace_back("Retry-After", "1");
  return reply;
}

class HttpApi {
 public:
  HttpApi(Node& node, bool is_unguarded)
      : node_(node), is_unguarded_(is_unguarded), bodies_(node.catalog.engine().budget().limit()) {}

  HttpReply Answer(HttpRequest& request) {
    absl::StatusOr<HttpReply> reply = Route(request);
    if (!reply.ok()) reply = Refusal(reply.status());
    reply->headers.insert(reply->headers.end(), {{"X-Content-Type-Options", "nosniff"},
                                                 {"Content-Security-Policy", "default-src 'none'"},
                                                 {"Cache-Control", "no-store"}});
    return *std::move(reply);
  }

 private:
  // A browser says which page a request is from, unless it takes the page for our own. That page's
  // name then leads to this machine, and is not one of loopback's.
  absl::Status CheckNotFromAPage(const HttpRequest& request) const {
    const std::string site = request.Header("Sec-Fetch-Site");
    if (!request.Header("Origin").empty() || (!site.empty() && site != "none")) {
      return absl::PermissionDeniedError("a web page cannot call this API; call it from a server");
    }
    const std::string host = request.Header("Host");
    const bool has_port = host.contains(':') && !host.ends_with(']');
    if (!is_unguarded_ || host.empty() ||
        (!host.starts_with("unix:") && IsLoopback(has_port ? host : host + ":80"))) {
      return absl::OkStatus();
    }
    return absl::PermissionDeniedError(
        "without --tokens, a server on loopback answers only to the host localhost or 127.0.0.1");
  }

  absl::StatusOr<HttpReply> Route(HttpRequest& request) {
    const absl::Status admitted = CheckNotFromAPage(request);
    std::string_view path = request.path;
    const bool is_post = request.method == "POST";
    const bool is_get = request.method == "GET";
    if (is_post && path == "/api/v1/read") return RemoteRead(node_, bodies_, request, admitted);
    HEADCOUNT_TRY(admitted);
    if (is_get && path == "/v1/counters") return RunCommand(node_, request, "list", {});
    if (absl::ConsumePrefix(&path, "/v1/counters/")) {
      const std::vector<std::string> parts = absl::StrSplit(path, '/');
      if (parts.size() == 1 && (is_get || is_post)) {
        return RunCommand(node_, request, is_get ? "describe" : "create", parts);
      }
      if (parts.size() == 2 && is_post && parts[1] == "events") {
        return TakeEvents(node_, bodies_, request, parts[0]);
      }
      if (parts.size() == 2 && is_get && IsQuery(parts[1])) {
        return RunCommand(node_, request, parts[1], absl::StrSplit(parts[0], ','));
      }
    }
    return Error(absl::StatusCode::kNotFound, "there is no route {} {}", request.method,
                 Quoted(request.path));
  }

  Node& node_;
  const bool is_unguarded_;
  Bodies bodies_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> StartHttpApi(Listener::Options options, Node& node,
                                                       bool is_unguarded) {
  options.most_connections = kMaxHttpConnections;
  options.keeps_connections = true;
  return Listener::Start(
      options, std::bind_front(&HttpApi::Answer, std::make_shared<HttpApi>(node, is_unguarded)));
}

}  // namespace headcount::server
