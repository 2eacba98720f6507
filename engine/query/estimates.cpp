// Counts of single cells and of pairs, from register histograms that never leave the device.
#include "engine/primitives/sketches.h"
#include "engine/query/unions.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

HEADCOUNT_DEVICE Estimate CountSparse(uint64_t count, bool is_exact) {
  return is_exact ? Exactly(count) : EstimateCoupons(count);
}

HEADCOUNT_DEVICE bool NeedsRegisters(const Sketch& a, const Sketch& b) {
  return !a.empty() && !b.empty() && (a.dense() || b.dense());
}

// The dense shape in which both can be compared.
HEADCOUNT_DEVICE Sketch CommonShape(const Sketch& a, const Sketch& b) {
  Sketch shape;
  shape.Admit(a);
  shape.Admit(b);
  shape.MakeDense();
  return shape;
}

HEADCOUNT_DEVICE void CompareTokens(Team team, const Sketch& a, const Sketch& b,
                                    Comparison& result) {
  HEADCOUNT_TEAM_SHARED uint32_t shared;
  if (team.lane == 0) shared = 0;
  team.Sync();
  const Token mask = TokenMask(a.fidelity) & TokenMask(b.fidelity);
  uint32_t own = 0;
  for (uint32_t slot = team.lane; slot < a.slots(); slot += team.size) {
    if (a.tokens()[slot] != 0 && Holds(b, a.tokens()[slot], mask)) ++own;
  }
  team.Add(&shared, own);
  team.Sync();
  if (team.lane != 0) return;
  const uint32_t both = std::min(+shared, b.count);
  const bool is_exact = result.a.exact && result.b.exact;
  result.parts = {{CountSparse(a.count - both, is_exact), CountSparse(b.count - both, is_exact),
                   CountSparse(both, is_exact)}};
  if (is_exact) result.either = Exactly(a.count + b.count - both);
}

// `room` takes two sketches of the common shape.
HEADCOUNT_DEVICE void CompareDense(Team team, Sketch a, Sketch b, char* room, Comparison& result) {
  Sketch shape = CommonShape(a, b);
  const auto conform = [&](const Sketch& sketch, char* place) {
    if (sketch.fidelity == shape.fidelity && sketch.precision == shape.precision) return sketch;
    shape.data = place;
    return Build(team, shape, 1, [&](uint32_t /*only*/) { return sketch; });
  };
  a = conform(a, room);
  b = conform(b, room + shape.bytes());

  HEADCOUNT_TEAM_SHARED JointEvidence evidence;
  for (uint32_t i = team.lane; i < kHitKinds * (kMaxRank + 1); i += team.size) {
    evidence.hits[i / (kMaxRank + 1)][i % (kMaxRank + 1)] = 0;
    if (i < kParts) evidence.missed_high[i] = evidence.missed_low[i] = 0;
  }
  // Most pairs have an empty register or two equal ones. Those are counted by the other's value.
  enum Pair : int { kEmptyB, kEmptyA, kEqual, kPairs };
  HEADCOUNT_TEAM_SHARED uint32_t simple[kPairs * 256];
  for (uint32_t i = team.lane; i < kPairs * 256; i += team.size) simple[i] = 0;
  team.Sync();
  uint64_t high[kParts] = {};
  uint64_t low[kParts] = {};
  const auto compare = [&](Register x, Register y, uint32_t times) {
    CompareRegisters(
        x, y, shape.fidelity == Fidelity::kHistory,
        [&](HitKind kind, uint32_t rank) { team.Add(&evidence.hits[kind][rank], times); },
        [&](Part part, uint64_t weight) {
          high[part] += (weight >> 31) * times;
          low[part] += (weight & 0x7fffffff) * times;
        });
  };
  for (uint32_t i = team.lane; i < shape.bytes(); i += team.size) {
    const Register x = a.registers()[i];
    const Register y = b.registers()[i];
    if (x != 0 && y != 0 && x != y) {
      compare(x, y, 1);
    } else {
      team.Add(&simple[(y == 0 ? kEmptyB : x == 0 ? kEmptyA : kEqual) * 256 + (x | y)], 1U);
    }
  }
  team.Sync();
  for (uint32_t i = team.lane; i < kPairs * 256; i += team.size) {
    const auto value = static_cast<Register>(i % 256);
    if (simple[i] > 0)
      compare(i / 256 == kEmptyA ? 0 : value, i / 256 == kEmptyB ? 0 : value, simple[i]);
  }
  for (int part = 0; part < kParts; ++part) {
    team.Add(&evidence.missed_high[part], high[part]);
    team.Add(&evidence.missed_low[part], low[part]);
  }
  team.Sync();
  if (team.lane != 0) return;
  result.parts = EstimateParts(evidence, shape.precision, result.a, result.b, result.either);
}

}  // namespace

