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
      if (after.starts_with(prefix)) counted_.emplace(inputs_[after] = producer.input(), after);
    }
  }
  return absl::OkStatus();
}

const std::string& FileProducers::FingerprintOf(const std::string& name) {
  const auto [known, is_new] = fingerprints_.try_emplace(name);
  const auto keep = [&](const std::string& fingerprint) {
    known->second = fingerprint;
    return absl::CancelledError();
  };
  if (const auto file = files_.find(name); is_new && file != files_.end()) {
    input::Progress progress;
    input::Read({file->second, 1}, options_, {.on_fingerprint = keep}, progress).IgnoreError();
  }
  return known->second;
}

std::string FileProducers::NameFor(const input::File& file, const std::string& fingerprint) {
  std::string own = OwnName(file);
  const std::lock_guard lock(mutex_);
  const auto [first, end] = counted_.equal_range(fingerprint);
  if (std::any_of(first, end, [&](const auto& entry) { return entry.second == own; })) return own;
  const auto left = std::find_if(
      first, end, [&](const auto& entry) { return FingerprintOf(entry.second) != fingerprint; });
  if (left != end) return std::move(counted_.extract(left).mapped());
  const auto former = inputs_.find(own);
  const bool has_moved =
      former != inputs_.end() && std::ranges::any_of(files_, [&](const auto& other) {
        return FingerprintOf(other.first) == former->second;
      });
  return has_moved ? Shortened(own + "#" + fingerprint) : own;
}

}  // namespace headcount::command
