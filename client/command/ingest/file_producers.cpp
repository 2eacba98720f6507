#include "client/command/ingest/file_producers.h"

#include "absl/strings/numbers.h"
#include "common/status.h"
#include "common/text.h"
#include "input/fingerprint.h"

namespace headcount::command {

std::string FileProducers::Shortened(std::string name, size_t most_bytes) {
  if (name.size() <= most_bytes) return name;
  const std::string digest = input::Digest(name);
  name.resize(most_bytes - digest.size());
  while (!IsUtf8(name)) name.pop_back();
  return name + digest;
}

std::string FileProducers::OwnName(const input::File& file) const {
  return Shortened(id_ + "/" + Printable(file.name_in_folder));
}

absl::Status FileProducers::List(const client::Client& client, const std::string& counter,
                                 const std::string& part) {
  // Files in other parts of the folder are not gone, but only out of sight.
  const std::string prefix = id_ + "/" + Printable(part);
  for (std::string after = prefix; after.starts_with(prefix);) {
    HEADCOUNT_ASSIGN(const v1::ListProducersResponse page, client.ListProducers(counter, after));
    after.clear();
    for (const auto& producer : page.producers()) {
      after = producer.name();
      if (after.starts_with(prefix)) producers_.emplace(inputs_[after] = producer.input(), after);
    }
  }
  return absl::OkStatus();
}

FileProducers::Succession FileProducers::SuccessionOf(const std::string& own) const {
  constexpr size_t kDigits = 8;
  const std::string stem = Shortened(own, kMaxProducerBytes - kDigits - 2) + "/#";
  const auto numbered = [&](uint64_t number) {
    return fmt::format("{}{:0{}}", stem, number, kDigits);
  };
  // The server may have forgotten the earlier ones.
  const auto end = inputs_.upper_bound(stem + std::string(kDigits, '9'));
  const std::string last = end == inputs_.begin() ? "" : std::prev(end)->first;
  if (uint64_t number = 0;
      last.starts_with(stem) && absl::SimpleAtoi(last.substr(stem.size()), &number)) {
    return {last, numbered(number + 1)};
  }
  return inputs_.contains(own) ? Succession{own, numbered(1)} : Succession{"", own};
}

std::optional<std::string> FileProducers::NameFor(const input::File& file,
                                                  const std::string& fingerprint) {
  const std::string own = OwnName(file);
  const std::lock_guard lock(mutex_);
  if (const auto known = inputs_.find(own);
      known != inputs_.end() && known->second == fingerprint) {
    return *unchanged_.insert(own).first;
  }
  const Succession succession = SuccessionOf(own);
  const auto former = producers_.find(fingerprint);
  if (former == producers_.end() && succession.last.empty()) return succession.next;
  if (is_first_pass_) {
    put_off_.insert(fingerprint);
    return std::nullopt;
  }
  if (former != producers_.end()) return std::move(producers_.extract(former).mapped());
  // Unless the name's last file is still there under another, this is that file, changed.
  const bool has_moved = put_off_.contains(inputs_.at(succession.last));
  return has_moved ? succession.next : succession.last;
}

void FileProducers::EndFirstPass() {
  std::erase_if(producers_, [&](const auto& entry) { return unchanged_.contains(entry.second); });
  is_first_pass_ = false;
}

}  // namespace headcount::command
