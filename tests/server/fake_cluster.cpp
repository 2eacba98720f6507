#include "tests/server/fake_cluster.h"

#include "common/status.h"

namespace headcount::server {
namespace {

// Few, so that reading in pages is tested.
constexpr size_t kCommitsPerRead = 8;

absl::Status NoReply() { return absl::UnavailableError("no reply came"); }

bool Admits(const FakeCatalog& catalog, CommitStore::Writer writer) {
  return catalog.head.cluster == writer.cluster && catalog.head.head >= writer.seen;
}

class FakeWriter : public ObjectStore::Writer {
 public:
  FakeWriter(FakeLink& link, std::string name) : link_(link), name_(std::move(name)) {}

  absl::Status Append(std::span<const char> bytes) override {
    bytes_.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  }
  absl::Status Finish() override { return link_.WriteText(name_, bytes_); }

 private:
  FakeLink& link_;
  const std::string name_;
  std::string bytes_;
};

}  // namespace

void FakeServices::DeliverLate() {
  for (const auto& write : std::exchange(late, {})) write();
}

template <typename Look>
auto FakeLink::Ask(Request request, Look look) -> decltype(look()) {
  if (before(request) != Fate::kWorks) return NoReply();
  auto reply = look();
  after();
  return reply;
}

absl::Status FakeLink::Write(Request request, const std::function<void(FakeServices&)>& effect) {
  const Fate fate = before(request);
  if (fate == Fate::kWorks || fate == Fate::kReplyIsLost) effect(services_);
  if (fate == Fate::kIsLate) {
    services_.late.emplace_back([&services = services_, effect] { effect(services); });
  }
  after();
  return fate == Fate::kWorks ? absl::OkStatus() : NoReply();
}

absl::Status FakeLink::Prepare(uint64_t cluster) {
  return Write(Request::kOfCheckpoint, [cluster](FakeServices& services) {
    if (services.catalog.head.cluster == 0) services.catalog.head.cluster = cluster;
  });
}

absl::StatusOr<CatalogView> FakeLink::Read(uint64_t after) {
  return Ask(Request::kRead, [&]() -> absl::StatusOr<CatalogView> {
    const FakeCatalog& catalog = services_.catalog;
    CatalogView view = catalog.head;
    view.now_micros = services_.clock.Now() * 1'000'000;
    for (auto next = catalog.commits.upper_bound(after);
         next != catalog.commits.end() && view.commits.size() < kCommitsPerRead; ++next) {
      view.commits.push_back(next->second);
    }
    return view;
  });
}

absl::Status FakeLink::Append(CommitStore::Writer writer, uint64_t id, std::string_view body) {
  return Write(Request::kAppend, [writer, id, body = std::string(body)](FakeServices& services) {
    FakeCatalog& catalog = services.catalog;
    if (!Admits(catalog, writer)) return;
    const uint64_t number = ++catalog.head.head;
    catalog.commits[number] = {number, id, std::exchange(catalog.head.head_id, id), body};
  });
}

absl::StatusOr<std::string> FakeLink::ReadCheckpoint() {
  return Ask(Request::kOfCheckpoint,
             [&]() -> absl::StatusOr<std::string> { return services_.catalog.checkpoint; });
}

absl::Status FakeLink::WriteCheckpoint(CommitStore::Writer writer, std::string_view body) {
  return Write(Request::kOfCheckpoint, [writer, body = std::string(body)](FakeServices& services) {
    FakeCatalog& catalog = services.catalog;
    if (!Admits(catalog, writer) || catalog.head.checkpoint >= writer.seen) return;
    catalog.head.checkpoint = writer.seen;
    catalog.checkpoint = body;
  });
}

absl::Status FakeLink::Trim(uint64_t through) {
  return Write(Request::kOfCheckpoint, [through](FakeServices& services) {
    auto& commits = services.catalog.commits;
    commits.erase(commits.begin(),
                  commits.upper_bound(std::min(through, services.catalog.head.checkpoint)));
  });
}

absl::StatusOr<std::unique_ptr<ObjectStore::Writer>> FakeLink::Create(const std::string& name) {
  return std::make_unique<FakeWriter>(*this, name);
}

absl::Status FakeLink::Read(const std::string& name, uint64_t /*size*/, uint64_t offset,
                            std::span<char> bytes) {
  HEADCOUNT_ASSIGN(const std::string all, ReadText(name));
  all.copy(bytes.data(), bytes.size(), offset);
  return absl::OkStatus();
}

absl::Status FakeLink::Remove(const std::string& name) {
  return Write(Request::kOfObjects,
               [name](FakeServices& services) { services.objects.erase(name); });
}

absl::StatusOr<std::vector<std::string>> FakeLink::List() {
  return Ask(Request::kOfObjects, [&]() -> absl::StatusOr<std::vector<std::string>> {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : services_.objects) {
      if (name.starts_with(kSegmentsFolder)) names.push_back(name);
    }
    return names;
  });
}

absl::Status FakeLink::WriteText(const std::string& name, std::string_view text) {
  return Write(Request::kPut, [name, text = std::string(text)](FakeServices& services) {
    services.objects[name] = text;
  });
}

absl::StatusOr<std::string> FakeLink::ReadText(const std::string& name) {
  return Ask(Request::kGet, [&]() -> absl::StatusOr<std::string> {
    const auto found = services_.objects.find(name);
    if (found == services_.objects.end()) return absl::NotFoundError("it is missing");
    return found->second;
  });
}

}  // namespace headcount::server
