// One server's part in a cluster. docs/cluster.md explains the whole.
//
// Every server has the same Catalog, since all apply the same commits in the order that PostgreSQL
// has given them. Its tables hold only segments, whose bytes are in the object store.
#pragma once

#include "server/cluster/collector.h"

namespace headcount::server {

struct ClusterOptions {
  // Segments of up to so many bytes in all go into a commit, which then waits for no upload.
  size_t inline_bytes = 256 << 10;
  // Without threads of its own, it needs Follow and Maintain to be called.
  bool has_threads = true;
  std::string cache_directory;  // Empty for no cache.
  std::optional<uint64_t> cache_limit;
};

class Cluster {
 public:
  // Makes the catalog if there is none, and reads it. UNAVAILABLE is worth another try.
  static absl::StatusOr<std::unique_ptr<Cluster>> Join(Engine& engine, const Clock& clock,
                                                       std::shared_ptr<CommitStore> commits,
                                                       std::shared_ptr<ObjectStore> objects,
                                                       const ClusterOptions& options);
  ~Cluster();

  Catalog& catalog() { return *catalog_; }
  CommitStore& commits() { return *commits_; }
  RemoteFiles& files() { return files_; }
  Claims& claims() { return claims_; }
  Replica& replica() { return replica_; }
  Journal& journal() { return journal_; }
  Marker& marker() { return marker_; }
  Collector& collector() { return collector_; }

  // Why every call is refused, if it is.
  absl::Status Usable() const;
  // That, or else why some are.
  absl::Status problem() const;

  // The order must not be held for the calls below.

  // Whatever any server has acknowledged so far is then in the Catalog.
  absl::Status Refresh();
  // A call's failure, or UNAVAILABLE if it only took so long that a file was collected under it.
  absl::Status Explain(absl::Status status);

  // Segments that are being moved out of the catalog must not stay inline.
  std::unique_ptr<SegmentOutput> NewUpload(bool may_be_inline);
  // Of a record whose cargo has no fragments. Its segments must be uploaded.
  static Proposal Propose(internal::Record record, Cargo cargo, const Basis& basis);
  // Gives whether the rules took each. After UNAVAILABLE they may still take effect.
  absl::StatusOr<std::vector<bool>> Commit(std::vector<Proposal> proposals);
  // The same for one, with a Conflict if they refuse it.
  absl::Status CommitOne(Proposal proposal);
  // The same for a record with any cargo.
  absl::Status CommitRecord(const internal::Record& record, Cargo cargo, const Basis& basis);

  // Null if the claim could not be made. It lasts while the result is held, and Claims tells which
  // of the lists it got.
  std::shared_ptr<const Claims::Held> Claim(std::vector<internal::Claim> lists);
  // Null unless it got this one.
  std::shared_ptr<const Claims::Held> Claim(SegmentName name);

  // Reads the catalog, sends again what has no outcome, and renews claims.
  void Follow();
  // Checks the object store, and collects.
  void Maintain();

 private:
  Cluster(Engine& engine, const Clock& clock, uint64_t id, std::shared_ptr<CommitStore> commits,
          std::shared_ptr<ObjectStore> objects, std::unique_ptr<DiskCache> cache,
          const ClusterOptions& options);

  void CheckStore();
  absl::StatusOr<Segments> WriteFragments(Table& table, std::span<const Fragment> fragments);

  // Each needs those before it.
  const size_t inline_bytes_;
  const std::shared_ptr<CommitStore> commits_;
  const std::shared_ptr<ObjectStore> objects_;
  CatalogClock clock_;
  RemoteFiles files_;
  const std::unique_ptr<Catalog> catalog_;
  Claims claims_{clock_};
  Replica replica_{*catalog_, files_, claims_};
  Journal journal_;
  Marker marker_;
  Collector collector_{*this};
  std::atomic<bool> is_inline_full_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace headcount::server
