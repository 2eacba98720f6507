#include "server/rpc/services.h"

#include "headcount/v1/headcount.grpc.pb.h"
#include "server/catalog/producers.h"
#include "server/cluster/backup.h"
#include "server/rpc/ingest_calls.h"

namespace headcount::server {
namespace {

using grpc::ServerContext;
using grpc::ServerWriter;
using grpc::Status;
using internal::Change;
using Generated = v1::Headcount::WithRawCallbackMethod_Ingest<
    v1::Headcount::WithRawCallbackMethod_IngestBatch<v1::Headcount::Service>>;

class ApiService : public Generated {
 public:
  ApiService(Node& node, Calls& calls) : node_(node), calls_(calls), ingest_(node) {}

  Status CreateCounter(ServerContext* context, const v1::CreateCounterRequest* request,
                       v1::Counter* reply) override {
    return Submit(*context, "CreateCounter", *request, &Change::mutable_create, *reply);
  }
  Status AlterCounter(ServerContext* context, const v1::AlterCounterRequest* request,
                      v1::Counter* reply) override {
    return Submit(*context, "AlterCounter", *request, &Change::mutable_alter, *reply);
  }
  Status DropCounter(ServerContext* context, const v1::DropCounterRequest* request,
                     v1::DropCounterResponse* reply) override {
    return Submit(*context, "DropCounter", *request, &Change::mutable_drop, *reply);
  }
  Status Merge(ServerContext* context, const v1::MergeRequest* request,
               v1::ChangeResponse* reply) override {
    return Submit(*context, "Merge", *request, &Change::mutable_merge, *reply);
  }
  Status Import(ServerContext* context, const v1::ImportRequest* request,
                v1::ChangeResponse* reply) override {
    return Submit(*context, "Import", *request, &Change::mutable_import_sketch, *reply,
                  Role::kWrite);
  }
  Status Delete(ServerContext* context, const v1::DeleteRequest* request,
                v1::ChangeResponse* reply) override {
    return Submit(*context, "Delete", *request, &Change::mutable_erase, *reply);
  }

  Status Compact(ServerContext* context, const v1::CompactRequest* request,
                 v1::Counter* reply) override {
    return calls_.Run(*context, "Compact", Role::kAdmin, *reply, [&](const auto& interrupted) {
      return node_.changes.Compact(*request, interrupted);
    });
  }

  Status ListCounters(ServerContext* context, const v1::ListCountersRequest* /*request*/,
                      v1::ListCountersResponse* reply) override {
    return calls_.Run(*context, "ListCounters", Role::kRead, *reply,
                      [&](const Interrupted& /*never*/) { return node_.List(); });
  }

  Status DescribeCounter(ServerContext* context, const v1::DescribeCounterRequest* request,
                         v1::Counter* reply) override {
    return calls_.Run(*context, "DescribeCounter", Role::kRead, *reply,
                      [&](const Interrupted& interrupted) {
                        return node_.Describe(request->name(), request->details(), interrupted);
                      });
  }

  Status OpenProducer(ServerContext* context, const v1::OpenProducerRequest* request,
                      v1::Producer* reply) override {
    return calls_.Run(*context, "OpenProducer", Role::kWrite, *reply, [&](const auto& interrupted) {
      return server::OpenProducer(node_.catalog, *request, interrupted);
    });
  }

  Status CloseProducer(ServerContext* context, const v1::CloseProducerRequest* request,
                       v1::CloseProducerResponse* /*reply*/) override {
    return calls_.Run(*context, "CloseProducer", Role::kWrite, [&](const auto& interrupted) {
      return server::CloseProducer(node_.catalog, *request, interrupted);
    });
  }

  Status ListProducers(ServerContext* context, const v1::ListProducersRequest* request,
                       v1::ListProducersResponse* reply) override {
    return calls_.Run(*context, "ListProducers", Role::kRead, *reply,
                      [&](const Interrupted& /*never*/) {
                        return server::ListProducers(node_.catalog, *request);
                      });
  }

  Status CheckProducer(ServerContext* context, const v1::CheckProducerRequest* request,
                       v1::CheckProducerResponse* reply) override {
    return calls_.Run(*context, "CheckProducer", Role::kWrite, *reply,
                      [&](const Interrupted& /*never*/) {
                        return server::CheckProducer(node_.catalog, *request);
                      });
  }

  grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* Ingest(
      grpc::CallbackServerContext* context) override {
    return ingest_.Stream(*context);
  }
  grpc::ServerUnaryReactor* IngestBatch(grpc::CallbackServerContext* context,
                                        const grpc::ByteBuffer* request,
                                        grpc::ByteBuffer* reply) override {
    return ingest_.Unary(*context, *request, *reply);
  }

  Status Count(ServerContext* context, const v1::CountRequest* request,
               ServerWriter<v1::CountResponse>* writer) override {
    return calls_.Run(*context, "Count", Role::kRead, [&](const auto& interrupted) {
      return RunCount(node_.catalog, *request, interrupted, calls_.SinkFor(*context, *writer));
    });
  }
  Status Overlap(ServerContext* context, const v1::OverlapRequest* request,
                 ServerWriter<v1::OverlapResponse>* writer) override {
    return calls_.Run(*context, "Overlap", Role::kRead, [&](const auto& interrupted) {
      return RunOverlap(node_.catalog, *request, interrupted, calls_.SinkFor(*context, *writer));
    });
  }
  Status Cohorts(ServerContext* context, const v1::CohortsRequest* request,
                 ServerWriter<v1::CohortsResponse>* writer) override {
    return calls_.Run(*context, "Cohorts", Role::kRead, [&](const auto& interrupted) {
      return RunCohorts(node_.catalog, *request, interrupted, calls_.SinkFor(*context, *writer));
    });
  }
  Status Distribution(ServerContext* context, const v1::DistributionRequest* request,
                      v1::DistributionResponse* reply) override {
    return calls_.Run(*context, "Distribution", Role::kRead, *reply, [&](const auto& interrupted) {
      return RunDistribution(node_.catalog, *request, interrupted);
    });
  }
  Status Export(ServerContext* context, const v1::ExportRequest* request,
                ServerWriter<v1::ExportResponse>* writer) override {
    return calls_.Run(*context, "Export", Role::kRead, [&](const auto& interrupted) {
      return RunExport(node_.catalog, *request, interrupted, calls_.SinkFor(*context, *writer));
    });
  }

  Status GetStatus(ServerContext* context, const v1::GetStatusRequest* /*request*/,
                   v1::ServerStatus* reply) override {
    return ToGrpc(node_.RunAsIs("GetStatus", Role::kRead, Header(*context, "authorization"), [&] {
      if (node_.catalog.Writable().ok()) node_.catalog.Refresh().IgnoreError();  // It tells why.
      *reply = node_.Status();
      return absl::OkStatus();
    }));
  }

  Status Backup(ServerContext* context, const v1::BackupRequest* /*request*/,
                ServerWriter<v1::BackupChunk>* writer) override {
    return calls_.Run(*context, "Backup", Role::kAdmin, [&](const Interrupted& /*by writes*/) {
      const Catalog& catalog = node_.catalog;
      if (!catalog.is_durable())
        return absl::FailedPreconditionError("the server runs --in-memory");
      const Sink<v1::BackupChunk> send = calls_.SinkFor(*context, *writer);
      v1::BackupChunk chunk;
      const auto take = [&](const std::string& file, std::string_view data) {
        chunk.set_file(file);
        chunk.mutable_data()->assign(data);
        return send(chunk, false);
      };
      return catalog.cluster() != nullptr ? server::Backup(*catalog.cluster(), take)
                                          : catalog.log()->Backup(take);
    });
  }

 private:
  template <typename Request, typename Reply>
  Status Submit(ServerContext& context, const char* method, const Request& request,
                Request* (Change::*field)(), Reply& reply, Role role = Role::kAdmin) {
    return calls_.Run(context, method, role, [&](const Interrupted& interrupted) {
      Change change;
      change.set_request_id(request.request_id());
      *(change.*field)() = request;
      HEADCOUNT_ASSIGN(const internal::Reply result, node_.changes.Submit(change, interrupted));
      if constexpr (std::is_same_v<Reply, v1::Counter>) reply = result.counter();
      if constexpr (std::is_same_v<Reply, v1::ChangeResponse>) reply = result.cells();
      return absl::OkStatus();
    });
  }

  Node& node_;
  Calls& calls_;
  IngestCalls ingest_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewService(Node& node, Calls& calls) {
  return std::make_unique<ApiService>(node, calls);
}

}  // namespace headcount::server
