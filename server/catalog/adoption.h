// Adds the counters of stopped stores to another: headcountd --adopt.
#pragma once

#include "server/catalog/catalog.h"

namespace headcount::server {

struct OldStore {
  std::string path;  // For messages.
  std::unique_ptr<Directory> directory;
};

// Takes one store, or the replicas of one 0.1.0 set, whole or not at all, and changes none of them.
// Nothing else may use a local catalog meanwhile. False if it had adopted them before.
absl::StatusOr<bool> Adopt(Catalog& catalog, std::vector<OldStore> stores, bool allow_missing);

}  // namespace headcount::server
