// A Replica's whole state as one message, and back.
#include "common/status.h"
#include "server/catalog/rollups.h"
#include "server/cluster/replica.h"
#include "server/convert.h"

namespace headcount::server {
namespace {

using internal::Checkpoint;

struct Rebuilt {
  const internal::StoredCounter* settings = nullptr;
  std::shared_ptr<Table> table;
  History history;
};
using RebuiltCounters = absl::flat_hash_map<uint64_t, Rebuilt>;

absl::StatusOr<RebuiltCounters> FindTables(const Checkpoint& checkpoint, const Catalog& catalog) {
  RebuiltCounters counters;
  for (const internal::Record& record : checkpoint.records()) {
    if (!record.has_counter()) continue;
    Rebuilt& rebuilt = counters[record.incarnation()];
    rebuilt.settings = &record.counter();
    const v1::Schema& given = record.counter().counter().schema();
    if (const auto counter = catalog.Find(record.incarnation()); counter.ok()) {
      rebuilt.table = (*counter)->table;
      HEADCOUNT_TRY(AddDimensions(*rebuilt.table, given));
    } else {
      HEADCOUNT_ASSIGN(const Schema schema, FromProto(given));
      HEADCOUNT_ASSIGN(rebuilt.table, catalog.engine().NewTable(schema));
    }
  }
  return counters;
}

absl::Status MakeHistories(const Checkpoint& checkpoint, RemoteFiles& files,
                           RebuiltCounters& counters) {
  std::vector<SegmentToOpen> wanted;
  std::vector<std::shared_ptr<const Segment>*> gaps;
  for (const Checkpoint::Cells& cells : checkpoint.cells()) {
    auto& [settings, table, history] = counters.at(cells.incarnation());
    for (const v1::Selection& tombstone : cells.tombstones()) {
      HEADCOUNT_ASSIGN(const Selection selection, FromProto(tombstone, 0, 0));
      history.AddTombstone(selection, table->schema());
    }
    history.epoch = cells.epoch();
    if (settings->has_expired_before()) history.watermark = settings->expired_before();
    history.windows = std::make_shared<Windows>(WindowsOf(*settings));

    absl::flat_hash_map<SegmentName, std::shared_ptr<const Segment>> open;
    for (const std::shared_ptr old = table->history(); const auto& segment : old->segments) {
      open[NameOf(*segment.item)] = segment.item;
    }
    history.segments.reserve(cells.segments_size());
    for (const internal::SharedSegment& shared : cells.segments()) {
      history.segments.push_back({open[NameOf(shared)], shared.epoch()});
      if (history.segments.back().item != nullptr) continue;
      wanted.push_back({table.get(), &shared});
      gaps.push_back(&history.segments.back().item);
    }
  }
  HEADCOUNT_ASSIGN(const Segments opened, OpenShared(files, wanted));
  for (size_t i = 0; i < gaps.size(); ++i) *gaps[i] = opened[i];
  return absl::OkStatus();
}

RuleState RuleStateOf(const Checkpoint& checkpoint) {
  RuleState state;
  for (const Checkpoint::Cells& cells : checkpoint.cells()) {
    RuleState::OfCounter& known = state.counters[cells.incarnation()];
    known.versions = cells.versions();
    for (const auto& segment : cells.segments()) {
      known.written_at[NameOf(segment)] = segment.written_at();
    }
  }
  for (const Checkpoint::File& file : checkpoint.files())
    state.files[file.id()] = file.touched_at();
  return state;
}

}  // namespace

absl::StatusOr<Checkpoint> Replica::Capture() const {
  const std::lock_guard lock(catalog_.order());
  if (progress_.judged > 0) return absl::UnavailableError("a commit is half applied");
  Checkpoint checkpoint;
  checkpoint.set_number(number_);
  checkpoint.set_id(last_id_);
  for (internal::Record& record : catalog_.Records()) *checkpoint.add_records() = std::move(record);
  for (const auto& counter : catalog_.counters()) {
    const RuleState::OfCounter& known = state_.counters.at(counter->incarnation);
    const std::shared_ptr<const History> history = counter->table->history();
    Checkpoint::Cells& cells = *checkpoint.add_cells();
    cells.set_incarnation(counter->incarnation);
    *cells.mutable_versions() = known.versions;
    for (const auto& each : history->tombstones) *cells.add_tombstones() = ToProto(each->selection);
    cells.set_epoch(history->epoch);
    for (const auto& [segment, epoch] : history->segments) {
      internal::SharedSegment& shared = *cells.add_segments();
      Share(*segment, nullptr, shared);
      shared.set_epoch(epoch);
      shared.set_written_at(known.written_at.at(NameOf(*segment)));
    }
  }
  for (const auto& [id, touched_at] : state_.files) {
    Checkpoint::File& file = *checkpoint.add_files();
    file.set_id(id);
    file.set_touched_at(touched_at);
  }
  for (const auto& [id, writer] : writers_) *checkpoint.add_writers() = writer;
  checkpoint.set_writers_forgotten_at(writers_forgotten_at_);
  return checkpoint;
}

absl::Status Replica::Restore(const Checkpoint& checkpoint) {
  HEADCOUNT_ASSIGN(RebuiltCounters counters, FindTables(checkpoint, catalog_));
  HEADCOUNT_TRY(MakeHistories(checkpoint, files_, counters));

  // With the tables made, none of these records can fail.
  const std::lock_guard lock(catalog_.order());
  for (const auto& counter : catalog_.counters()) {
    if (counters.contains(counter->incarnation)) continue;
    internal::Record drop = Naming(counter->incarnation);
    drop.set_drop(true);
    HEADCOUNT_TRY(catalog_.ApplyUnlogged(drop, {}));
  }
  catalog_.ForgetAllButCounters();
  for (const internal::Record& record : checkpoint.records()) {
    Cargo cargo;
    if (record.has_counter()) {
      Rebuilt& rebuilt = counters.at(record.incarnation());
      cargo.table = rebuilt.table;
      cargo.table->ChangeHistory([&](History& history) { history = std::move(rebuilt.history); });
    }
    HEADCOUNT_TRY(catalog_.ApplyUnlogged(record, cargo));
  }
  catalog_.TakeRemovals();
  state_ = RuleStateOf(checkpoint);
  writers_.clear();
  for (const internal::WriterState& writer : checkpoint.writers()) writers_[writer.id()] = writer;
  writers_forgotten_at_ = checkpoint.writers_forgotten_at();
  progress_ = {};
  last_id_ = checkpoint.id();
  number_ = checkpoint.number();
  return absl::OkStatus();
}

}  // namespace headcount::server
