#include "server/storage/recovery.h"

#include <algorithm>

#include "common/id.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::server {
namespace {

using Mode = Directory::Mode;

absl::Status WriteWhole(Directory& directory, const std::string& name,
                        std::span<const char> bytes) {
  HEADCOUNT_ASSIGN(const auto file, directory.Open(name, Mode::kEmptied));
  HEADCOUNT_TRY(file->Write(0, bytes));
  HEADCOUNT_TRY(file->Sync());
  return directory.Sync();
}

// The unfinished STORE comes first, so that a crash here is told from a store that has lost it.
absl::Status Create(Directory& directory, const std::vector<std::string>& names) {
  const std::string unfinished = std::string(kStoreFile) + kUnfinishedSuffix;
  for (const std::string& name : names) {
    if (name == "lost+found" || std::ranges::contains(names, unfinished)) continue;
    return Error(absl::StatusCode::kFailedPrecondition,
                 "it holds {} but no {} file, so it is not a store, or is a backup that was cut "
                 "short; a new store needs an empty directory",
                 Quoted(name), kStoreFile);
  }
  HEADCOUNT_TRY(WriteWhole(directory, unfinished, EncodeStoreFile({NewId()})));
  HEADCOUNT_TRY(WriteWhole(directory, FileName(kSnapshotPrefix, 1), EndFrame()));
  HEADCOUNT_TRY(WriteWhole(directory, FileName(kLogPrefix, 1), {}));
  HEADCOUNT_TRY(WriteWhole(directory, kHeadFile, EncodeHead({1, 0})));
  HEADCOUNT_TRY(directory.Rename(unfinished, kStoreFile));
  return directory.Sync();
}

uint64_t Greatest(const std::vector<std::string>& names, std::string_view prefix) {
  uint64_t greatest = 0;
  for (const std::string& name : names) {
    greatest = std::max(greatest, FileNumber(prefix, name).value_or(0));
  }
  return greatest;
}

// Without `synced`, the file must be complete.
absl::StatusOr<Scanned> Replay(File& file, const std::string& name, std::optional<uint64_t> synced,
                               const EntrySink& replay) {
  absl::StatusOr<Scanned> scanned = ScanFrames(file, replay);
  if (absl::IsDataLoss(scanned.status())) return Damaged(name, Message(scanned.status()));
  if (scanned.ok() && (synced ? scanned->length < *synced : !scanned->is_complete)) {
    return Damaged(name, fmt::format("it is corrupt or cut short at byte {}", scanned->length));
  }
  return scanned;
}

}  // namespace

absl::StatusOr<Inventory> ReadStore(Directory& directory, const Replayer& replayer) {
  HEADCOUNT_ASSIGN(const std::vector<std::string> names, directory.List());
  const auto open = [&](const std::string& name) -> absl::StatusOr<std::unique_ptr<File>> {
    if (!std::ranges::contains(names, name)) return Damaged(name, "it is missing");
    return directory.Open(name, Mode::kReading);
  };

  Inventory inventory;
  HEADCOUNT_ASSIGN(auto file, open(kStoreFile));
  HEADCOUNT_ASSIGN(const StoreFile found, DecodeStoreFile(*file));
  inventory.store = found.store;
  inventory.format = found.format;
  HEADCOUNT_ASSIGN(const auto head_file, open(kHeadFile));
  HEADCOUNT_ASSIGN(const Head head, DecodeHead(*head_file));

  inventory.snapshot = Greatest(names, kSnapshotPrefix);
  if (inventory.snapshot == 0) return Damaged("the snapshot", "it is missing");
  std::string name = FileName(kSnapshotPrefix, inventory.snapshot);
  HEADCOUNT_ASSIGN(file, open(name));
  HEADCOUNT_TRY(Replay(*file, name, std::nullopt, replayer.replay).status());
  HEADCOUNT_ASSIGN(inventory.snapshot_bytes, file->Size());

  const uint64_t last = std::max({inventory.snapshot, head.number, Greatest(names, kLogPrefix)});
  for (uint64_t number = inventory.snapshot; number <= last; ++number) {
    name = FileName(kLogPrefix, number);
    HEADCOUNT_ASSIGN(file, open(name));
    std::optional<uint64_t> synced;
    if (number == last) synced = head.number == last ? head.length : 0;
    HEADCOUNT_ASSIGN(const Scanned scanned, Replay(*file, name, synced, replayer.replay));
    inventory.log_entries += scanned.entries;
    inventory.log_bytes[number] = scanned.length + (synced ? 0 : EndFrame().size());
  }

  HEADCOUNT_TRY(replayer.accept(inventory.store));
  return inventory;
}

absl::StatusOr<Inventory> Recover(Directory& directory, const Replayer& replayer) {
  HEADCOUNT_ASSIGN(const std::vector<std::string> names, directory.List());
  if (!std::ranges::contains(names, kStoreFile)) HEADCOUNT_TRY(Create(directory, names));
  HEADCOUNT_ASSIGN(Inventory inventory, ReadStore(directory, replayer));

  HEADCOUNT_ASSIGN(const auto file,
                   directory.Open(FileName(kLogPrefix, inventory.head().number), Mode::kExisting));
  HEADCOUNT_ASSIGN(const auto head_file, directory.Open(kHeadFile, Mode::kExisting));

  HEADCOUNT_TRY(file->Truncate(inventory.head().length));
  HEADCOUNT_TRY(file->Sync());
  HEADCOUNT_TRY(directory.Sync());
  HEADCOUNT_TRY(head_file->Write(0, EncodeHead(inventory.head())));
  HEADCOUNT_TRY(RemoveObsolete(directory, inventory.snapshot).status());
  if (inventory.format == kStoreFormat) return inventory;

  // The other files of format 1 are valid in format 2. Its cells stay hot until the next snapshot.
  const std::string unfinished = std::string(kStoreFile) + kUnfinishedSuffix;
  HEADCOUNT_TRY(WriteWhole(directory, unfinished, EncodeStoreFile({inventory.store})));
  HEADCOUNT_TRY(directory.Rename(unfinished, kStoreFile));
  HEADCOUNT_TRY(directory.Sync());
  return inventory;
}

absl::StatusOr<std::vector<std::unique_ptr<File>>> RemoveObsolete(Directory& directory,
                                                                  uint64_t snapshot) {
  std::vector<std::unique_ptr<File>> removed;
  HEADCOUNT_ASSIGN(const std::vector<std::string> names, directory.List());
  for (const std::string& name : names) {
    if (FileNumber(kLogPrefix, name).value_or(snapshot) < snapshot ||
        FileNumber(kSnapshotPrefix, name).value_or(snapshot) < snapshot ||
        (name.starts_with(kSnapshotPrefix) && name.ends_with(kUnfinishedSuffix))) {
      HEADCOUNT_ASSIGN(removed.emplace_back(), directory.Open(name, Mode::kExisting));
      HEADCOUNT_TRY(directory.Remove(name));
    }
  }
  return removed;
}

}  // namespace headcount::server
