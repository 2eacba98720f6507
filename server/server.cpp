#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>

#include "common/host.h"
#include "grpc/health/v1/health.pb.h"
#include "server/catalog/adoption.h"
#include "server/catalog/expiry.h"
#include "server/every.h"
#include "server/http/api.h"
#include "server/monitoring/monitor.h"
#include "server/rpc/connections.h"
#include "server/rpc/services.h"
#include "server/store.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kLeastMemoryLimit = uint64_t{32} << 20;
// For the last acknowledgements to leave.
constexpr auto kGrace = 500ms;

absl::StatusOr<std::string> ReadIfGiven(const std::string& path) {
  return path.empty() ? std::string() : ReadFile(path);
}

absl::Status Check(const Options& options) {
  const bool has_tls = !options.tls_cert.empty();
  if (has_tls == options.tls_key.empty()) return Invalid("give both --tls-cert and --tls-key");
  if (!has_tls && !options.tls_client_ca.empty()) {
    return Invalid("--tls-client-ca needs --tls-cert");
  }
  const bool is_guarded = has_tls && !(options.tokens + options.tls_client_ca).empty();
  for (const std::string& address : {options.listen, options.http_listen}) {
    if (address == "off" || IsLoopback(address) || is_guarded || options.insecure) continue;
    return Invalid(
        "{} is beyond loopback, so give --tls-cert and --tls-key with --tokens or --tls-client-ca; "
        "or give --insecure to let in whoever can reach it",
        address);
  }
  if (options.listen.find(':') == std::string::npos) return Invalid("--listen takes HOST:PORT");
  if (options.engine.memory_limit != 0 && options.engine.memory_limit < kLeastMemoryLimit) {
    return Invalid("--memory-limit must be at least {}", FormatBytes(kLeastMemoryLimit));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> Credentials(const Options& options) {
  if (options.tls_cert.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(
      options.tls_client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                    : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  auto& pair = tls.pem_key_cert_pairs.emplace_back();
  HEADCOUNT_ASSIGN(pair.cert_chain, ReadFile(options.tls_cert));
  HEADCOUNT_ASSIGN(pair.private_key, ReadFile(options.tls_key));
  HEADCOUNT_ASSIGN(tls.pem_root_certs, ReadIfGiven(options.tls_client_ca));
  return grpc::SslServerCredentials(tls);
}

absl::StatusOr<Access> LoadAccess(const Options& options) {
  if (options.tokens.empty()) return Access();
  HEADCOUNT_ASSIGN(const std::string text, ReadFile(options.tokens));
  absl::StatusOr<Access> access = Access::Parse(text);
  HEADCOUNT_TRY(About("--tokens", access.status()));
  return access;
}

class RunningServer : public Server {
 public:
  absl::Status Start(const Options& options, std::unique_ptr<Directory> directory) {
    HEADCOUNT_TRY(Check(options));
    HEADCOUNT_ASSIGN(const auto credentials, Credentials(options));
    HEADCOUNT_ASSIGN(const Access access, LoadAccess(options));
    HEADCOUNT_ASSIGN(const std::string published, ReadIfGiven(options.publish));
    HEADCOUNT_TRY(About("--publish", publisher_.Load(published)));

    HEADCOUNT_ASSIGN(engine_, Engine::Open(options.engine));
    spdlog::info("back end {} ({}), because {}; memory limit {}", Name(engine_->info().backend),
                 engine_->info().device, engine_->info().reason,
                 FormatBytes(engine_->budget().limit()));
    HEADCOUNT_ASSIGN(store_, Store::Open(options, *engine_, std::move(directory)));
    catalog_ = &store_->catalog();

    node_.emplace(*catalog_, metrics_, access);
    HEADCOUNT_ASSIGN(node_->pipeline,
                     Pipeline::Start(*catalog_, node_->flusher, metrics_, workers_));
    HEADCOUNT_TRY(Listen(options, credentials));
    StartMaintenance();
    spdlog::info("headcount {} listens on {}; HTTP API: {}; metrics: {}", HEADCOUNT_VERSION,
                 options.listen, options.http_listen, options.metrics_listen);
    return absl::OkStatus();
  }

  ~RunningServer() override {
    for (std::jthread& thread : maintenance_) thread.request_stop();
    maintenance_.clear();
    if (node_ && node_->pipeline != nullptr) node_->pipeline->Stop();
    if (catalog_ != nullptr && catalog_->log() != nullptr) catalog_->log()->Close();
    if (grpc_ != nullptr) grpc_->Shutdown(std::chrono::system_clock::now() + kGrace);
  }

  int port() const override { return port_; }

 private:
  absl::Status Listen(const Options& options,
                      const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    calls_.emplace(*node_);
    service_ = NewService(*node_, *calls_);
    grpc::EnableDefaultHealthCheckService(true);
    std::ignore = grpc::health::v1::HealthCheckRequest::descriptor();  // Links it, for reflection.
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    for (const auto& [name, value] : ServerArguments(engine_->budget().limit())) {
      builder.AddChannelArgument(name, value);
    }
    // By default all but two idle threads end, and a new thread's first call to CUDA is slow.
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
    builder.AddListeningPort(options.listen, credentials, &port_);
    builder.RegisterService(service_.get());
    grpc_ = builder.BuildAndStart();
    if (grpc_ == nullptr) {
      return Error(absl::StatusCode::kUnavailable,
                   "cannot listen on {}; is another server using the port{}?", options.listen,
                   options.tls_cert.empty() ? "" : ", or do the certificate and key not match");
    }
    ReportHealth();
    if (options.metrics_listen != "off") {
      HEADCOUNT_ASSIGN(monitor_, StartMonitor(options.metrics_listen, *node_, publisher_));
    }
    if (options.http_listen != "off") {
      const bool is_unguarded =
          IsLoopback(options.http_listen) && (options.tokens + options.tls_client_ca).empty();
      HEADCOUNT_ASSIGN(http_, StartHttpApi({"--http-listen", options.http_listen, options.tls_cert,
                                            options.tls_key, options.tls_client_ca},
                                           *node_, is_unguarded));
    }
    return absl::OkStatus();
  }

  void ReportHealth() {
    const bool is_writable = node_->problem().ok();
    if (std::exchange(is_writable_, is_writable) == is_writable) return;
    grpc_->GetHealthCheckService()->SetServingStatus("headcount.v1.Headcount", is_writable);
  }

  void StartMaintenance() {
    using Stop = const std::stop_token&;
    maintenance_.push_back(Every(100ms, [this](Stop /*stop*/) {
      ReportHealth();
      calls_->CancelStalled();
    }));
    maintenance_.push_back(
        Every(1s, [expiry = Expiry(*catalog_)](Stop /*stop*/) mutable { expiry.Tick(); }));
    maintenance_.push_back(Every(5s, [this](Stop /*stop*/) { metrics_.Record(engine_->Audit()); }));
    maintenance_.push_back(Every(200ms, [this](Stop stop) { node_->compactor.Tick(Until(stop)); }));
    maintenance_.push_back(
        Every(10s, [this](Stop stop) { publisher_.Refresh(*catalog_, Until(stop)); }));
    if (catalog_->cluster() != nullptr) return;
    maintenance_.push_back(Every(0ms, [this](Stop stop) {
      node_->flusher.Tick(Until(stop));
      node_->flusher.Pause(100ms);
    }));
    maintenance_.push_back(Every(200ms, [this](Stop /*stop*/) { catalog_->Sweep(); }));
  }

  // Each needs those before it.
  Metrics metrics_;
  Publisher publisher_;
  std::unique_ptr<Engine> engine_;
  std::optional<Store> store_;
  Catalog* catalog_ = nullptr;
  std::optional<Node> node_;
  Workers workers_{std::clamp(HostCores() / 4, 1U, 8U)};
  std::optional<Calls> calls_;
  std::unique_ptr<grpc::Service> service_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<Listener> monitor_;
  std::unique_ptr<Listener> http_;
  std::optional<bool> is_writable_;
  std::vector<std::jthread> maintenance_;
};

}  // namespace

absl::Status AdoptStores(const Options& options, const std::vector<std::string>& paths,
                         bool allow_missing) {
  std::vector<OldStore> stores;
  for (const std::string& path : paths) {
    auto directory = LockForReading(path);
    HEADCOUNT_TRY(About("cannot adopt " + path, directory.status()));
    stores.push_back({path, *std::move(directory)});
  }
  HEADCOUNT_ASSIGN(const std::unique_ptr<Engine> engine, Engine::Open(options.engine));
  HEADCOUNT_ASSIGN(const Store store, Store::Open(options, *engine));
  const absl::StatusOr<bool> has_adopted = Adopt(store.catalog(), std::move(stores), allow_missing);
  HEADCOUNT_TRY(About("cannot adopt", has_adopted.status()));
  spdlog::info("{}; {} has {} counters",
               *has_adopted ? "adopted" : "nothing to do, since these were adopted before",
               options.catalog.empty() ? options.data_dir : "the cluster",
               store.catalog().counter_count());
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options,
                                                      std::unique_ptr<Directory> directory) {
  auto server = std::make_unique<RunningServer>();
  HEADCOUNT_TRY(server->Start(options, std::move(directory)));
  return server;
}

}  // namespace headcount::server