Estimate* CountKeys(Scratch& scratch, const Cell* cells, uint32_t count) {
  auto* estimates = scratch.Take<Estimate>(count);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    const Sketch& sketch = cells[i].sketch;
    if (sketch.dense()) return;
    estimates[i] = CountSparse(sketch.count, !sketch.imported());
  });
  const TeamSize size = count <= Device::BusyTeams() ? TeamSize::kLarge : TeamSize::kSmall;
  const auto is_dense = [=] HEADCOUNT_KERNEL(size_t i) { return cells[i].sketch.dense(); };
  scratch->ForEachTeamIf(count, size, is_dense, [=] HEADCOUNT_KERNEL(size_t i, Team team) {
    const Sketch sketch = cells[i].sketch;
    HEADCOUNT_TEAM_SHARED uint32_t histogram[256];
    for (uint32_t value = team.lane; value < 256; value += team.size) histogram[value] = 0;
    team.Sync();
    team.ForEachByte(sketch.registers(), sketch.bytes(),
                     [&](Register r) { team.Add(&histogram[r], 1U); });
    team.Sync();
    if (team.lane != 0) return;
    const Estimate estimate =
        EstimateRegisters(histogram, sketch.precision, sketch.fidelity == Fidelity::kHistory);
    // Ingested keys turned it dense, and cannot outnumber their events.
    estimates[i] = sketch.imported()
                       ? Clamp(estimate, 1, kMaxCount)
                       : Clamp(estimate, SparseLimit(sketch.precision) + 1, cells[i].totals.events);
  });
  return estimates;
}

const Comparison* Compare(Scratch& parent, const Cell* pairs, uint32_t count) {
  auto* results = parent.Take<Comparison>(count);
  Scratch scratch = parent.Nested();
  auto* ranges = scratch.Take<Range>(count);
  auto* offsets = scratch.Take<uint64_t>(count + 1);
  scratch->ForEach(count, [=] HEADCOUNT_KERNEL(size_t i) {
    ranges[i] = {static_cast<uint32_t>(2 * i), static_cast<uint32_t>(2 * i + 2)};
    const Sketch& a = pairs[2 * i].sketch;
    const Sketch& b = pairs[2 * i + 1].sketch;
    offsets[i] = NeedsRegisters(a, b) ? 2 * CommonShape(a, b).bytes() : 0;
  });
  const uint64_t bytes = scratch.Scan(offsets, count);
  LimitRound(scratch, bytes, count);
  char* room = scratch.Take<char>(bytes);
  const Estimate* sides = CountKeys(scratch, pairs, 2 * count);
  const Estimate* eithers =
      CountKeys(scratch, Unite(scratch, {pairs, {}, 2}, ranges, count), count);

  const TeamSize size = count <= Device::BusyTeams() ? TeamSize::kLarge : TeamSize::kSmall;
  scratch->ForEachTeam(count, size, [=] HEADCOUNT_KERNEL(size_t i, Team team) {
    const Sketch a = pairs[2 * i].sketch;
    const Sketch b = pairs[2 * i + 1].sketch;
    Comparison result{sides[2 * i], sides[2 * i + 1], eithers[i], {}};
    if (a.empty() || b.empty()) {
      result.parts = {{result.a, result.b, Exactly(0)}};
    } else if (NeedsRegisters(a, b)) {
      CompareDense(team, a, b, room + offsets[i], result);
    } else {
      CompareTokens(team, a, b, result);
    }
    if (team.lane == 0) results[i] = result;
  });
  return results;
}

}  // namespace headcount::HEADCOUNT_BACKEND
