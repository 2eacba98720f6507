#include "server/cluster/rules.h"

#include "server/convert.h"

namespace headcount::server {
namespace {

using internal::Step;

bool IsNewRequest(const internal::Record& record, const Catalog& catalog) {
  const auto is_answered = [&](const internal::Reply& reply) {
    return catalog.FindReply(reply.key()).has_value();
  };
  const auto is_adopted = [&](const internal::AdoptedStore& store) {
    return std::ranges::contains(catalog.adopted(), store.store(), &internal::AdoptedStore::store);
  };
  return std::ranges::none_of(record.replies(), is_answered) &&
         std::ranges::none_of(record.adopted(), is_adopted);
}

bool HasItsFiles(const Step& step, const RuleState& state) {
  return std::ranges::all_of(step.added(), [&](const internal::SharedSegment& segment) {
    return segment.file_bytes() == 0 || state.files.contains(segment.place().file());
  });
}

bool MayForget(const Step& step, const Catalog& catalog, const RuleState& state) {
  if (step.forget_files().empty()) return true;
  const FileIds live = LiveFiles(catalog);
  return std::ranges::all_of(step.forget_files(), [&](uint64_t id) {
    const auto file = state.files.find(id);
    return file != state.files.end() && file->second <= step.read_at() && !live.contains(id);
  });
}

bool Suits(const internal::StoredProducer& stored, const Counter& counter) {
  if (!stored.name().empty()) return !counter.producer_ids.contains(stored.name());
  const auto found = counter.producers.find(stored.id());
  if (found == counter.producers.end()) return stored.closed();
  const Producer& producer = found->second;
  // One that is closed for being idle says since when.
  if (stored.closed()) return stored.last_used() == 0 || producer.last_used <= stored.last_used();
  return std::ranges::all_of(stored.applied(), [&](const v1::Range& range) {
    return producer.applied.Within({range.first(), range.end()}).empty();
  });
}

// Since the step's maker read it, the counter has not been dropped, altered or deleted from.
bool IsUntouched(uint64_t incarnation, const Step& step, const RuleState& state) {
  const auto found = state.counters.find(incarnation);
  return found != state.counters.end() && found->second.versions.altered_at() <= step.read_at() &&
         found->second.versions.erased_at() <= step.read_at();
}

bool MayErase(const Step& step, const Counter& counter, const RuleState::OfCounter& known) {
  const absl::StatusOr<Selection> erased = FromProto(step.record().erase(), 0, 0);
  const std::shared_ptr<const History> history = counter.table->history();
  // A roll-up may have advanced.
  if (!erased.ok() || !history->windows->CheckRange(erased->range).ok()) return false;
  if (step.sources().empty()) return true;
  const Predicate predicate(*erased, counter.schema());
  const auto may_match = [&](const Box& box) { return predicate.Test(box) != Match::kNone; };
  return std::ranges::none_of(history->segments, [&](const auto& segment) {
    return known.written_at.at(NameOf(*segment.item)) > step.read_at() &&
           std::ranges::any_of(segment.item->blocks, may_match, &BlockEntry::box);
  });
}

bool MayChange(const Step& step, const Counter& counter, const RuleState& state) {
  const internal::Record& record = step.record();
  const RuleState::OfCounter& known = state.counters.at(counter.incarnation);
  if (!step.replaced().empty()) {
    return std::ssize(InputsOf(step, *counter.table->history()).segments) == step.replaced_size();
  }
  if (!step.sources().empty() && !IsUntouched(counter.incarnation, step, state)) return false;
  // Settings are written whole, and rows were checked against the schema and the retention.
  if (record.has_counter() && known.versions.settings_at() > step.read_at()) return false;
  if (!step.added().empty() && known.versions.altered_at() > step.read_at()) return false;
  if (record.has_erase() && !MayErase(step, counter, known)) return false;
  const auto is_used = [&](BatchKey key) { return counter.batch_keys.Find(key).has_value(); };
  if (std::ranges::any_of(BatchKey::In(record), is_used)) return false;
  return std::ranges::all_of(record.producers(),
                             [&](const auto& producer) { return Suits(producer, counter); });
}

}  // namespace

bool MayApply(const Step& step, const Catalog& catalog, const RuleState& state) {
  const internal::Record& record = step.record();
  const auto is_untouched = [&](uint64_t source) { return IsUntouched(source, step, state); };
  if (!IsNewRequest(record, catalog) || !HasItsFiles(step, state) ||
      !MayForget(step, catalog, state) || !std::ranges::all_of(step.sources(), is_untouched)) {
    return false;
  }
  if (step.creates()) {
    return !catalog.Find(record.counter().counter().name()).ok() &&
           catalog.counter_count() < kMaxCounters;
  }
  if (record.incarnation() == 0) return true;
  const auto counter = catalog.Find(record.incarnation());
  return counter.ok() && MayChange(step, **counter, state);
}

History InputsOf(const Step& step, const History& history) {
  absl::flat_hash_set<SegmentName> names;
  for (const internal::SegmentName& name : step.replaced()) names.insert(NameOf(name));
  History inputs{.epoch = step.epoch()};
  for (const auto& segment : history.segments) {
    if (names.contains(NameOf(*segment.item))) inputs.segments.push_back(segment);
  }
  return inputs;
}

FileIds LiveFiles(const Catalog& catalog) {
  FileIds live;
  for (const auto& counter : catalog.counters()) {
    for (const std::shared_ptr history = counter->table->history();
         const auto& [segment, epoch] : history->segments) {
      if (!RemoteFile::Of(*segment).is_inline()) live.insert(NameOf(*segment).first);
    }
  }
  return live;
}

}  // namespace headcount::server
