#include "engine/query/scan.h"

#include <map>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "engine/query/patterns.h"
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
  return {.columns = keys,
          .payload = cells,
          .cells = picked.count,
          .is_selected = !predicate.has_patterns()};
}

uint32_t MostLarge(uint32_t cells, uint64_t dense_cells, uint64_t sketch_bytes) {
  return std::min<uint64_t>(cells, dense_cells + sketch_bytes / (8 * Device::kLoneTokens));
}

void AddHot(const HotTable& hot, ScanPart whole, const ScanSource& source,
            std::vector<ScanEntry>& entries) {
  whole.dimensions = hot.schema.dimensions.size();
  for (uint32_t first = 0; first < whole.cells; first += kBlockCells) {
    ScanPart part = whole;
    part.columns =
        static_cast<const int64_t*>(whole.columns) + size_t{first} * hot.schema.key_words();
    part.payload = static_cast<const Cell*>(whole.payload) + first;
    part.cells = std::min(whole.cells - first, kBlockCells);
    entries.push_back(
        {&source, nullptr, 0, part, MostLarge(part.cells, hot.dense_cells, hot.arena.bytes())});
  }
}

SourceView SourceViewOf(const Schema& schema, std::span<const std::string> by) {
  SourceView view{schema.window_seconds};
  view.by.fill(kMaxDimensions);
  for (size_t label = 0; label < by.size(); ++label) {
    view.by[label] = std::min<size_t>(*schema.Find(by[label]), kMaxDimensions);
  }
  return view;
}

// The blocks are in order of their first label.
std::pair<uint32_t, uint32_t> BlocksToTest(const Segment& segment, const Predicate& predicate) {
  std::span blocks = segment.blocks;
  for (const Predicate::Term& term : predicate.terms) {
    if (term.dimension != 0 || term.exclude) continue;
    const auto is_before = [&](const BlockEntry& block) {
      return block.box.End(0, true) < term.labels.front();
    };
    const auto is_not_after = [&](const BlockEntry& block) {
      return (term.is_range && term.labels.size() == 1) ||
             block.box.End(0, false) <= term.labels.back();
    };
    const auto first = std::partition_point(blocks.begin(), blocks.end(), is_before);
    blocks = {first, std::partition_point(first, blocks.end(), is_not_after)};
  }
  const auto first = static_cast<uint32_t>(blocks.data() - segment.blocks.data());
  return {first, first + blocks.size()};
}

void Watch(const Predicate& predicate, ScanPart& part) {
  for (const Predicate::Term& term : predicate.terms) part.watched |= BitOf(term.dimension, part);
}

