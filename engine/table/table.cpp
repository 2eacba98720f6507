#include "engine/table/table.h"

#include "common/status.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// About what the fragments would take as cells of their own.
size_t BytesAsCells(const HotTable& hot, std::span<const Fragment> fragments) {
  size_t bytes = 0;
  for (const Fragment& fragment : fragments) {
    bytes += fragment.cells * (hot.index.bytes_per_cell() + 16) + fragment.registers.size() +
             16 * (fragment.tokens.size() + fragment.coupons.size());
    for (const TextList& list : fragment.labels) bytes += list.bytes.size() + 32 * list.size();
  }
  return bytes;
}

TableUsage UsageOf(const History& history) {
  TableUsage usage{.segments = history.segments.size()};
  for (const auto& [segment, epoch] : history.segments) {
    usage.cells += segment->cells;
    usage.dense_cells += segment->dense_cells;
    (segment->place.file != nullptr ? usage.disk_bytes : usage.resident_bytes) +=
        segment->place.bytes;
  }
  for (const auto& [table, epoch] : history.frozen) {
    usage.cells += table->cells;
    usage.dense_cells += table->dense_cells;
    usage.frozen_bytes += static_cast<const HotTable&>(*table).bytes();
  }
  return usage;
}

}  // namespace

DeviceTable::DeviceTable(Schema schema, Engine& engine, Resources& resources, WriteQueue& queue)
    : schemas_{std::move(schema)},
      schema_(&schemas_.back()),
      engine_(engine),
      resources_(resources),
      queue_(queue),
      hot_(std::make_shared<HotTable>(*schema_, queue.device, resources, account_)),
      history_(std::make_shared<History>(
          History{.windows = std::make_shared<Windows>(schemas_.back().window_seconds)})) {}

DeviceTable::~DeviceTable() {
  const std::lock_guard lock(queue_.mutex);
  queue_.auditor.Forget(*hot_);
}

TableUsage DeviceTable::usage() const {
  const std::lock_guard lock(history_mutex_);
  TableUsage usage = history_usage_;
  usage.cells += hot_usage_.cells;
  usage.dense_cells += hot_usage_.dense_cells;
  usage.hot_cells = hot_usage_.hot_cells;
  usage.hot_bytes = hot_usage_.hot_bytes;
  usage.bytes = account_->state() + account_->cached;
  return usage;
}

void DeviceTable::NoteHotUsage() {
  hot_->Charge();
  const std::lock_guard lock(history_mutex_);
  hot_usage_ = {.cells = hot_->cells,
                .dense_cells = hot_->dense_cells,
                .hot_cells = hot_->index.count(),
                .hot_bytes = hot_->bytes()};
}

void DeviceTable::SetMemoryLimit(uint64_t bytes) {
  account_->limit = bytes;
  resources_.cache.MakeRoom(*account_, 0);
}

absl::Status DeviceTable::Change(absl::FunctionRef<void(Scratch&)> change) {
  const auto attempt = [&] {
    Scratch scratch = hot_->NewScratch();
    absl::Status status = Catching([&] { change(scratch); });
    scratch->Wait();
    hot_->dictionary->TakeBack();
    NoteHotUsage();
    return status;
  };
  absl::Status status = attempt();
  if (!absl::IsResourceExhausted(status)) return status;
  return Catching([&] {
    Scratch scratch = hot_->NewScratch();
    return hot_->Reclaim(scratch) ? attempt() : status;
  });
}

absl::Status DeviceTable::AddInspected(std::span<const Batch> batches, Staging* staging,
                                       std::vector<Fragment>* changes) {
  if (std::all_of(batches.begin(), batches.end(), HasNoRows)) return absl::OkStatus();

  const std::lock_guard lock(queue_.mutex);
  return Change([&](Scratch& scratch) {
    Auditor& auditor = queue_.auditor;
    const Tiles tiles = TileBatches(scratch, hot_->schema, *hot_->dictionary, batches, staging);
    const auto of_one_cell = FromRowsOfOneCell(scratch, *hot_, tiles, [&](bool is_dense) {
      return auditor.Wants(*hot_, tiles.rows, is_dense);
    });
    // Registers in place of tokens leave the auditor nothing to keep.
    const bool has_tokens = !of_one_cell || of_one_cell->sketches == nullptr;
    Commit(scratch, *hot_, of_one_cell ? *of_one_cell : FromRows(scratch, *hot_, tiles),
           {.auditor = has_tokens ? &auditor : nullptr, .changes = changes});
  });
}

