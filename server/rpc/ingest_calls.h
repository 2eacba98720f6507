// The two ingest calls. They take their messages as bytes, and never block a gRPC thread.
#pragma once

#include <grpcpp/support/server_callback.h>

#include "server/node.h"

namespace headcount::server {

class IngestCalls {
 public:
  explicit IngestCalls(Node& node)
      : node_(node),
        streamed_(node.metrics.Method(kStreamed)),
        unary_(node.metrics.Method(kUnary)) {}

  grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* Stream(
      grpc::CallbackServerContext& context);
  grpc::ServerUnaryReactor* Unary(grpc::CallbackServerContext& context,
                                  const grpc::ByteBuffer& batch, grpc::ByteBuffer& reply);

 private:
  static constexpr char kStreamed[] = "Ingest";
  static constexpr char kUnary[] = "IngestBatch";

  Node& node_;
  MethodMetrics& streamed_;
  MethodMetrics& unary_;
};

}  // namespace headcount::server
