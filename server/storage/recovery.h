// Opens a data directory: creates a store in an empty one, or else checks and replays its files.
#pragma once

#include <map>

#include "server/storage/frames.h"

namespace headcount::server {

// The files that make up the state: a snapshot, and the log files from its number on.
struct Inventory {
  uint64_t store = 0;
  int format = kStoreFormat;  // As it was found.
  uint64_t snapshot = 0;
  uint64_t snapshot_bytes = 0;
  std::map<uint64_t, uint64_t> log_bytes;  // Synced. The last log file is the open one.
  uint64_t log_entries = 0;

  Head head() const { return {log_bytes.rbegin()->first, log_bytes.rbegin()->second}; }
};

struct Replayer {
  EntrySink replay;
  // Has the last word on a store that has been replayed.
  std::function<absl::Status(uint64_t store)> accept;
};

// Replays a store, and changes none of its files.
absl::StatusOr<Inventory> ReadStore(Directory& directory, const Replayer& replayer);

// Changes no file of a store that it refuses. Otherwise a torn end of the log is cut off, all that
// was replayed is synced, and the store has this release's format.
absl::StatusOr<Inventory> Recover(Directory& directory, const Replayer& replayer);

// Removes unfinished files, and those that this snapshot has replaced. Gives them, still open.
absl::StatusOr<std::vector<std::unique_ptr<File>>> RemoveObsolete(Directory& directory,
                                                                  uint64_t snapshot);

}  // namespace headcount::server
