// All that a cluster asks of PostgreSQL: to put commits in one order, and to keep a checkpoint. It
// understands neither. Any thread may call it, and a call that fails may still have taken effect.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace headcount::server {

// Of the tables and of the rules by which commits are applied.
inline constexpr int kCatalogFormat = 1;

struct LoggedCommit {
  uint64_t number = 0;
  // Random. They show whether two servers have read the same history.
  uint64_t id = 0;
  uint64_t previous_id = 0;
  std::string body;
};

// The catalog at one moment.
struct CatalogView {
  uint64_t cluster = 0;
  int format = kCatalogFormat;
  uint64_t head = 0;
  uint64_t head_id = 0;
  uint64_t checkpoint = 0;
  int64_t now_micros = 0;
  // The first that it still has after the number that was given.
  std::vector<LoggedCommit> commits;
};

class CommitStore {
 public:
  // Who is writing, and how far it has read. A write to any other catalog, or to one that is behind
  // that, does nothing.
  struct Writer {
    uint64_t cluster = 0;
    uint64_t seen = 0;
  };

  virtual ~CommitStore() = default;

  // Makes the catalog, with this id, unless there is one.
  virtual absl::Status Prepare(uint64_t cluster) = 0;
  // NOT_FOUND if there is no catalog.
  virtual absl::StatusOr<CatalogView> Read(uint64_t after) = 0;
  virtual absl::Status Append(Writer writer, uint64_t id, std::string_view body) = 0;

  virtual absl::StatusOr<std::string> ReadCheckpoint() = 0;
  // Of all that the writer has seen. Does nothing if there is a later one.
  virtual absl::Status WriteCheckpoint(Writer writer, std::string_view body) = 0;
  // Removes commits up to this one, as far as the checkpoint has replaced them.
  virtual absl::Status Trim(uint64_t through) = 0;
};

// Takes libpq's connection strings, and does not connect yet. No error repeats the string.
absl::StatusOr<std::shared_ptr<CommitStore>> OpenPostgres(const std::string& connection);
bool HasPassword(const std::string& connection);

}  // namespace headcount::server
