#include "server/node.h"

#include "common/id.h"
#include "common/status.h"
#include "server/catalog/snapshots.h"
#include "server/cluster/cluster.h"

namespace headcount::server {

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
