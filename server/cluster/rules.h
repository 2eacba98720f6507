// Whether a step takes effect. A server checks a change against what it has seen, but other
// servers' commits may get in before its own. So every server judges each step again when it comes
// to it, by nothing but the commits before it, and all agree. A change here needs a new
// kCatalogFormat.
#pragma once

#include "server/catalog/catalog.h"
#include "server/cluster/shared_segments.h"

namespace headcount::server {

// What the rules need beside the Catalog. A checkpoint holds all of it.
struct RuleState {
  struct OfCounter {
    internal::Versions versions;
    // The last commit that brought any of a segment's cells. It may still have dead segments.
    absl::flat_hash_map<SegmentName, uint64_t> written_at;
  };

  absl::flat_hash_map<uint64_t, OfCounter> counters;  // By incarnation.
  // Every file that may exist, with the last commit that registered, kept or added it.
  absl::flat_hash_map<uint64_t, uint64_t> files;
};

// These need the order.

bool MayApply(const internal::Step& step, const Catalog& catalog, const RuleState& state);
// The segments of the history that a compaction's step names.
History InputsOf(const internal::Step& step, const History& history);
// The files in which counters have segments.
FileIds LiveFiles(const Catalog& catalog);

}  // namespace headcount::server