void WidenWindows(Scratch& scratch, const Wave& wave, Bounds* bounds) {
  scratch->ForEachTeam(wave.tiles, wave.TeamFor(0), [=] HEADCOUNT_KERNEL(size_t tile, Team team) {
    const Wave::Share share = wave.Tile(tile).For(team);
    const CellReader reader(wave.parts[share.part]);
    if (reader.RulesOut(share.begin, share.end)) return;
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

struct Scan::Pinned {
  const Source* source;
  Predicate predicate;
  std::shared_ptr<const History> history;
  std::vector<ScanEntry> hot;
};

Scan::Scan(Scratch& scratch, std::span<const Side* const> sides, std::span<const std::string> by,
           std::optional<int64_t> read_from) {
  std::vector<Pinned> pinned;
  while (pinned.empty()) pinned = Pin(scratch, sides, by, read_from);

  auto* views = scratch.Take<SourceView>(sources_.size());
  std::vector<SourceView> host_views;
  for (size_t s = 0; s < sources_.size(); ++s) {
    OrThrow(sources_[s].windows->CheckRange(sides[sources_[s].side]->selection.range));
    const size_t first = entries_.size();
    for (const ScanEntry& entry : pinned[s].hot)
      entries_.emplace_back(entry).part.source = views + s;
    AddHistory(pinned[s], sources_[s], views + s);
    AddConditions(scratch, pinned[s], shape_.sources[s].read, first,
                  host_views.emplace_back(sources_[s].view));
  }
  scratch->Upload(views, host_views.data(), host_views.size() * sizeof(SourceView));
}

std::vector<Scan::Pinned> Scan::Pin(Scratch& scratch, std::span<const Side* const> sides,
                                    std::span<const std::string> by,
                                    std::optional<int64_t> read_from) {
  shape_ = OrThrow(ShapeOf(sides, by));
  sources_.clear();
  std::vector<Pinned> all;
  std::set<FairMutex*> mutexes;  // In one order for all.
  for (uint32_t side = 0; side < sides.size(); ++side) {
    for (const Source& source : sides[side]->sources) {
      DeviceTable& table = DeviceTable::Of(*source.table);
      const Schema& schema = shape_.sources[all.size()].read;
      sources_.push_back({&table, side, SourceViewOf(schema, by)});
      all.push_back({&source, Predicate(sides[side]->selection, schema)});
      if (read_from && side + 1 == sides.size()) all.back().predicate.range.start = *read_from;
      if (source.only == nullptr) mutexes.insert(&table.mutex());
    }
  }

  std::vector<std::unique_lock<FairMutex>> locks;
  locks.reserve(mutexes.size());
  for (FairMutex* mutex : mutexes) locks.emplace_back(*mutex);
  std::map<const DeviceTable*, std::shared_ptr<const History>> histories;
  const absl::Cleanup until_copied = [&] { scratch->Wait(); };
  for (size_t s = 0; s < all.size(); ++s) {
    DeviceTable& table = *sources_[s].table;
    if (&table.schema() != shape_.sources[s].own) return {};
    auto& [source, predicate, history, hot] = all[s];
    // Segments can be added meanwhile, and a table that is named twice must be the same both times.
    history = source->only != nullptr
                  ? source->only
                  : histories.try_emplace(&table, table.history()).first->second;
    scratch.Hold(history);
    sources_[s].windows = history->windows != nullptr
                              ? history->windows
                              : std::make_shared<Windows>(table.schema().window_seconds);
    predicate.range.start = std::max({predicate.range.start, history->watermark,
                                      sources_[s].windows->Floor(source->retained_from)});
    if (source->only != nullptr) continue;
    AddHot(table.hot(), CopyHot(scratch, table.hot(), predicate), sources_[s], hot);
  }
  return all;
}

void Scan::AddConditions(Scratch& scratch, const Pinned& pinned, const Schema& schema, size_t first,
                         SourceView& view) {
  const auto those = [&](auto test) {
    Entries chosen;
    for (const ScanEntry& entry : std::span(entries_).subspan(first)) {
      if (test(entry.part)) chosen.push_back(&entry);
    }
    return chosen;
  };
  const Entries unsure = those([](const ScanPart& part) { return !part.is_selected; });
  if (!unsure.empty() && !pinned.predicate.has_patterns()) {
    view.selection = UploadCondition(scratch, pinned.predicate, schema);
  } else if (!unsure.empty()) {
    const Predicate listed = ListMatches(scratch, pinned.predicate, unsure);
    view.selection = UploadCondition(scratch, listed, schema);
    const auto is_ruled_out = [&](const ScanEntry& entry) {
      return entry.segment != nullptr && !entry.part.is_selected &&
             listed.Test(entry.entry().box) == Match::kNone;
    };
    entries_.erase(std::remove_if(entries_.begin() + static_cast<ptrdiff_t>(first), entries_.end(),
                                  is_ruled_out),
                   entries_.end());
  }

  if (entries_.size() == first) return;
  std::vector<Condition> tombstones;
  for (const auto& tombstone : pinned.history->tombstones) {
    const auto may_hide = [t = tombstones.size()](const ScanPart& part) {
      return part.first_tombstone <= t && t < part.end_tombstone;
    };
    const Predicate& own = tombstone->predicate;
    tombstones.push_back(
        own.has_patterns()
            ? UploadCondition(scratch, ListMatches(scratch, own, those(may_hide)), schema)
            : UploadCondition(scratch, own, schema));
  }
  view.tombstones = scratch.Copy(tombstones);
}

void Scan::AddHistory(const Pinned& pinned, const ScanSource& source, const SourceView* view) {
  const History& history = *pinned.history;
  const Predicate& predicate = pinned.predicate;
  const auto tombstones = static_cast<uint32_t>(history.tombstones.size());
  for (const auto& [table, epoch] : history.frozen) {
    const auto& hot = static_cast<const HotTable&>(*table);
    const CellsView cells = hot.index.view();
    AddHot(hot,
           {.columns = cells.keys,
            .payload = cells.cells,
            .source = view,
            .cells = cells.count,
            .first_tombstone = static_cast<uint32_t>(history.FirstTombstoneFor(epoch)),
            .end_tombstone = tombstones,
            .is_selected = predicate.takes_all()},
           source, entries_);
  }
  for (const auto& [segment, epoch] : history.segments) {
    const Match of_segment = predicate.Test(segment->box);
    if (of_segment == Match::kNone) continue;
    const auto [first, end] = BlocksToTest(*segment, predicate);
    for (uint32_t b = first; b < end; ++b) {
      const BlockEntry& block = segment->blocks[b];
      Match match = of_segment == Match::kAll ? of_segment : predicate.Test(block.box);
      ScanPart part{.source = view, .cells = block.cells, .is_block = true};
      part.is_selected = match == Match::kAll;
      part.dimensions = block.box.least.size();
      for (const uint8_t dimension : source.view.by) part.watched |= BitOf(dimension, part);
      if (!part.is_selected) Watch(predicate, part);
      part.windows = {block.box.first_window, block.box.last_window};
      for (uint32_t t = history.FirstTombstoneFor(epoch); match != Match::kNone && t < tombstones;
           ++t) {
        const Match hidden = history.tombstones[t]->predicate.Test(block.box);
        if (hidden == Match::kAll) match = Match::kNone;
        if (hidden != Match::kSome) continue;
        if (part.end_tombstone == 0) part.first_tombstone = t;
        part.end_tombstone = t + 1;
        Watch(history.tombstones[t]->predicate, part);
      }
      if (match == Match::kNone) continue;
      entries_.push_back({&source, segment.get(), b, part,
                          MostLarge(block.cells, block.dense_cells, block.bytes[kPayload]),
                          block.bytes});
    }
  }
}

Entries Scan::Choose(std::optional<uint32_t> side,
                     absl::FunctionRef<bool(const ScanEntry&)> keep) const {
  Entries chosen;
  chosen.reserve(entries_.size());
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
    known.least = std::min(known.least, entry.part.windows.least);
    known.most = std::max(known.most, entry.part.windows.most);
  }
  const Entries unknown = Choose(side, [&](const ScanEntry& entry) {
    return entry.part.windows.least < known.least || entry.part.windows.most > known.most;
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
