// The C++ client. Requests and replies are the messages of headcount.proto, which documents them.
//
//   auto client = Client::Connect(Options::FromEnvironment());
//   auto writer = client->OpenWriter("visits");
//   (*writer)->Add({.key = "ada", .labels = {"NO"}});
//   (*writer)->Close();
//
// Calls are thread-safe. One that finds a server unavailable goes to the next, and is then repeated
// for the retry period. A change gets a request id, if it has none, so that it still takes effect
// once.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "client/writer.h"
#include "headcount/v1/headcount.pb.h"
#include "proto/transport.h"

namespace headcount::client {

struct Options {
  // For a cluster, several with commas between them, or a name with an address for each server.
  std::string address = "127.0.0.1:7411";
  std::string token;
  std::optional<TlsFiles> tls;
  // Lets the token travel beyond loopback without TLS.
  bool insecure = false;
  std::chrono::milliseconds retry = std::chrono::seconds(60);
  // Told when a run of retries begins.
  std::function<void(const absl::Status&)> on_retry;

  // From HEADCOUNT_SERVER, _TOKEN, _TLS_CA, _TLS_CERT, _TLS_KEY and _TLS_NAME.
  static Options FromEnvironment();
};

class Connection;

class Client {
 public:
  // Does not wait for the server.
  static absl::StatusOr<Client> Connect(const Options& options = {});
  // The same connection with another retry period.
  Client WithRetry(std::chrono::milliseconds retry) const;

  absl::StatusOr<v1::Counter> Create(v1::CreateCounterRequest request) const;
  absl::StatusOr<v1::Counter> Alter(v1::AlterCounterRequest request) const;
  // With an incarnation, a later counter of that name is left alone.
  absl::Status Drop(const std::string& counter, uint64_t incarnation = 0) const;
  absl::StatusOr<v1::ListCountersResponse> List() const;
  absl::StatusOr<v1::Counter> Describe(const std::string& counter, bool details = false) const;
  absl::StatusOr<v1::Counter> Compact(const std::string& counter) const;

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(const std::string& counter,
                                                     const WriterOptions& options = {}) const;

  // A page of them, from the first name after this one. An empty page is the end.
  absl::StatusOr<v1::ListProducersResponse> ListProducers(const std::string& counter,
                                                          const std::string& after = "") const;
  // Forgets it, so that its id would count the same rows again.
  absl::Status CloseProducer(const std::string& counter, const std::string& id) const;

  // With `take`, a long reply is handed over a message at a time, and is not retried once it has
  // begun.
  template <typename Response>
  using Take = std::function<absl::Status(const Response&)>;
  absl::StatusOr<v1::CountResponse> Count(const v1::CountRequest& request) const;
  absl::Status Count(const v1::CountRequest& request, const Take<v1::CountResponse>& take) const;
  absl::StatusOr<v1::OverlapResponse> Overlap(const v1::OverlapRequest& request) const;
  absl::Status Overlap(const v1::OverlapRequest& request,
                       const Take<v1::OverlapResponse>& take) const;
  absl::StatusOr<v1::CohortsResponse> Cohorts(const v1::CohortsRequest& request) const;
  absl::Status Cohorts(const v1::CohortsRequest& request,
                       const Take<v1::CohortsResponse>& take) const;
  absl::StatusOr<v1::ExportResponse> Export(const v1::ExportRequest& request) const;
  absl::Status Export(const v1::ExportRequest& request, const Take<v1::ExportResponse>& take) const;
  absl::StatusOr<v1::DistributionResponse> Distribution(
      const v1::DistributionRequest& request) const;

  absl::StatusOr<v1::ChangeResponse> Merge(v1::MergeRequest request) const;
  absl::StatusOr<v1::ChangeResponse> Import(v1::ImportRequest request) const;
  absl::StatusOr<v1::ChangeResponse> Delete(v1::DeleteRequest request) const;

  absl::StatusOr<v1::ServerStatus> Status() const;
  // Into a directory that is new or empty. Gives the bytes written, once they are on disk.
  absl::StatusOr<uint64_t> Backup(const std::string& directory) const;

 private:
  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<const Connection> connection_;
};

}  // namespace headcount::client
