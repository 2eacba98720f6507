// What surrounds every call but ingest: the role, the limit on calls, the metric, and an end to
// replies that nobody reads.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include <list>

#include "common/status.h"
#include "proto/transport.h"
#include "server/limits.h"
#include "server/node.h"
#include "server/query/queries.h"

namespace headcount::server {

inline std::string_view Header(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

class Calls {
 public:
  explicit Calls(Node& node) : node_(node) {}

  // The body sees all that any server of a cluster has acknowledged.
  grpc::Status Run(grpc::ServerContext& context, const char* method, Role role,
                   absl::FunctionRef<absl::Status(const Interrupted&)> body) {
    return RunAsIs(context, method, role, [&](const Interrupted& interrupted) {
      HEADCOUNT_TRY(node_.catalog.Refresh());
      return node_.Explain(body(interrupted));
    });
  }

  grpc::Status RunAsIs(grpc::ServerContext& context, const char* method, Role role,
                       absl::FunctionRef<absl::Status(const Interrupted&)> body) {
    const SteadyClock::time_point start = SteadyClock::now();
    absl::Status status = node_.access.Check(Header(context, "authorization"), role);
    if (++running_ > kMaxCalls) {
      status.Update(Error(absl::StatusCode::kResourceExhausted,
                          "a server runs at most {} calls at once", kMaxCalls));
    }
    const Interrupted interrupted = [&] {
      if (std::chrono::system_clock::now() > context.deadline()) {
        return absl::DeadlineExceededError("the deadline has passed");
      }
      return context.IsCancelled() ? absl::CancelledError("cancelled") : absl::OkStatus();
    };
    if (status.ok()) status = body(interrupted);
    --running_;
    node_.metrics.Method(method).Observe(status.code(), start);
    return ToGrpc(status);
  }

  // The same for a body that gives the one reply.
  template <typename Reply, typename Body>
  grpc::Status Run(grpc::ServerContext& context, const char* method, Role role, Reply& reply,
                   Body body) {
    return Run(context, method, role, [&](const Interrupted& interrupted) {
      HEADCOUNT_ASSIGN(reply, absl::StatusOr<Reply>(body(interrupted)));
      return absl::OkStatus();
    });
  }

  template <typename Response>
  Sink<Response> SinkFor(grpc::ServerContext& context, grpc::ServerWriter<Response>& writer) {
    return [&](const Response& response, bool is_last) {
      // The last message leaves with the status, once the handler has returned.
      if (is_last && response.ByteSizeLong() < kCorkedBytes) {
        writer.WriteLast(response, {});
        return absl::OkStatus();
      }
      std::unique_lock lock(mutex_);
      const auto entry =
          writes_.emplace(writes_.end(), &context, node_.catalog.clock().Monotonic());
      lock.unlock();
      const bool is_written = writer.Write(response);
      lock.lock();
      writes_.erase(entry);
      return is_written ? absl::OkStatus() : absl::CancelledError("the reply was not read");
    };
  }

  void CancelStalled() {
    const std::lock_guard lock(mutex_);
    for (const auto& [context, since] : writes_) {
      if (node_.catalog.clock().Monotonic() - since > kStalledReader) context->TryCancel();
    }
  }

 private:
  static constexpr size_t kCorkedBytes = 32 << 10;

  Node& node_;
  std::atomic<int> running_ = 0;
  std::mutex mutex_;
  std::list<std::pair<grpc::ServerContext*, Clock::Duration>> writes_;
};

}  // namespace headcount::server
