// A catalog and an object store in memory, which each server reaches through a link of its own.
#pragma once

#include <functional>
#include <map>

#include "server/cluster/commit_store.h"
#include "server/cluster/object_store.h"
#include "tests/manual_clock.h"

namespace headcount::server {

struct FakeCatalog {
  CatalogView head;  // With no commits.
  std::map<uint64_t, LoggedCommit> commits;
  std::string checkpoint;
};

// One thread at a time may use it.
struct FakeServices {
  explicit FakeServices(int64_t now) : clock(now) {}

  // Does the writes that were held up.
  void DeliverLate();

  ManualClock clock;  // The catalog's.
  FakeCatalog catalog;
  std::map<std::string, std::string> objects;
  std::vector<std::function<void()>> late;
};

enum class Request : uint8_t { kRead, kAppend, kOfCheckpoint, kGet, kPut, kOfObjects };
enum class Fate : uint8_t {
  kWorks,
  kIsLost,
  kReplyIsLost,
  kIsLate,  // It fails, and takes effect with DeliverLate.
};

class FakeLink : public CommitStore, public ObjectStore {
 public:
  explicit FakeLink(FakeServices& services) : services_(services) {}

  // Called before each request, and after it. Other servers may act meanwhile.
  std::function<Fate(Request)> before = [](Request /*any*/) { return Fate::kWorks; };
  std::function<void()> after = [] {};

  absl::Status Prepare(uint64_t cluster) override;
  absl::StatusOr<CatalogView> Read(uint64_t after) override;
  absl::Status Append(CommitStore::Writer writer, uint64_t id, std::string_view body) override;
  absl::StatusOr<std::string> ReadCheckpoint() override;
  absl::Status WriteCheckpoint(CommitStore::Writer writer, std::string_view body) override;
  absl::Status Trim(uint64_t through) override;

  absl::StatusOr<std::unique_ptr<ObjectStore::Writer>> Create(const std::string& name) override;
  absl::Status Read(const std::string& name, uint64_t size, uint64_t offset,
                    std::span<char> bytes) override;
  absl::Status Remove(const std::string& name) override;
  absl::StatusOr<std::vector<std::string>> List() override;
  absl::Status WriteText(const std::string& name, std::string_view text) override;
  absl::StatusOr<std::string> ReadText(const std::string& name) override;

  absl::Status Write(Request request, const std::function<void(FakeServices&)>& effect);

 private:
  template <typename Look>
  auto Ask(Request request, Look look) -> decltype(look());

  FakeServices& services_;
};

}  // namespace headcount::server
