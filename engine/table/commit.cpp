// Applies updates to a table. A sketch cannot be undone, so this first finds, by reading alone,
// which tokens are new and exactly how much room they need. Those tokens are also all that the log
// has to hold.
#include <thread>

#include "engine/primitives/sketches.h"
#include "engine/table/auditor.h"
#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

enum Need : int { kTakenBytes, kFreedBytes, kMoves, kCounts };
// The two halves of kCounts.
constexpr uint64_t kTurnedDense = 1;
constexpr uint64_t kRevived = uint64_t{1} << 32;

HEADCOUNT_DEVICE Sketch IncomingOf(const Updates& updates, size_t i) {
  return updates.sketches == nullptr ? Sketch() : updates.sketches[i];
}

// Whether the sketch changes in a way that its new tokens alone do not bring about.
HEADCOUNT_DEVICE bool Reshaped(const Sketch& old, const Sketch& incoming) {
  return incoming.dense() ||
         (!old.empty() && !incoming.empty() &&
          (incoming.fidelity < old.fidelity || incoming.precision < old.precision));
}

Plan* StartPlans(Scratch& scratch, CellsView view, const Updates& updates, uint8_t precision) {
  auto* plans = scratch.Take<Plan>(updates.count);
  scratch->ForEach(updates.count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (kLookAhead > 0 && i + kLookAhead < updates.count) {
      Prefetch(view.cells + std::min(updates.cells[i + kLookAhead], view.count));
    }
    const uint32_t cell = updates.cells[i];
    Plan plan{cell < view.count ? view.cells[cell].sketch : Sketch(), {.precision = precision}};
    plan.next.Admit(plan.old);
    plan.next.Admit(IncomingOf(updates, i));
    plans[i] = plan;
  });
  return plans;
}

// For each row and one past the last, how many earlier rows bring a token that changes its sketch.
// Of a token that repeats in a sparse sketch's rows, only one counts.
const uint32_t* CountNewTokens(Scratch& scratch, const Updates& updates, const Plan* plans,
                               uint64_t salt) {
  constexpr uint32_t kFewRows = 8;
  auto* is_new = scratch.Take<uint32_t>(updates.rows + 1);
  Scratch temporary = scratch.Nested();
  // Each update has twice its rows' worth of this, as a hash table.
  auto* seen = temporary.Filled<Token>(updates.rows > kFewRows ? size_t{2} * updates.rows : 0, 0);
  scratch->ForEachInRuns(
      updates.rows, updates.owners, updates.offsets, [=] HEADCOUNT_KERNEL(size_t row) {
        if (kLookAhead > 0 && row + kLookAhead < updates.rows) {
          const size_t soon = row + kLookAhead;
          Prefetch(PlaceOf(plans[updates.owners[soon]].old, updates.tokens[soon]));
        }
        const uint32_t owner = updates.owners[row];
        const Plan& plan = plans[owner];
        const Token mask = TokenMask(plan.next.fidelity);
        const Token token = updates.tokens[row] & mask;
        bool fresh = token != 0 && !Holds(plan.old, token, mask);
        if (!plan.next.dense() && fresh) {
          const uint32_t begin = updates.offsets[owner];
          const uint32_t rows = updates.offsets[owner + 1] - begin;
          if (rows <= kFewRows) {
            for (size_t i = begin; i < row; ++i) fresh &= (updates.tokens[i] & mask) != token;
          } else {
            const uint32_t slot = (((token ^ salt) * 0x9e3779b97f4a7c15) >> 32) * (2 * rows) >> 32;
            fresh = InsertToken(RunOwner(), seen + size_t{2} * begin, 2 * rows, slot, token);
          }
        }
        is_new[row] = fresh ? 1 : 0;
      });
  scratch.ScanOnly(is_new, updates.rows);
  return is_new;
}

HEADCOUNT_DEVICE uint32_t AddedTo(const Updates& updates, const uint32_t* new_before, size_t i) {
  return new_before[updates.offsets[i + 1]] - new_before[updates.offsets[i]];
}

