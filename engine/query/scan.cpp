#include "engine/query/scan.h"

#include <set>

#include "absl/cleanup/cleanup.h"
#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// The selected cells, with the sketches left where they are.
ScanPart CopyHot(Scratch& scratch, HotTable& hot, const Predicate& predicate) {
  Scratch temporary = scratch.Nested();
  const Picked picked = Select(temporary, hot, predicate);
  if (picked.count == 0) return {};
  const CellsView view = hot.index.view();
  auto* cells = scratch.Take<Cell>(picked.count);
  auto* keys = scratch.Take<int64_t>(size_t{picked.count} * view.key_words);
  scratch.Hold(hot.Lend());
  scratch->ForEach(picked.count, [=] HEADCOUNT_KERNEL(size_t i) {
    cells[i] = view.cells[picked.rows[i]];
    for (uint32_t word = 0; word < view.key_words; ++word) {
      keys[i * view.key_words + word] = view.KeyOf(picked.rows[i])[word];
    }
  });
  return {.columns = keys, .payload = cells, .cells = picked.count, .is_selected = true};
}

uint32_t MostLarge(uint32_t cells, uint64_t dense_cells, uint64_t sketch_bytes) {
  return std::min<uint64_t>(cells, dense_cells + sketch_bytes / (8 * Device::kLoneTokens));
}

SourceView ViewOf(const Schema& schema, std::span<const std::string> by) {
  SourceView view{static_cast<uint32_t>(schema.dimensions.size()), schema.key_words(),
                  TextWords::Of(schema.dimensions), schema.window_seconds};
  for (size_t label = 0; label < by.size(); ++label) {
    view.by[label] = *schema.Find(by[label]);
    view.grouped |= 1U << view.by[label];
  }
  return view;
}

uint16_t DimensionsOf(const Predicate& predicate) {
  uint16_t bits = 0;
  for (const Predicate::Term& term : predicate.terms) bits |= 1U << term.dimension;
  return bits;
}

void WidenWindows(Scratch& scratch, const Wave& wave, Bounds* bounds) {
  scratch->ForEachTeam(wave.tiles, Device::kTileTeam, [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
    const Wave::Share share = wave.Tile(tile).For(team);
    const CellReader reader(wave.parts[share.part]);
    Bounds own{Everyone::Load(&bounds->least), Everyone::Load(&bounds->most)};
    for (uint32_t cell = share.begin; cell < share.end; ++cell) {
      const int64_t window = reader.WindowAt(cell);
      if ((window < own.least || window > own.most) && reader.Counts(cell)) {
        own = {std::min(own.least, window), std::max(own.most, window)};
      }
    }
    Everyone::Min(&bounds->least, own.least);
    Everyone::Max(&bounds->most, own.most);
  });
}

}  // namespace

Scan::Scan(Scratch& scratch, std::span<const Side* const> sides, std::span<const std::string> by,
           std::optional<int64_t> read_from) {
  std::vector<const Source*> given;
  std::vector<Predicate> predicates;
  std::set<FairMutex*> mutexes;  // In one order for all.
  for (uint32_t side = 0; side < sides.size(); ++side) {
    for (const Source& source : sides[side]->sources) {
      DeviceTable& table = DeviceTable::Of(*source.table);
      given.push_back(&source);
      sources_.push_back({&table, side, ViewOf(table.schema(), by)});
      int64_t& start = predicates.emplace_back(sides[side]->selection, table.schema()).range.start;
      if (side + 1 == sides.size()) start = read_from.value_or(start);
      start = std::max(start, source.retained_from);
      if (source.only == nullptr) mutexes.insert(&table.mutex());
    }
  }

  auto* views = scratch.Take<SourceView>(sources_.size());
  std::vector<std::shared_ptr<const History>> histories;
  {
    std::vector<std::unique_lock<FairMutex>> locks;
    locks.reserve(mutexes.size());
    for (FairMutex* mutex : mutexes) locks.emplace_back(*mutex);
    const absl::Cleanup until_copied = [&] { scratch->Wait(); };
    for (size_t s = 0; s < sources_.size(); ++s) {
      DeviceTable& table = *sources_[s].table;
      histories.push_back(given[s]->only != nullptr ? given[s]->only : table.history());
      scratch.Hold(histories.back());
      predicates[s].range.start = std::max(predicates[s].range.start, histories.back()->watermark);
      if (given[s]->only != nullptr) continue;
      ScanPart copy = CopyHot(scratch, table.hot(), predicates[s]);
      copy.source = views + s;
      AddHot(table.hot(), copy, sources_[s]);
    }
  }

  std::vector<SourceView> host_views;
  for (size_t s = 0; s < sources_.size(); ++s) {
    const Schema& schema = sources_[s].table->schema();
    SourceView& view = host_views.emplace_back(sources_[s].view);
    const size_t before = entries_.size();
    AddHistory(*histories[s], predicates[s], sources_[s], views + s);
    if (entries_.size() == before) continue;
    view.selection = UploadCondition(scratch, predicates[s], schema);
    std::vector<Condition> tombstones;
    for (const auto& tombstone : histories[s]->tombstones) {
      tombstones.push_back(UploadCondition(scratch, tombstone->predicate, schema));
    }
    view.tombstones = scratch.Copy(tombstones);
  }
  scratch->Upload(views, host_views.data(), host_views.size() * sizeof(SourceView));
}

