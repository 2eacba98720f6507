#include "client/client.h"

#include "absl/strings/ascii.h"
#include "client/backup.h"
#include "client/connection.h"
#include "common/id.h"
#include "common/status.h"

namespace headcount::client {
namespace {

using Stub = Connection::Stub;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <typename Request>
Request Identified(Request request) {
  if (request.request_id().empty()) request.set_request_id(NewRequestId());
  return request;
}

}  // namespace

Options Options::FromEnvironment() {
  Options options;
  if (const std::string address = Variable("HEADCOUNT_SERVER"); !address.empty()) {
    options.address = address;
  }
  options.token = Variable("HEADCOUNT_TOKEN");
  const TlsFiles tls{Variable("HEADCOUNT_TLS_CA"), Variable("HEADCOUNT_TLS_CERT"),
                     Variable("HEADCOUNT_TLS_KEY"), Variable("HEADCOUNT_TLS_NAME")};
  if (!(tls.authority + tls.certificate + tls.key + tls.server_name).empty()) options.tls = tls;
  return options;
}

Connection::Connection(Options options, std::shared_ptr<Servers> servers)
    : options_(std::move(options)), servers_(std::move(servers)) {
  while (stubs_.size() < servers_->addresses())
    stubs_.emplace_back(servers_->channel(stubs_.size()));
}

absl::Status Connection::StatusOf(const grpc::Status& status, size_t place) const {
  // A proxy that loses the server resets its streams. The server itself never gives these codes.
  const bool is_reset = (status.error_code() == grpc::StatusCode::INTERNAL ||
                         status.error_code() == grpc::StatusCode::UNKNOWN) &&
                        (status.error_message().find("RST_STREAM") != std::string::npos ||
                         status.error_message().contains("Stream removed"));
  if (status.error_code() != grpc::StatusCode::UNAVAILABLE && !is_reset) return FromGrpc(status);
  if (status.error_message().find("Connection refused") != std::string::npos) {
    return Error(absl::StatusCode::kUnavailable,
                 "nothing answers at {}; is headcountd running there?", servers_->address(place));
  }
  const bool never_connected = status.error_message().contains("failed to connect");
  return Error(absl::StatusCode::kUnavailable, "{}: {}{}", servers_->address(place),
               status.error_message(),
               !never_connected ? ""
               : options_.tls   ? "; is that the HOST:PORT of a server's --listen, with TLS?"
                                : "; is that the HOST:PORT of a server's --listen, without TLS?");
}

absl::Status Connection::Retrying(absl::FunctionRef<absl::Status(Attempt&)> call) const {
  for (Backoff backoff(options_, servers_->count());;) {
    const size_t place = servers_->current = servers_->FirstReady(servers_->current);
    Attempt attempt{place, stubs_[place % stubs_.size()]};
    Prepare(attempt.context);
    absl::Status status = call(attempt);
    if (!IsTransient(status)) return status;
    servers_->Leave(place);
    const auto pause = attempt.has_begun ? std::nullopt : backoff.Next(status);
    if (!pause) return status;
    // Only a thread that waits on the channel moves its reconnecting along.
    grpc::Channel& next = *servers_->channel(place + 1);
    if (next.GetState(true) == GRPC_CHANNEL_READY) std::this_thread::sleep_for(*pause);
    next.WaitForConnected(std::chrono::system_clock::now() + *pause);
  }
}

absl::StatusOr<Client> Client::Connect(const Options& options) {
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    return Invalid("a token is printable ASCII with no space or line break");
  }
  HEADCOUNT_ASSIGN(auto servers, Servers::Of(options));
  return Client(std::make_shared<Connection>(options, std::move(servers)));
}

Client Client::WithRetry(std::chrono::milliseconds retry) const {
  Options options = connection_->options();
  options.retry = retry;
  return Client(std::make_shared<Connection>(std::move(options), connection_->servers()));
}

absl::StatusOr<v1::Counter> Client::Create(v1::CreateCounterRequest request) const {
  return connection_->Call(&Stub::CreateCounter, Identified(std::move(request)));
}

absl::StatusOr<v1::Counter> Client::Alter(v1::AlterCounterRequest request) const {
  return connection_->Call(&Stub::AlterCounter, Identified(std::move(request)));
}

