#include "server/cluster/cluster.h"

#include "common/id.h"
#include "common/status.h"
#include "server/catalog/rewriting.h"
#include "server/cluster/upload.h"
#include "server/every.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

// Requests to the object store that run at once.
constexpr size_t kRequestThreads = 64;
// Inline segments pile up while the object store is away, in PostgreSQL and in every server.
constexpr uint64_t kMostInlineBytes = uint64_t{64} << 20;

uint64_t InlineBytes(const Catalog& catalog) {
  uint64_t bytes = 0;
  for (const auto& counter : catalog.counters()) {
    for (const std::shared_ptr history = counter->table->history();
         const auto& [segment, epoch] : history->segments) {
      if (RemoteFile::Of(*segment).is_inline()) bytes += segment->place.bytes;
    }
  }
  return bytes;
}

}  // namespace

Cluster::Cluster(Engine& engine, const Clock& clock, uint64_t id,
                 std::shared_ptr<CommitStore> commits, std::shared_ptr<ObjectStore> objects,
                 std::unique_ptr<DiskCache> cache, const ClusterOptions& options)
    : inline_bytes_(options.inline_bytes),
      commits_(std::move(commits)),
      objects_(std::move(objects)),
      clock_(clock),
      files_(*objects_, id, clock_, std::move(cache), options.has_threads ? kRequestThreads : 0),
      catalog_(Catalog::Of(*this, id, engine, clock_)),
      journal_(*commits_, id, replica_, clock_),
      marker_(files_, id, journal_, replica_, clock_) {}

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Join(Engine& engine, const Clock& clock,
                                                       std::shared_ptr<CommitStore> commits,
                                                       std::shared_ptr<ObjectStore> objects,
                                                       const ClusterOptions& options) {
  std::unique_ptr<DiskCache> cache;
  if (!options.cache_directory.empty()) {
    HEADCOUNT_ASSIGN(cache, DiskCache::Open(options.cache_directory, options.cache_limit));
  }
  HEADCOUNT_TRY(commits->Prepare(NewId()));
  HEADCOUNT_ASSIGN(const CatalogView view, commits->Read(INT64_MAX));
  std::unique_ptr<Cluster> cluster(new Cluster(engine, clock, view.cluster, std::move(commits),
                                               std::move(objects), std::move(cache), options));
  // The wrong store would also lack the checkpoint's files, which says less.
  HEADCOUNT_TRY(cluster->marker_.Check(false));
  HEADCOUNT_TRY(cluster->Refresh());
  if (!options.has_threads) return cluster;

  const auto every = [&](std::chrono::milliseconds pause, std::function<void()> task) {
    cluster->threads_.push_back(
        Every(pause, [task = std::move(task)](const std::stop_token& /*stop*/) { task(); }));
  };
  every(100ms, [&self = *cluster] { self.Follow(); });
  every(500ms, [&self = *cluster] { self.CheckStore(); });
  every(1s, [&self = *cluster] { self.collector_.Tick(); });
  return cluster;
}

Cluster::~Cluster() {
  if (threads_.empty()) return;
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  if (marker_.problem().ok()) marker_.Check(true).IgnoreError();
}

absl::Status Cluster::Usable() const {
  HEADCOUNT_TRY(journal_.problem());
  return marker_.mismatch();
}

absl::Status Cluster::problem() const {
  HEADCOUNT_TRY(journal_.problem());
  HEADCOUNT_TRY(marker_.problem());
  return collector_.problem();
}

absl::Status Cluster::Refresh() {
  HEADCOUNT_TRY(journal_.Refresh());
  return marker_.mismatch();
}

absl::Status Cluster::Explain(absl::Status status) {
  const std::optional<uint64_t> file = RemoteFiles::MissingFile(status);
  if (!file) return status;
  HEADCOUNT_TRY(Refresh());
  if (replica_.SurveyFiles().live.contains(*file)) return status;
  return absl::UnavailableError("this server was away so long that the call's files were deleted");
}

