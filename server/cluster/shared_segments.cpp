#include "server/cluster/shared_segments.h"

#include "common/status.h"
#include "server/catalog/records.h"

namespace headcount::server {
namespace {

constexpr size_t kIndexesAtOnce = 256;

}  // namespace

void AddNames(const History& history,
              google::protobuf::RepeatedPtrField<internal::SegmentName>& names) {
  for (const auto& [segment, epoch] : history.segments) {
    internal::SegmentName& name = *names.Add();
    name.set_file(NameOf(*segment).first);
    name.set_offset(NameOf(*segment).second);
  }
}

void Share(const Segment& segment, const Schema* schema, internal::SharedSegment& to) {
  const RemoteFile& file = RemoteFile::Of(segment);
  *to.mutable_place() = Stored(segment.place);
  if (file.is_inline()) {
    to.mutable_tail()->resize(segment.place.bytes);
    return file.Read(segment.place.offset, *to.mutable_tail()).IgnoreError();  // It is a copy.
  }
  to.set_file_bytes(file.size);
  if (schema == nullptr) return to.set_index_bytes(segment.IndexExtent().bytes);
  const Array<char> index = segment.Index(*schema);
  to.mutable_tail()->assign(index.data(), index.size());
}

absl::StatusOr<Segments> OpenShared(RemoteFiles& files, std::span<const SegmentToOpen> wanted) {
  Segments segments;
  while (!wanted.empty()) {
    const std::span some = wanted.first(std::min(wanted.size(), kIndexesAtOnce));
    wanted = wanted.subspan(some.size());
    std::vector<SegmentPlace> places;
    std::vector<std::shared_ptr<void>> lent;
    ReadAhead ahead;
    for (const auto& [table, shared] : some) {
      const internal::StoredSegment& stored = shared->place();
      const bool is_inline = shared->file_bytes() == 0;
      // An inline one shares nothing, so that its bytes go when it does.
      const auto file = is_inline ? std::make_shared<RemoteFile>(files, stored.file())
                                  : files.Find(stored.file(), shared->file_bytes());
      places.push_back(PlaceOf(stored, file));
      Array<char> tail(shared->tail().begin(), shared->tail().end());
      const uint64_t start = stored.offset() + stored.bytes() - tail.size();
      if (is_inline) {
        file->MakeInline(start, std::move(tail));
      } else if (!tail.empty()) {
        lent.push_back(file->Lend(start, std::move(tail)));
      } else {
        ahead.Add(places.back(), {stored.bytes() - shared->index_bytes(), shared->index_bytes()});
      }
    }
    ahead.Start();
    for (size_t i = 0; i < some.size(); ++i) {
      HEADCOUNT_ASSIGN(segments.emplace_back(), some[i].table->OpenSegment(std::move(places[i])));
    }
  }
  return segments;
}

}  // namespace headcount::server
