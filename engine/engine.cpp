// Chooses the back end. This is the only code that knows whether CUDA was built.
#include "engine/engine.h"

#include "common/status.h"

namespace headcount {

// engine/backend.cpp defines each, and fills in the rest of `info`.
namespace on_cpu {
absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(const EngineOptions& options, EngineInfo info);
}
namespace on_cuda {
#ifdef HEADCOUNT_WITH_CUDA
absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(const EngineOptions& options, EngineInfo info);
#else
static absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(const EngineOptions& /*options*/,
                                                          const EngineInfo& /*info*/) {
  return absl::UnavailableError("this program was built without CUDA");
}
#endif
}  // namespace on_cuda

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(const EngineOptions& options) {
  std::string reason = "it was asked for";
  if (options.backend != Backend::kCpu) {
    if (options.backend == Backend::kAuto) reason = "a GPU was found";
    auto engine = on_cuda::OpenEngine(options, {.backend = Backend::kCuda, .reason = reason});
    if (options.backend == Backend::kCuda || !absl::IsUnavailable(engine.status())) return engine;
    reason = Message(engine.status());
  }
  return on_cpu::OpenEngine(options, {.backend = Backend::kCpu, .reason = reason});
}

}  // namespace headcount
