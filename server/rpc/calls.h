// Node::Run for gRPC, with deadlines and an end to replies that nobody reads.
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
    return ToGrpc(node_.Run(method, role, Header(context, "authorization"),
                            [&] { return body(InterruptedBy(context)); }));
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

  static Interrupted InterruptedBy(const grpc::ServerContext& context) {
    return [&context] {
      if (std::chrono::system_clock::now() > context.deadline()) {
        return absl::DeadlineExceededError("the deadline has passed");
      }
      return context.IsCancelled() ? absl::CancelledError("cancelled") : absl::OkStatus();
    };
  }

  Node& node_;

  std::mutex mutex_;
  std::list<std::pair<grpc::ServerContext*, Clock::Duration>> writes_;
};

}  // namespace headcount::server
