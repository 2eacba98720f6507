#include "proto/transport.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <malloc.h>
#include <openssl/crypto.h>

#include <fstream>
#include <sstream>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount {
namespace {

// By default OpenSSL frees its memory at exit, while gRPC's threads may still be using it. Only its
// first call can say otherwise.
[[maybe_unused]] const int kOpenSslLasts = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

}  // namespace

const std::vector<std::pair<const char*, int>>& TransportArguments() {
  static const std::vector<std::pair<const char*, int>> arguments = {
      {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxMessageBytes},
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20},
      {GRPC_ARG_HTTP2_WRITE_BUFFER_SIZE, 256 << 10},
      {GRPC_ARG_KEEPALIVE_TIME_MS, 30'000},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000},
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
      {GRPC_ARG_ENABLE_CHANNELZ, 0}};
  return arguments;
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Dial(const std::string& address, const TlsFiles* tls,
                                                    bool is_one_of_several) {
  grpc::ChannelArguments arguments;
  // Of two arguments with one name, the first counts.
  if (is_one_of_several) {
    arguments.SetLoadBalancingPolicyName("round_robin");
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 500);
    // gRPC still pings only about once a second.
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 1500);
    arguments.SetInt("grpc.http2.ping_timeout_ms", 1500);
  }
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  for (const auto& [name, value] : TransportArguments()) arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // By default the pause grows to two minutes, and a restarted server would go unnoticed.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A proxy would carry a loopback call, and its token, off the machine.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, IsLoopback(address) ? 0 : 1);
  if (tls == nullptr) {
    return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }
  if (tls->certificate.empty() != tls->key.empty()) {
    return Invalid("a client certificate and its key must be given together");
  }
  grpc::SslCredentialsOptions pem;
  if (!tls->authority.empty()) {
    HEADCOUNT_ASSIGN(pem.pem_root_certs, ReadFile(tls->authority));
  }
  if (!tls->certificate.empty()) {
    HEADCOUNT_ASSIGN(pem.pem_cert_chain, ReadFile(tls->certificate));
    HEADCOUNT_ASSIGN(pem.pem_private_key, ReadFile(tls->key));
  }
  if (!tls->server_name.empty()) arguments.SetSslTargetNameOverride(tls->server_name);
  return grpc::CreateCustomChannel(address, grpc::SslCredentials(pem), arguments);
}

void TuneAllocator() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

void DivertGrpcLog(void (*write)(std::string_view)) {
  static const auto sink = write;
  struct Diverter : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (entry.log_severity() >= absl::LogSeverity::kWarning) sink(entry.text_message());
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new Diverter);
}

bool IsLoopback(std::string_view address) {
  if (address.starts_with("unix:")) return true;
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr v4{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == 127);
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  std::ostringstream text;
  if (file && text << file.rdbuf()) return std::move(text).str();
  return Invalid("cannot read {}: {}", Printable(path),
                 file ? "it is empty" : std::strerror(errno));
}

grpc::Status ToGrpc(const absl::Status& status) {
  // Clients drop a status that makes the trailers longer than 8 KiB.
  return {static_cast<grpc::StatusCode>(status.code()), Message(status).substr(0, 2000)};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace headcount