absl::StatusOr<Absorbed> DeviceTable::Absorb(std::span<const Fragment> fragments,
                                             const AbsorbOptions& options,
                                             std::vector<Fragment>* changes) {
  Absorbed absorbed;
  for (const Fragment& fragment : fragments) {
    absorbed.written += fragment.cells;
    if (!fragment.Suits(schema())) {
      return absl::InvalidArgumentError("the fragment does not suit the counter's schema");
    }
  }
  if (options.replace != nullptr) {
    HEADCOUNT_ASSIGN(absorbed.removed, CountCells(*options.replace));
  }

  const std::lock_guard lock(queue_.mutex);
  const auto absorb = [&](Scratch& scratch, const Fragment& fragment, bool ignore_limits) {
    if (fragment.cells == 0) return;
    Updates updates = FromFragment(scratch, *hot_, fragment);
    updates.absolute_totals = options.absolute_totals;
    Commit(scratch, *hot_, updates, {.ignore_limits = ignore_limits, .changes = changes});
  };
  queue_.auditor.Forget(*hot_);
  const bool is_one_commit = fragments.size() == 1 && options.replace == nullptr;
  absl::Status status = Change([&](Scratch& scratch) {
    if (is_one_commit) return absorb(scratch, fragments.front(), options.ignore_limits);
    // A dry run finds what is wrong with any fragment.
    for (const Fragment& fragment : fragments) {
      Scratch trial = scratch.Nested();
      if (fragment.cells > 0) FromFragment(trial, *hot_, fragment);
    }
    const size_t bytes = BytesAsCells(*hot_, fragments);
    if (!options.ignore_limits) hot_->Admit(bytes, absorbed.written);
    // The device has the memory too. From here on the change cannot stop half way.
    scratch.NewBuffer(2 * bytes);
    if (options.replace != nullptr) Hide(options.replace, {});
    for (const Fragment& fragment : fragments) {
      Insist(resources_.budget, [&] {
        Scratch own = scratch.Nested();
        absorb(own, fragment, true);
      });
    }
  });
  if (!status.ok()) return status;
  return absorbed;
}

void DeviceTable::Hide(const Selection* selection, const Segments& added) {
  if (selection != nullptr) {
    // Trying a pattern on every label here would hold up the changes to other tables.
    const Predicate predicate(*selection, schema());
    predicate.has_patterns() ? StartHotTable() : Void(*hot_, predicate);
    queue_.auditor.Forget(*hot_);
  }
  ChangeHistory([&](History& history) {
    if (selection != nullptr) history.AddTombstone(*selection, schema());
    history.Add(added);
  });
}

absl::Status DeviceTable::Replace(const Selection* selection, const Segments& added) {
  if (selection != nullptr) HEADCOUNT_TRY(selection->Check(schema()));
  const std::lock_guard lock(queue_.mutex);
  return Change([&](Scratch& /*scratch*/) { Hide(selection, added); });
}

absl::Status DeviceTable::Repack() {
  const std::lock_guard lock(queue_.mutex);
  queue_.auditor.Forget(*hot_);
  return Change([&](Scratch& /*scratch*/) {
    if (const Span expired{.end = history()->watermark}; expired.end != expired.start) {
      Void(*hot_, Predicate({.range = expired}, schema()));
    }
    HEADCOUNT_BACKEND::Repack(*hot_);
  });
}

std::shared_ptr<const History> DeviceTable::history() const {
  const std::lock_guard lock(history_mutex_);
  return history_;
}

void DeviceTable::ChangeHistory(absl::FunctionRef<void(History&)> change) {
  std::shared_ptr<const History> old;  // What only it holds is freed after the lock.
  const std::lock_guard lock(history_mutex_);
  auto next = std::make_shared<History>(*history_);
  change(*next);
  next->Tidy();
  history_usage_ = UsageOf(*next);
  for (const auto& was : history_->frozen) {
    const auto is_same = [&](const auto& frozen) { return frozen.item == was.item; };
    if (std::any_of(next->frozen.begin(), next->frozen.end(), is_same)) continue;
    static_cast<const HotTable&>(*was.item).Retire();
  }
  old = std::exchange(history_, std::move(next));
}

void DeviceTable::Freeze() {
  const std::lock_guard lock(queue_.mutex);
  StartHotTable();
}

absl::Status DeviceTable::AddDimension(const Dimension& dimension) {
  const std::lock_guard lock(queue_.mutex);
  Schema wider = schema();
  wider.dimensions.push_back(dimension);
  ++wider.added_dimensions;
  HEADCOUNT_TRY(wider.Check());
  schema_ = &schemas_.emplace_back(std::move(wider));
  StartHotTable();
  return absl::OkStatus();
}

void DeviceTable::StartHotTable() {
  if (hot_->bytes() == 0 && hot_->schema.key_words() == schema().key_words()) return;
  queue_.auditor.Forget(*hot_);
  queue_.device.Wait();
  const auto frozen = std::exchange(
      hot_, std::make_shared<HotTable>(schema(), queue_.device, resources_, account_));
  if (frozen->bytes() == 0) return;
  frozen->Freeze();
  // Not if its bytes had filled it, or the next would be full as soon as it had made that room.
  if (account_->limit == 0 && frozen->bytes() < resources_.budget.limit() / 16) {
    hot_->index.Expect(frozen->index.count());
  }
  ChangeHistory([&](History& history) {
    history.frozen.push_back({frozen, history.epoch});
    hot_usage_ = {};
  });
}

}  // namespace headcount::HEADCOUNT_BACKEND
