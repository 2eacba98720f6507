// The gRPC settings on which clients and servers must agree.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace headcount {

inline constexpr char kAckTrailer[] = "headcount-ack-bin";
inline constexpr char kIngestMethod[] = "/headcount.v1.Headcount/Ingest";
inline constexpr char kIngestBatchMethod[] = "/headcount.v1.Headcount/IngestBatch";

// Paths of PEM files. With no authority, the system's are trusted.
struct TlsFiles {
  std::string authority;
  std::string certificate;
  std::string key;
  std::string server_name;  // If it is not the host that is dialled.
};

// A connection of its own, in plaintext if `tls` is null. To a server that is one of several, it
// spreads calls over all addresses of the name, and breaks within seconds of a stall.
absl::StatusOr<std::shared_ptr<grpc::Channel>> Dial(const std::string& address, const TlsFiles* tls,
                                                    bool is_one_of_several = false);

// Channel arguments for both ends.
const std::vector<std::pair<const char*, int>>& TransportArguments();

// Keeps glibc from mapping and unmapping every megabyte message, which halves gRPC's throughput.
// It affects the whole process, so libraries leave it to main().
void TuneAllocator();

// Sends what gRPC would write to standard error here instead. For main() too.
void DivertGrpcLog(void (*write)(std::string_view));

bool IsLoopback(std::string_view address);
absl::StatusOr<std::string> ReadFile(const std::string& path);

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace headcount
