#include "engine/table/table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// About what the fragments would take as cells of their own.
size_t BytesAsCells(const TableState& state, std::span<const Fragment> fragments) {
  size_t bytes = 0;
  for (const Fragment& fragment : fragments) {
    bytes += fragment.cells * (state.index.bytes_per_cell() + 16) + fragment.registers.size() +
             16 * (fragment.tokens.size() + fragment.coupons.size());
  }
  return bytes;
}

// The cells just below `end`, last first.
CellList LastCells(Scratch& scratch, CellsView view, uint32_t end) {
  const uint32_t count = std::min(end, kFragmentCells);
  auto* cells = scratch.Take<Cell>(count);
  auto* rows = scratch.Take<uint32_t>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    rows[i] = end - 1 - i;
    cells[i] = view.cells[rows[i]];
  });
  return {cells, view.keys, {rows}, count};
}

}  // namespace

DeviceTable::~DeviceTable() {
  const std::lock_guard lock(state_.mutex);
  queue_.auditor.Forget(state_);
}

void DeviceTable::SetMemoryLimit(uint64_t bytes) {
  const std::lock_guard lock(state_.mutex);
  state_.memory_limit = bytes;
}

absl::Status DeviceTable::Change(absl::FunctionRef<void(Scratch&)> change) {
  const std::vector<size_t> labels = state_.LabelCounts();
  const auto attempt = [&] {
    Scratch scratch = state_.NewScratch();
    absl::Status status = Catching([&] {
      change(scratch);
      return absl::OkStatus();
    });
    scratch->Wait();
    if (!status.ok()) state_.TakeBackLabels(labels);
    state_.Account();
    return status;
  };
  absl::Status status = attempt();
  if (!absl::IsResourceExhausted(status)) return status;
  return Catching([&] {
    Scratch scratch = state_.NewScratch();
    return state_.Reclaim(scratch) ? attempt() : status;
  });
}

absl::Status DeviceTable::AddInspected(std::span<const Batch> batches, Staging* staging,
                                       std::vector<Fragment>* changes) {
  const auto is_empty = [](const Batch& batch) { return batch.rows() == 0; };
  std::vector<Batch> with_rows;
  if (std::any_of(batches.begin(), batches.end(), is_empty)) {
    std::remove_copy_if(batches.begin(), batches.end(), std::back_inserter(with_rows), is_empty);
    batches = with_rows;
  }
  if (batches.empty()) return absl::OkStatus();

  const std::lock_guard lock(state_.mutex);
  return Change([&](Scratch& scratch) {
    Auditor& auditor = queue_.auditor;
    const Tiles tiles = TileBatches(scratch, state_, batches, staging);
    const auto of_one_cell = FromRowsOfOneCell(scratch, state_, tiles, [&](bool is_dense) {
      return auditor.Wants(state_, tiles.rows, is_dense);
    });
    // Registers in place of tokens leave the auditor nothing to keep.
    const bool has_tokens = !of_one_cell || of_one_cell->sketches == nullptr;
    Commit(scratch, state_, of_one_cell ? *of_one_cell : FromRows(scratch, state_, tiles),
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
    if (absl::Status status = options.replace->Check(schema()); !status.ok()) return status;
  }

  const std::lock_guard lock(state_.mutex);
  const auto absorb = [&](Scratch& scratch, const Fragment& fragment, bool ignore_limits) {
    if (fragment.cells == 0) return;
    Updates updates = FromFragment(scratch, state_, fragment);
    updates.absolute_totals = options.absolute_totals;
    Commit(scratch, state_, updates, {.ignore_limits = ignore_limits, .changes = changes});
  };
  queue_.auditor.Forget(state_);
  const bool is_one_commit = fragments.size() == 1 && options.replace == nullptr;
  absl::Status status = Change([&](Scratch& scratch) {
    if (is_one_commit) return absorb(scratch, fragments.front(), options.ignore_limits);
    if (options.ignore_limits) return;
    // A dry run finds what is wrong with any fragment, and brings its labels into the account.
    for (const Fragment& fragment : fragments) {
      Scratch trial = scratch.Nested();
      if (fragment.cells > 0) FromFragment(trial, state_, fragment);
    }
    state_.Admit(BytesAsCells(state_, fragments), absorbed.written);
  });
  if (!status.ok()) return status;
  if (is_one_commit) return absorbed;

  // A change of several commits was admitted as a whole above, and cannot stop half way.
  [&]() noexcept {
    if (options.replace != nullptr) {
      absorbed.removed = HEADCOUNT_BACKEND::Erase(state_, *options.replace);
    }
    for (const Fragment& fragment : fragments) {
      Scratch scratch = state_.NewScratch();
      absorb(scratch, fragment, true);
    }
  }();
  return absorbed;
}

absl::StatusOr<uint64_t> DeviceTable::Erase(const Selection& selection) {
  if (absl::Status status = selection.Check(schema()); !status.ok()) return status;
  const std::lock_guard lock(state_.mutex);
  return Catching([&]() -> absl::StatusOr<uint64_t> {
    const uint64_t removed = HEADCOUNT_BACKEND::Erase(state_, selection);
    if (removed > 0) queue_.auditor.Forget(state_);
    return removed;
  });
}

// Goes from the last cell to the first. Erasing only moves cells down, so none can be missed.
absl::Status DeviceTable::Dump(const std::function<absl::Status(Fragment)>& take) {
  return Catching([&] {
    absl::Status status;
    for (uint32_t end = kMaxCells; status.ok();) {
      std::unique_lock lock(state_.mutex);
      end = std::min(end, state_.index.count());
      if (end == 0) break;
      Fragment fragment;
      {
        Scratch scratch = state_.NewScratch();
        fragment = PackCells(
            scratch, schema(), LastCells(scratch, state_.index.view(), end),
            [&](size_t d, int64_t word) { return state_.dictionaries[d]->Text(word); },
            kFragmentBytes);
      }
      lock.unlock();
      end -= fragment.cells;
      status = take(std::move(fragment));
    }
    return status;
  });
}

}  // namespace headcount::HEADCOUNT_BACKEND
