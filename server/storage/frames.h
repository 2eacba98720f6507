// The bytes of a data directory. docs/storage.md describes them.
//
//   frame = | body length (8) | XXH3 of the body (8) | body |
//   body  = parts, each | length (8) | bytes |: first a Record, then its fragments
//
// A frame with an empty body ends a file that is complete.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/fragment.h"
#include "server/storage/files.h"

namespace headcount::server {

inline constexpr int kStoreFormat = 2;
inline constexpr char kStoreFile[] = "STORE";
inline constexpr char kHeadFile[] = "HEAD";
inline constexpr char kLogPrefix[] = "log-";
inline constexpr char kSnapshotPrefix[] = "snapshot-";
inline constexpr char kSegmentsPrefix[] = "segments-";
inline constexpr char kUnfinishedSuffix[] = ".new";

std::string FileName(std::string_view prefix, uint64_t number);
std::optional<uint64_t> FileNumber(std::string_view prefix, std::string_view name);

struct Entry {
  std::string record;  // A serialized internal::Record.
  std::vector<Fragment> fragments;

  size_t bytes() const;
};
using EntrySink = std::function<absl::Status(Entry)>;

Array<char> EncodeFrame(const Entry& entry);
Array<char> EndFrame();

struct Scanned {
  uint64_t length = 0;  // Of the good frames, less the end frame.
  uint64_t entries = 0;
  bool is_complete = false;
};
// Reads up to the end frame or to the first bad one.
absl::StatusOr<Scanned> ScanFrames(File& file, const EntrySink& take);

struct StoreFile {
  uint64_t store = 0;
  int format = kStoreFormat;
};
std::string EncodeStoreFile(StoreFile file);
absl::StatusOr<StoreFile> DecodeStoreFile(File& file);

// How far the log is known to have been synced.
struct Head {
  uint64_t number = 0;
  uint64_t length = 0;
};
std::string EncodeHead(const Head& head);
absl::StatusOr<Head> DecodeHead(File& file);

absl::Status Damaged(std::string_view file, std::string_view how);

}  // namespace headcount::server
