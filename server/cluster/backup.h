// A cluster at one moment, as the files of a data directory.
#pragma once

#include "server/cluster/cluster.h"

namespace headcount::server {

absl::Status Backup(Cluster& cluster, const Log::ChunkSink& take);

}  // namespace headcount::server
