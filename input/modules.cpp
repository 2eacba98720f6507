#include "input/modules.h"

#include <dlfcn.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "common/status.h"

namespace headcount::input {
namespace {

// Arrow's allocator takes the thread that loads it for the main one, and crashes if that ends.
absl::StatusOr<void*> OpenOnLastingThread(const char* library) {
  std::promise<absl::StatusOr<void*>> promise;
  std::future opened = promise.get_future();
  std::thread([library, promise = std::move(promise)] mutable {
    // It is found as the program's libraries are.
    void* handle = dlopen(library, RTLD_LAZY);
    void* entry = handle == nullptr ? nullptr : dlsym(handle, "HeadcountModule");
    if (entry != nullptr) {
      promise.set_value(entry);
    } else {
      promise.set_value(
          Error(absl::StatusCode::kInternal, "Headcount is not installed whole: {}", dlerror()));
    }
    while (entry != nullptr) pause();
  }).detach();
  return opened.get();
}

template <typename Module>
absl::StatusOr<const Module*> LoadModule(const char* library) {
  static const absl::StatusOr<void*> entry = OpenOnLastingThread(library);
  HEADCOUNT_TRY(entry.status());
  return static_cast<const Module*>(reinterpret_cast<decltype(&HeadcountModule)>(*entry)());
}

}  // namespace

absl::StatusOr<const ArrowModule*> ArrowModule::Load() {
  return LoadModule<ArrowModule>("libheadcount_arrow.so");
}

absl::StatusOr<const KafkaModule*> KafkaModule::Load() {
  return LoadModule<KafkaModule>("libheadcount_kafka.so");
}

}  // namespace headcount::input