void Scan::AddHot(const HotTable& hot, ScanPart whole, const ScanSource& source) {
  for (uint32_t first = 0; first < whole.cells; first += kBlockCells) {
    ScanPart part = whole;
    part.columns =
        static_cast<const int64_t*>(whole.columns) + size_t{first} * source.view.key_words;
    part.payload = static_cast<const Cell*>(whole.payload) + first;
    part.cells = std::min(whole.cells - first, kBlockCells);
    entries_.push_back(
        {&source, nullptr, 0, part, MostLarge(part.cells, hot.dense_cells, hot.arena.bytes())});
  }
}

void Scan::AddHistory(const History& history, const Predicate& predicate, const ScanSource& source,
                      const SourceView* view) {
  const auto tombstones = static_cast<uint32_t>(history.tombstones.size());
  for (const auto& [table, epoch] : history.frozen) {
    const auto& hot = static_cast<const HotTable&>(*table);
    const CellsView cells = hot.index.view();
    AddHot(hot,
           {cells.keys, cells.cells, view, cells.count, 0,
            static_cast<uint32_t>(history.FirstTombstoneFor(epoch)), tombstones, false,
            predicate.takes_all()},
           source);
  }
  for (const auto& [segment, epoch] : history.segments) {
    const Match of_segment = predicate.Test(segment->box);
    for (uint32_t b = 0; of_segment != Match::kNone && b < segment->blocks.size(); ++b) {
      const BlockEntry& block = segment->blocks[b];
      Match match = of_segment == Match::kAll ? of_segment : predicate.Test(block.box);
      ScanPart part{.source = view, .cells = block.cells, .is_block = true};
      part.is_selected = match == Match::kAll;
      part.watched = source.view.grouped | (part.is_selected ? 0 : DimensionsOf(predicate));
      part.windows = {block.box.first_window, block.box.last_window};
      for (uint32_t t = history.FirstTombstoneFor(epoch); match != Match::kNone && t < tombstones;
           ++t) {
        const Match hidden = history.tombstones[t]->predicate.Test(block.box);
        if (hidden == Match::kAll) match = Match::kNone;
        if (hidden != Match::kSome) continue;
        if (part.end_tombstone == 0) part.first_tombstone = t;
        part.end_tombstone = t + 1;
        part.watched |= DimensionsOf(history.tombstones[t]->predicate);
      }
      if (match == Match::kNone) continue;
      entries_.push_back({&source, segment.get(), b, part,
                          MostLarge(block.cells, block.dense_cells, block.bytes[kPayload])});
    }
  }
}

Entries Scan::Choose(std::optional<uint32_t> side,
                     absl::FunctionRef<bool(const ScanEntry&)> keep) const {
  Entries chosen;
  for (const ScanEntry& entry : entries_) {
    if (side.value_or(entry.source->side) != entry.source->side) continue;
    if (entry.segment == nullptr || keep(entry)) chosen.push_back(&entry);
  }
  return chosen;
}

std::optional<Bounds> Scan::FindWindows(Scratch& parent, uint32_t side) const {
  for (const ScanSource& source : sources_) {
    if (source.side == side && source.view.window_seconds == 0) return std::nullopt;
  }
  // The index tells all about a block whose every cell counts.
  Bounds known{INT64_MAX, INT64_MIN};
  for (const ScanEntry& entry : entries_) {
    if (entry.source->side != side || entry.segment == nullptr || !entry.part.is_selected ||
        entry.part.end_tombstone > 0) {
      continue;
    }
    known.least = std::min(known.least, entry.entry().box.first_window);
    known.most = std::max(known.most, entry.entry().box.last_window);
  }
  const Entries unknown = Choose(side, [&](const ScanEntry& entry) {
    const Box& box = entry.entry().box;
    return box.first_window < known.least || box.last_window > known.most;
  });
  if (!unknown.empty()) {
    Scratch scratch = parent.Nested();
    Bounds* bounds = scratch.Copy(std::span(&known, 1));
    Pass(scratch, unknown, false).ForEachWave([&](Scratch& own, const Wave& wave) {
      WidenWindows(own, wave, bounds);
      return true;
    });
    known = scratch.Read(bounds);
  }
  return known.least <= known.most ? std::optional(known) : std::nullopt;
}

}  // namespace headcount::HEADCOUNT_BACKEND
