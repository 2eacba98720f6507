// All that a cluster asks of an object store, or of a shared directory. Any thread may call it.
// NOT_FOUND means that it has answered, and has no such object; other failures are UNAVAILABLE.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace headcount::server {

inline constexpr char kSegmentsFolder[] = "segments";

class ObjectStore {
 public:
  // Until Finish has succeeded, there may be no object, or a part of one.
  class Writer {
   public:
    virtual ~Writer() = default;
    virtual absl::Status Append(std::span<const char> bytes) = 0;
    virtual absl::Status Finish() = 0;
  };

  virtual ~ObjectStore() = default;

  virtual absl::StatusOr<std::unique_ptr<Writer>> Create(const std::string& name) = 0;
  // Of an object of this size. DATA_LOSS if it is shorter.
  virtual absl::Status Read(const std::string& name, uint64_t size, uint64_t offset,
                            std::span<char> bytes) = 0;
  // Succeeds if there is none.
  virtual absl::Status Remove(const std::string& name) = 0;
  // The names of the objects in kSegmentsFolder, with the folder.
  virtual absl::StatusOr<std::vector<std::string>> List() = 0;

  // For a small object that changes. A reader sees the old text or the new.
  virtual absl::Status WriteText(const std::string& name, std::string_view text) = 0;
  virtual absl::StatusOr<std::string> ReadText(const std::string& name) = 0;
};

// Takes s3://BUCKET/PREFIX, once in a process, or the path of a directory. No error repeats a
// secret.
absl::StatusOr<std::shared_ptr<ObjectStore>> OpenObjectStore(const std::string& location);

}  // namespace headcount::server