// Settles each sketch's shape, and gives what each needs, not yet summed.
Sums* FinishPlans(Scratch& scratch, const Updates& updates, Plan* plans, const uint32_t* new_before,
                  bool some_shared, CellsView maybe_void) {
  auto* needs = scratch.Take<Sums>(updates.count + 1);
  scratch->ForEach(updates.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const Sketch old = plans[i].old;
    Sketch next = plans[i].next;
    const uint32_t added = AddedTo(updates, new_before, i);
    const bool reshaped = Reshaped(old, IncomingOf(updates, i));
    next.count = old.count + added;
    if (next.dense() || next.count > SparseLimit(next.precision)) {
      next.MakeDense();
    } else {
      next.MakeRoom(next.count);
    }
    const bool is_shared = some_shared && (old.flags & Sketch::kShared) != 0;
    const bool moves = reshaped || (added > 0 && (is_shared || next.log_bytes != old.log_bytes ||
                                                  next.dense() != old.dense()));
    if (moves) {
      needs[i] = {{next.bytes(), old.bytes(), 1, next.dense() != old.dense() ? kTurnedDense : 0}};
    } else {
      needs[i] = {};
      next.data = old.data;
      next.log_bytes = old.log_bytes;
      next.flags |= old.flags;
    }
    plans[i].next = next;
    const uint32_t cell = updates.cells[i];
    if (cell < maybe_void.count && maybe_void.cells[cell].is_void())
      needs[i].of[kCounts] += kRevived;
  });
  return needs;
}

struct Work {
  Updates updates;
  Plan* plans;
  const uint32_t* new_before;
  const Sums* needs_before;
  Sums needs;
  char* room;
  uint32_t* movers;
  Token* new_tokens;  // Side by side, if the changes are wanted.
};

void WriteCells(Scratch& scratch, CellsView view, uint32_t old_cells, const Work& work) {
  scratch->ForEach(work.updates.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const Updates& updates = work.updates;
    if (kLookAhead > 0 && i + kLookAhead < updates.count) {
      Prefetch(&view.cells[updates.cells[i + kLookAhead]].totals.max);
    }
    const Sums& before = work.needs_before[i];
    if (work.needs_before[i + 1].of[kMoves] != before.of[kMoves]) {
      work.plans[i].next.data = work.room + before.of[kTakenBytes];
      work.movers[before.of[kMoves]] = i;
    }
    Cell& cell = view.cells[updates.cells[i]];
    const Totals totals = updates.totals != nullptr
                              ? updates.totals[i]
                              : Totals::OfEvents(updates.offsets[i + 1] - updates.offsets[i]);
    const bool replaces = updates.absolute_totals || updates.cells[i] >= old_cells;
    cell = {work.plans[i].next, replaces ? totals : cell.totals + totals};
  });
}

void MoveSketches(Scratch& scratch, CellsView view, const Work& work) {
  const size_t moves = work.needs.of[kMoves];
  const bool are_large = work.needs.of[kTakenBytes] >= moves * 4096;
  scratch->ForEachTeam(
      moves, are_large ? TeamSize::kLarge : TeamSize::kSmall,
      [=] HEADCOUNT_KERNEL(size_t move, Team team) {
        const uint32_t i = work.movers[move];
        const Plan plan = work.plans[i];
        const Sketch incoming = IncomingOf(work.updates, i);
        const Sketch built = Build(team, plan.next, incoming.dense() ? 2 : 1,
                                   [&](uint32_t k) { return k == 0 ? plan.old : incoming; });
        // Tokens that were cut down to coupons may have become equal.
        if (team.lane == 0 && !built.dense() && built.count != plan.old.count) {
          view.cells[work.updates.cells[i]].sketch.count -= plan.old.count - built.count;
        }
      });
}

void InsertNewTokens(Scratch& scratch, const Work& work) {
  scratch->ForEachInRuns(
      work.updates.rows, work.updates.owners, work.updates.offsets,
      [=] HEADCOUNT_KERNEL(size_t row) {
        const Updates& updates = work.updates;
        const size_t soon = row + kLookAhead;
        if (kLookAhead > 0 && soon < updates.rows &&
            work.new_before[soon] != work.new_before[soon + 1]) {
          Prefetch(PlaceOf(work.plans[updates.owners[soon]].next, updates.tokens[soon]));
        }
        if (work.new_before[row] == work.new_before[row + 1]) return;
        Insert(RunOwner(), work.plans[updates.owners[row]].next, updates.tokens[row]);
        if (work.new_tokens != nullptr) work.new_tokens[work.new_before[row]] = updates.tokens[row];
      });
}

