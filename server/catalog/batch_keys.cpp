#include "server/catalog/batch_keys.h"

#include <openssl/sha.h>

#include "common/column.h"
#include "headcount/internal/store.pb.h"

namespace headcount::server {
namespace {

static_assert(sizeof(BatchKey) == 16);

void ForEachIn(std::string_view entries, absl::FunctionRef<void(BatchKey)> visit) {
  for (size_t i = 0; i < entries.size() / sizeof(BatchKey); ++i) {
    visit(Column::Load<BatchKey>(entries.data(), i));
  }
}

}  // namespace

BatchKey BatchKey::Of(std::string_view key, uint64_t checksum_of_rows) {
  unsigned char hash[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), hash);
  auto made = Column::Load<BatchKey>(Column::Bytes(hash), 0);
  made.rows = static_cast<uint32_t>(checksum_of_rows);
  return made;
}

std::vector<BatchKey> BatchKey::In(const internal::Record& record) {
  std::vector<BatchKey> keys;
  for (const internal::StoredKeys& stored : record.keys()) {
    ForEachIn(stored.entries(), [&](BatchKey key) { keys.push_back(key); });
  }
  return keys;
}

std::optional<BatchKey> BatchKeys::Find(BatchKey key) const {
  const auto found = keys_.find(key);
  return found == keys_.end() ? std::nullopt : std::optional(*found);
}

std::optional<int64_t> BatchKeys::first_minute() const {
  return by_minute_.empty() ? std::nullopt : std::optional(by_minute_.begin()->first);
}

void BatchKeys::Add(BatchKey key, int64_t minute) {
  if (keys_.insert(key).second) by_minute_[minute].append(Column::Bytes(&key), sizeof key);
}

void BatchKeys::Apply(const internal::Record& record) {
  for (const internal::StoredKeys& stored : record.keys()) {
    ForEachIn(stored.entries(), [&](BatchKey key) { Add(key, stored.minute()); });
  }
  if (record.forget_keys_before() == 0) return;
  for (auto oldest = by_minute_.begin();
       oldest != by_minute_.end() && oldest->first < record.forget_keys_before();
       oldest = by_minute_.erase(oldest)) {
    ForEachIn(oldest->second, [&](BatchKey key) { keys_.erase(key); });
  }
  if (keys_.size() < keys_.capacity() / 4) keys_.rehash(0);  // Gives back the room.
}

void BatchKeys::Store(absl::FunctionRef<internal::Record&()> next) const {
  for (const auto& [minute, entries] : by_minute_) {
    internal::StoredKeys& stored = *next().add_keys();
    stored.set_minute(minute);
    stored.set_entries(entries);
  }
}

}  // namespace headcount::server