absl::Status Client::Drop(const std::string& counter, uint64_t incarnation) const {
  // So that a retry cannot reach a namesake.
  if (incarnation == 0) {
    HEADCOUNT_ASSIGN(const v1::Counter found, Describe(counter));
    incarnation = found.incarnation();
  }
  v1::DropCounterRequest request;
  request.set_name(counter);
  request.set_incarnation(incarnation);
  return connection_->Call(&Stub::DropCounter, Identified(request)).status();
}

absl::StatusOr<v1::ListCountersResponse> Client::List() const {
  return connection_->Call(&Stub::ListCounters, {});
}

absl::StatusOr<v1::Counter> Client::Describe(const std::string& counter, bool details) const {
  v1::DescribeCounterRequest request;
  request.set_details(details);
  request.set_name(counter);
  return connection_->Call(&Stub::DescribeCounter, request);
}

absl::StatusOr<v1::Counter> Client::Compact(const std::string& counter) const {
  v1::CompactRequest request;
  request.set_name(counter);
  return connection_->Call(&Stub::Compact, request);
}

absl::StatusOr<std::unique_ptr<Writer>> Client::OpenWriter(const std::string& counter,
                                                           const WriterOptions& options) const {
  return NewWriter(connection_, counter, options);
}

absl::StatusOr<v1::ListProducersResponse> Client::ListProducers(const std::string& counter,
                                                                const std::string& after) const {
  v1::ListProducersRequest request;
  request.set_counter(counter);
  request.set_after(after);
  return connection_->Call(&Stub::ListProducers, request);
}

absl::Status Client::CloseProducer(const std::string& counter, const std::string& id) const {
  v1::CloseProducerRequest request;
  request.set_counter(counter);
  request.set_name(id);
  return connection_->Call(&Stub::CloseProducer, request).status();
}

absl::Status Client::Count(const v1::CountRequest& request,
                           const Take<v1::CountResponse>& take) const {
  return connection_->Read(&Stub::Count, request, take);
}
absl::StatusOr<v1::CountResponse> Client::Count(const v1::CountRequest& request) const {
  return connection_->ReadWhole(&Stub::Count, request);
}

absl::Status Client::Overlap(const v1::OverlapRequest& request,
                             const Take<v1::OverlapResponse>& take) const {
  return connection_->Read(&Stub::Overlap, request, take);
}
absl::StatusOr<v1::OverlapResponse> Client::Overlap(const v1::OverlapRequest& request) const {
  return connection_->ReadWhole(&Stub::Overlap, request);
}

absl::Status Client::Cohorts(const v1::CohortsRequest& request,
                             const Take<v1::CohortsResponse>& take) const {
  return connection_->Read(&Stub::Cohorts, request, take);
}
absl::StatusOr<v1::CohortsResponse> Client::Cohorts(const v1::CohortsRequest& request) const {
  return connection_->ReadWhole(&Stub::Cohorts, request);
}

absl::Status Client::Export(const v1::ExportRequest& request,
                            const Take<v1::ExportResponse>& take) const {
  return connection_->Read(&Stub::Export, request, take);
}
absl::StatusOr<v1::ExportResponse> Client::Export(const v1::ExportRequest& request) const {
  return connection_->ReadWhole(&Stub::Export, request);
}

absl::StatusOr<v1::DistributionResponse> Client::Distribution(
    const v1::DistributionRequest& request) const {
  return connection_->Call(&Stub::Distribution, request);
}

absl::StatusOr<v1::ChangeResponse> Client::Merge(v1::MergeRequest request) const {
  return connection_->Call(&Stub::Merge, Identified(std::move(request)));
}

absl::StatusOr<v1::ChangeResponse> Client::Import(v1::ImportRequest request) const {
  return connection_->Call(&Stub::Import, Identified(std::move(request)));
}

absl::StatusOr<v1::ChangeResponse> Client::Delete(v1::DeleteRequest request) const {
  return connection_->Call(&Stub::Delete, Identified(std::move(request)));
}

absl::StatusOr<v1::ServerStatus> Client::Status() const {
  return connection_->Call(&Stub::GetStatus, {});
}

absl::StatusOr<uint64_t> Client::Backup(const std::string& directory) const {
  BackupWriter writer(directory);
  HEADCOUNT_TRY(writer.Begin());
  const Take<v1::BackupChunk> take = [&](const v1::BackupChunk& chunk) {
    return writer.Append(chunk.file(), chunk.data());
  };
  HEADCOUNT_TRY(connection_->Read(&Stub::Backup, {}, take));
  return writer.End();
}

}  // namespace headcount::client