// Each touched cell with its whole totals, and its new tokens or, if that is shorter or they do not
// tell all, its whole sketch. A sketch that was already dense needs only their coupons.
const Cell* ChangedCells(Scratch& scratch, CellsView view, const Work& work) {
  auto* changed = scratch.Take<Cell>(work.updates.count);
  scratch->ForEach(work.updates.count, [=] HEADCOUNT_KERNEL(size_t i) {
    Cell cell = view.cells[work.updates.cells[i]];
    const Sketch& old = work.plans[i].old;
    const Sketch incoming = IncomingOf(work.updates, i);
    const uint32_t added = AddedTo(work.updates, work.new_before, i);
    if (!Reshaped(old, incoming) && added <= SparseLimit(cell.sketch.precision)) {
      const bool is_whole = !old.dense() && (old.empty() || old.fidelity == Fidelity::kTokens) &&
                            (incoming.empty() || incoming.fidelity == Fidelity::kTokens);
      cell.sketch.fidelity = is_whole ? Fidelity::kTokens : Fidelity::kCoupons;
      cell.sketch.data = work.new_tokens + work.new_before[work.updates.offsets[i]];
      cell.sketch.count = added;
      cell.sketch.flags |= Sketch::kList;
    }
    changed[i] = cell;
  });
  return changed;
}

// More than listing the changes takes.
size_t BytesToList(const HotTable& hot, const Work& work) {
  const size_t per_cell = 256 + 8 * hot.schema.key_words();
  return work.updates.count * per_cell + size_t{8} * work.updates.rows + work.needs.of[kTakenBytes];
}

void Apply(Scratch& scratch, HotTable& hot, const Work& work, std::vector<Fragment>* changes) {
  const uint32_t old_cells = hot.index.count();
  hot.index.Add(scratch, work.updates.fresh);
  const CellsView view = hot.index.view();
  WriteCells(scratch, view, old_cells, work);
  MoveSketches(scratch, view, work);
  InsertNewTokens(scratch, work);
  hot.arena.Release(work.needs.of[kFreedBytes]);
  hot.cells += work.updates.fresh.count + work.needs.of[kCounts] / kRevived;
  hot.dense_cells += work.needs.of[kCounts] % kRevived;
  if (changes != nullptr) {
    Insist(scratch.budget(), [&] {
      Scratch own = scratch.Nested();
      changes->push_back(PackCells(
          own, hot.schema,
          {ChangedCells(own, view, work), view.keys, {work.updates.cells}, work.updates.count},
          SIZE_MAX));
    });
  }
  // Garbage can wait for a change that finds memory to move it with.
  Catching([&] { hot.arena.Tidy(scratch, view); }).IgnoreError();
  scratch->Wait();
  hot.Charge();
}

}  // namespace

void Insist(Budget& budget, absl::FunctionRef<void()> step) {
  while (!Catching(step).ok()) {
    budget.evict(budget.limit() / 16);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void Commit(Scratch& scratch, HotTable& hot, const Updates& updates, const CommitOptions& options) {
  if (updates.count == 0) return;
  const bool some_shared = hot.AwaitReaders(scratch);
  const CellsView view = hot.index.view();
  Work work{};
  work.updates = updates;
  work.plans = StartPlans(scratch, view, updates, hot.schema.precision);
  work.new_before = CountNewTokens(scratch, updates, work.plans, view.salt);
  Sums* needs = FinishPlans(scratch, updates, work.plans, work.new_before, some_shared,
                            hot.cells < view.count ? view : CellsView());
  work.needs = scratch.Scan(needs, updates.count);
  work.needs_before = needs;
  work.movers = scratch.Take<uint32_t>(work.needs.of[kMoves]);
  if (options.changes != nullptr) work.new_tokens = scratch.Take<Token>(updates.rows);

  const uint32_t fresh = updates.fresh.count;
  const size_t bytes = hot.index.BytesToAdd(fresh) +
                       hot.arena.BytesToTake(work.needs.of[kTakenBytes]) +
                       hot.dictionary->pending_bytes();
  const size_t spare = options.ignore_limits ? Device::kChunkBytes : hot.Admit(bytes, fresh);
  hot.index.Reserve(scratch, fresh, spare / 4);
  hot.dictionary->Keep(scratch);
  Buffer for_changes;
  if (options.changes != nullptr && !Device::kSharesHostMemory) {
    for_changes = scratch.NewBuffer(BytesToList(hot, work));
  }
  work.room = hot.arena.Take(work.needs.of[kTakenBytes], spare / 4);
  if (options.auditor != nullptr) {
    const absl::Status observed = Catching([&] {
      options.auditor->Observe(scratch, hot, updates, work.plans,
                               work.needs.of[kCounts] % kRevived > 0);
    });
    if (!observed.ok()) options.auditor->Forget(hot);
  }
  for_changes = {};
  Apply(scratch, hot, work, options.changes);
}

}  // namespace headcount::HEADCOUNT_BACKEND
