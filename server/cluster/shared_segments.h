// Segments as commits and checkpoints name them.
#pragma once

#include "engine/engine.h"
#include "headcount/internal/cluster.pb.h"
#include "server/cluster/remote_files.h"

namespace headcount::server {

inline SegmentName NameOf(const internal::SegmentName& name) {
  return {name.file(), name.offset()};
}
inline SegmentName NameOf(const internal::SharedSegment& segment) {
  return {segment.place().file(), segment.place().offset()};
}
void AddNames(const History& history,
              google::protobuf::RepeatedPtrField<internal::SegmentName>& names);

// With all the bytes of an inline one. Of another, with its index if a schema is given.
void Share(const Segment& segment, const Schema* schema, internal::SharedSegment& to);

// Reads the indexes that are not given, all at once. No table may be null.
struct SegmentToOpen {
  Table* table;
  const internal::SharedSegment* shared;
};
absl::StatusOr<Segments> OpenShared(RemoteFiles& files, std::span<const SegmentToOpen> wanted);

}  // namespace headcount::server
