#include "server/node.h"

#include "common/id.h"
#include "common/status.h"
#include "server/catalog/snapshots.h"
#include "server/cluster/cluster.h"
#include "server/query/details.h"

namespace headcount::server {

absl::Status Node::Authorize(const char* method, Role role, std::string_view authorization) {
  absl::Status allowed = access.Check(authorization, role);
  if (!allowed.ok()) metrics.Method(method).Observe(allowed.code(), SteadyClock::now());
  return allowed;
}

absl::Status Node::RunAsIs(const char* method, Role role, std::string_view authorization,
                           absl::FunctionRef<absl::Status()> body) {
  HEADCOUNT_TRY(Authorize(method, role, authorization));
  const SteadyClock::time_point start = SteadyClock::now();
  absl::Status status = ++calls <= kMaxCalls
                            ? body()
                            : Error(absl::StatusCode::kResourceExhausted,
                                    "a server runs at most {} calls at once", kMaxCalls);
  --calls;
  metrics.Method(method).Observe(status.code(), start);
  return status;
}

absl::Status Node::Run(const char* method, Role role, std::string_view authorization,
                       absl::FunctionRef<absl::Status()> body) {
  return RunAsIs(method, role, authorization, [&] {
    HEADCOUNT_TRY(catalog.Refresh());
    return Explain(body());
  });
}

v1::ListCountersResponse Node::List() const {
  v1::ListCountersResponse reply;
  for (const auto& counter : catalog.counters()) *reply.add_counters() = server::Describe(*counter);
  return reply;
}

absl::StatusOr<v1::Counter> Node::Describe(const std::string& name, bool details,
                                           const Interrupted& interrupted) const {
  HEADCOUNT_ASSIGN(const auto counter, catalog.Find(name));
  v1::Counter reply = server::Describe(*counter);
  if (details) HEADCOUNT_TRY(AddDetails(catalog, *counter, interrupted, reply));
  return reply;
}

v1::ServerStatus Node::Status() {
  Engine& engine = catalog.engine();
  v1::ServerStatus status;
  status.set_version(HEADCOUNT_VERSION);
  status.set_backend(std::string(Name(engine.info().backend)));
  status.set_device(engine.info().device);
  status.set_backend_reason(engine.info().reason);
  status.set_uptime_seconds(static_cast<int64_t>(SecondsSince(started)));
  status.set_durable(catalog.is_durable());
  status.set_problem(Message(problem()));
  status.set_counters(catalog.counter_count());
  status.set_memory_used(engine.budget().used());
  status.set_memory_limit(engine.budget().limit());
  status.set_disk_bytes(DiskBytes(catalog));
  status.set_store(IdText(catalog.store()));
  status.set_cluster(catalog.cluster() != nullptr);
  status.set_commit(catalog.version());
  return status;
}

absl::Status Node::problem() const {
  return catalog.cluster() != nullptr ? catalog.cluster()->problem() : catalog.Writable();
}

absl::Status Node::Explain(absl::Status status) {
  return catalog.cluster() != nullptr ? catalog.cluster()->Explain(std::move(status)) : status;
}

std::string_view Name(Backend backend) { return backend == Backend::kCuda ? "cuda" : "cpu"; }

}  // namespace headcount::server