std::unique_ptr<SegmentOutput> Cluster::NewUpload(bool may_be_inline) {
  const auto announce = [this](uint64_t id) {
    HEADCOUNT_TRY(marker_.problem());
    internal::Step step;
    step.add_register_files(id);
    return CommitOne({std::move(step)});
  };
  return std::make_unique<Upload>(files_, announce,
                                  may_be_inline && !is_inline_full_ ? inline_bytes_ : 0);
}

Proposal Cluster::Propose(internal::Record record, Cargo cargo, const Basis& basis) {
  internal::Step step;
  *step.mutable_record() = std::move(record);
  step.set_read_at(basis.read_at.value_or(0));
  step.set_creates(basis.creates);
  step.set_is_requested(basis.is_requested);
  step.mutable_sources()->Add(basis.sources.begin(), basis.sources.end());
  for (const auto& segment : cargo.segments) {
    Share(*segment, &cargo.table->schema(), *step.add_added());
  }
  return {std::move(step), std::move(cargo)};
}

absl::StatusOr<std::vector<bool>> Cluster::Commit(std::vector<Proposal> proposals) {
  absl::StatusOr<std::vector<bool>> taken = journal_.Commit(std::move(proposals));
  if (absl::IsUnknown(taken.status())) return absl::UnavailableError(taken.status().message());
  return taken;
}

absl::Status Cluster::CommitOne(Proposal proposal) {
  std::vector<Proposal> one;
  one.push_back(std::move(proposal));
  HEADCOUNT_ASSIGN(const std::vector<bool> taken, Commit(std::move(one)));
  return taken.front() ? absl::OkStatus() : Conflict();
}

absl::StatusOr<Segments> Cluster::WriteFragments(Table& table,
                                                 std::span<const Fragment> fragments) {
  HEADCOUNT_ASSIGN(const auto own, catalog_->engine().NewTable(table.schema()));
  // A dimension may have been added since they were made.
  if (!fragments.front().Suits(own->schema())) return Conflict();
  HEADCOUNT_TRY(own->Absorb(fragments, {}, nullptr).status());
  return WriteSegments(*catalog_, table, own->OwnCells(), PartitionSeconds(table.schema(), 0));
}

absl::Status Cluster::CommitRecord(const internal::Record& record, Cargo cargo,
                                   const Basis& basis) {
  if (!cargo.fragments.empty()) {
    HEADCOUNT_ASSIGN(cargo.segments, WriteFragments(*cargo.table, cargo.fragments));
    cargo.fragments.clear();
  }
  return CommitOne(Propose(record, std::move(cargo), basis));
}

std::shared_ptr<const Claims::Held> Cluster::Claim(std::vector<internal::Claim> lists) {
  std::shared_ptr<const Claims::Held> held = claims_.Hold();
  std::vector<Proposal> proposals(lists.size());
  for (size_t i = 0; i < lists.size(); ++i) {
    lists[i].set_id(held->id);
    *proposals[i].step.mutable_claim() = std::move(lists[i]);
  }
  return journal_.Commit(std::move(proposals)).ok() ? held : nullptr;
}

std::shared_ptr<const Claims::Held> Cluster::Claim(SegmentName name) {
  internal::Claim claim;
  claim.add_segments()->set_file(name.first);
  claim.mutable_segments(0)->set_offset(name.second);
  const auto held = Claim(std::vector{std::move(claim)});
  return held != nullptr && claims_.HolderOf(name) == held->id ? held : nullptr;
}

void Cluster::Follow() {
  if (!journal_.Refresh().ok()) return;
  journal_.Resend();
  std::vector<Proposal> renewals;
  for (const uint64_t id : claims_.TakeDueForRenewal()) {
    renewals.emplace_back().step.mutable_claim()->set_id(id);
  }
  journal_.Commit(std::move(renewals)).IgnoreError();
}

void Cluster::CheckStore() {
  is_inline_full_ = InlineBytes(*catalog_) >= kMostInlineBytes;
  marker_.Tick();
}

void Cluster::Maintain() {
  CheckStore();
  collector_.Tick();
}

}  // namespace headcount::server
