#include "input/modules.h"

#include <dlfcn.h>

#include "common/status.h"

namespace headcount::input {
namespace {

// It is found as the program's libraries are.
template <typename Module>
absl::StatusOr<const Module*> LoadModule(const char* library) {
  static const auto loaded = [&]() -> absl::StatusOr<const Module*> {
    void* handle = dlopen(library, RTLD_LAZY);
    void* entry = handle == nullptr ? nullptr : dlsym(handle, "HeadcountModule");
    if (entry == nullptr) {
      return Error(absl::StatusCode::kInternal, "Headcount is not installed whole: {}", dlerror());
    }
    return static_cast<const Module*>(reinterpret_cast<decltype(&HeadcountModule)>(entry)());
  }();
  return loaded;
}

}  // namespace

absl::StatusOr<const ArrowModule*> ArrowModule::Load() {
  return LoadModule<ArrowModule>("libheadcount_arrow.so");
}

absl::StatusOr<const KafkaModule*> KafkaModule::Load() {
  return LoadModule<KafkaModule>("libheadcount_kafka.so");
}

}  // namespace headcount::input
