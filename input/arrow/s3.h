// A bucket as one of Arrow's file systems, for files that are read and for a cluster's store.
#pragma once

#include <arrow/filesystem/filesystem.h>

namespace headcount::input {

struct Bucket {
  std::shared_ptr<const void> library;  // AWS's. It cannot start again once nothing holds it.
  std::shared_ptr<arrow::fs::FileSystem> system;
  std::string path;  // BUCKET/PREFIX.
};

// With AWS's chain of credentials. A request is tried so many more times.
arrow::Result<Bucket> OpenBucket(const std::string& url, int retries);

}  // namespace headcount::input
