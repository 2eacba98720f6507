#include "engine/segment/history.h"

#include "absl/container/flat_hash_set.h"

namespace headcount {
namespace {

bool Touches(const Tombstone& tombstone, const Segment& segment) {
  const auto may_match = [&](const Box& box) {
    return tombstone.predicate.Test(box) != Match::kNone;
  };
  return may_match(segment.box) && std::ranges::any_of(segment.blocks, may_match, &BlockEntry::box);
}

// False if some are not there.
template <typename Dated>
bool Remove(std::vector<Dated>& from, const std::vector<Dated>& gone) {
  absl::flat_hash_set<const void*> items;
  for (const Dated& dated : gone) items.insert(dated.item.get());
  return std::erase_if(from, [&](const Dated& d) { return items.contains(d.item.get()); }) ==
         gone.size();
}

}  // namespace

void History::Add(const Segments& more) {
  for (const auto& segment : more) segments.push_back({segment, epoch});
}

void History::AddTombstone(const Selection& selection, const Schema& schema) {
  tombstones.push_back(std::make_shared<Tombstone>(selection, Predicate(selection, schema)));
  ++epoch;
}

bool History::Replace(const History& inputs, const Segments& outputs) {
  History next = *this;
  if (!Remove(next.segments, inputs.segments) || !Remove(next.frozen, inputs.frozen)) return false;
  for (const auto& segment : outputs) next.segments.push_back({segment, inputs.epoch});
  *this = std::move(next);
  return true;
}

void History::Tidy() {
  std::erase_if(segments, [&](const Dated<Segment>& segment) {
    const Box& box = segment.item->box;
    const auto hides_all = [&](const auto& t) { return t->predicate.Test(box) == Match::kAll; };
    return box.last_window < watermark ||
           std::ranges::any_of(std::span(tombstones).subspan(FirstTombstoneFor(segment.epoch)),
                               hides_all);
  });
  size_t first_needed = tombstones.size();
  for (Dated<Segment>& segment : segments) {
    size_t first = FirstTombstoneFor(segment.epoch);
    while (first < tombstones.size() && !Touches(*tombstones[first], *segment.item)) ++first;
    segment.epoch = epoch - (tombstones.size() - first);
    first_needed = std::min(first_needed, first);
  }
  for (const auto& table : frozen) {
    first_needed = std::min(first_needed, FirstTombstoneFor(table.epoch));
  }
  tombstones.erase(tombstones.begin(), tombstones.begin() + static_cast<ptrdiff_t>(first_needed));
}

}  // namespace headcount
