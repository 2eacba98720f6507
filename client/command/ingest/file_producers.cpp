#include "client/command/ingest/file_producers.h"

#include "common/status.h"
#include "common/text.h"
#include "input/fingerprint.h"

namespace headcount::command {

std::string FileProducers::Shortened(std::string name) {
  constexpr size_t kMostNameBytes = 256;
  if (name.size() <= kMostNameBytes) return name;
  const std::string digest = input::Digest(name);
  name.resize(kMostNameBytes - digest.size());
  while (!IsUtf8(name) && !name.empty()) name.pop_back();
  return name + digest;
}

std::string FileProducers::OwnName(const input::File& file) const {
  return Shortened(id_ + "/" + Printable(file.name_in_folder));
}

absl::Status FileProducers::List(const client::Client& client, const std::string& counter) {
  for (const input::File& file : found_.files) files_[OwnName(file)] = &file;
  // Files in other parts of the folder are not gone, but only out of sight.
  const std::string prefix = id_ + "/" + Printable(found_.part);
  for (std::string after = prefix; after.starts_with(prefix);) {
    HEADCOUNT_ASSIGN(const v1::ListProducersResponse page, client.ListProducers(counter, after));
    after.clear();
    for (const auto& producer : page.producers()) {
      after = producer.name();
      if (after.starts_with(prefix)) counted_.emplace(producer.input(), after);
    }
  }
  return absl::OkStatus();
}

bool FileProducers::StillHolds(const std::string& name, const std::string& fingerprint) const {
  const auto file = files_.find(name);
  if (file == files_.end()) return false;
  bool is_same = false;
  const auto compare = [&](const std::string& own) {
    is_same = own == fingerprint;
    return absl::CancelledError();
  };
  input::Progress progress;
  input::Read({file->second, 1}, options_, {.on_fingerprint = compare}, progress).IgnoreError();
  return is_same;
}

std::string FileProducers::NameFor(const input::File& file, const std::string& fingerprint) {
  std::string own = OwnName(file);
  const std::lock_guard lock(mutex_);
  const auto [first, end] = counted_.equal_range(fingerprint);
  if (std::any_of(first, end, [&](const auto& entry) { return entry.second == own; })) return own;
  const auto left = std::find_if(
      first, end, [&](const auto& entry) { return !StillHolds(entry.second, fingerprint); });
  return left == end ? own : std::move(counted_.extract(left).mapped());
}

}  // namespace headcount::command
