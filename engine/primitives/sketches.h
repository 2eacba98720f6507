// Reading and writing sketches. `access` is Everyone or a Team, by who else may be writing.
#pragma once

#include "engine/primitives/scratch.h"

namespace headcount::HEADCOUNT_BACKEND {

// What a sketch of this fidelity keeps of a token.
HEADCOUNT_DEVICE Token TokenMask(Fidelity fidelity) {
  return fidelity == Fidelity::kCoupons ? TokenOf(~0U) : ~Token{0};
}

// The slot depends only on the coupon, so a table of tokens can be searched for a coupon. It comes
// from the top bits, so a table that doubles keeps its order and is rewritten in one sweep.
HEADCOUNT_DEVICE uint32_t HomeSlot(const Sketch& sketch, Token token) {
  return (CouponOf(token) * 0x9e3779b1U) >> (35 - sketch.log_bytes);
}

// Where a token's first probe, or its register, lies.
HEADCOUNT_DEVICE const void* PlaceOf(const Sketch& sketch, Token token) {
  if (sketch.dense()) return sketch.registers() + RegisterOf(token, sketch.precision);
  return sketch.log_bytes == 0 ? nullptr : sketch.tokens() + HomeSlot(sketch, token);
}

// Sizes a table for up to so many tokens. One more than the sparse limit fits, for an overflow to
// show.
HEADCOUNT_DEVICE void MakeRoomForUnion(Sketch& sketch, uint64_t tokens) {
  sketch.MakeRoom(std::min<uint64_t>(tokens, SparseLimit(sketch.precision) + 1));
}

// Whether the sketch of so many cells is worth a team of its own.
HEADCOUNT_DEVICE bool IsLarge(const Sketch& sketch, uint32_t cells = 1) {
  return sketch.dense() || sketch.slots() > Device::kLoneTokens * cells;
}

// Up to four registers in each word.
HEADCOUNT_DEVICE uint32_t MergeAs(Fidelity fidelity, uint32_t a, uint32_t b) {
  return MergeFour(a, b) & (fidelity == Fidelity::kPlain ? 0xfcfcfcfc : ~0U);
}

// Whether adding the token would change nothing. Only the bits of `mask` are compared.
HEADCOUNT_DEVICE bool Holds(const Sketch& sketch, Token token, Token mask) {
  if (sketch.dense()) {
    const Register r = sketch.registers()[RegisterOf(token, sketch.precision)];
    return RankOf(token) + 2 < TopRank(r) ||
           MergeAs(sketch.fidelity, r, RegisterFor(RankOf(token))) == r;
  }
  if (sketch.count == 0) return false;
  if ((sketch.flags & Sketch::kList) != 0) {
    const Token* list = sketch.tokens();
    const uint32_t at =
        Bisect(0, sketch.count, [&](uint32_t i) { return list[i] < (token & mask); });
    return at < sketch.count && ((list[at] ^ token) & mask) == 0;
  }
  const uint32_t slots = sketch.bytes() / 8;
  for (uint32_t left = slots, slot = HomeSlot(sketch, token); left > 0; --left) {
    const Token found = sketch.tokens()[slot];
    if (((found ^ token) & mask) == 0) return true;
    if (found == 0) break;
    slot = (slot + 1) & (slots - 1);
  }
  return false;
}

// True if the token is new. A full table drops it, as does a long search once `is_futile` says so.
template <typename Access, typename IsFutile>
HEADCOUNT_DEVICE bool InsertToken(Access access, Token* table, uint32_t slots, uint32_t slot,
                                  Token token, IsFutile is_futile) {
  for (uint32_t probes = 1; probes <= slots; ++probes) {
    Token found = access.Load(table + slot);
    if (found == 0) found = access.CompareSwap(table + slot, Token{0}, token);
    if (found == 0 || found == token) return found == 0;
    if (probes % 8 == 0 && is_futile()) break;
    slot = slot + 1 == slots ? 0 : slot + 1;
  }
  return false;
}
template <typename Access>
HEADCOUNT_DEVICE bool InsertToken(Access access, Token* table, uint32_t slots, uint32_t slot,
                                  Token token) {
  return InsertToken(access, table, slots, slot, token, [] { return false; });
}

template <typename Access>
HEADCOUNT_DEVICE void RaiseRegister(Access access, const Sketch& sketch, uint32_t index,
                                    Register incoming) {
  uint32_t* word = static_cast<uint32_t*>(sketch.data) + index / 4;
  const uint32_t shift = index % 4 * 8;
  uint32_t seen = access.Load(word);
  if (TopRank(incoming) + 2 < TopRank(seen >> shift)) return;
  while (true) {
    const uint32_t merged = MergeAs(sketch.fidelity, seen, uint32_t{incoming} << shift);
    if (merged == seen) return;
    const uint32_t found = access.CompareSwap(word, seen, merged);
    if (found == seen) return;
    seen = found;
  }
}

// True if a sparse sketch gained a token. Its count is the caller's to keep.
template <typename Access>
HEADCOUNT_DEVICE bool Insert(Access access, const Sketch& sketch, Token token) {
  if (sketch.dense()) {
    RaiseRegister(access, sketch, RegisterOf(token, sketch.precision), RegisterFor(RankOf(token)));
    return false;
  }
  return InsertToken(access, sketch.tokens(), sketch.bytes() / 8, HomeSlot(sketch, token),
                     token & TokenMask(sketch.fidelity));
}

// Merges a dense sketch into one of no higher precision. A register's rank does not depend on the
// precision, so folding is merging the slices.
HEADCOUNT_DEVICE void MergeRegisters(Team team, const Sketch& out, const Sketch& sketch) {
  const uint32_t m = out.bytes();
  for (uint32_t slice = 0; slice < 1U << sketch.precision; slice += m) {
    team.Zip(out.registers(), sketch.registers() + slice, m,
             [fidelity = out.fidelity](uint32_t a, uint32_t b) { return MergeAs(fidelity, a, b); });
  }
}

// Calls visit(token) for the tokens of the sparse members, until it returns false. A small member
// is one thread's, and a large one is shared.
template <typename Member, typename Visit>
HEADCOUNT_DEVICE void ForEachToken(Team team, uint32_t members, Member member, Visit visit) {
  constexpr uint32_t kSmall = 8;
  const auto sweep = [&](const Sketch& sketch, uint32_t first, uint32_t stride) {
    for (uint32_t slot = first; slot < sketch.slots(); slot += stride) {
      const Token token = sketch.tokens()[slot];
      if (token != 0 && !visit(token)) return false;
    }
    return true;
  };
  for (uint32_t i = team.lane; i < members; i += team.size) {
    const Sketch sketch = member(i);
    if (!sketch.dense() && sketch.slots() <= kSmall && !sweep(sketch, 0, 1)) return;
  }
  for (uint32_t i = 0; i < members; ++i) {
    const Sketch sketch = member(i);
    if (!sketch.dense() && sketch.slots() > kSmall && !sweep(sketch, team.lane, team.size)) return;
  }
}

// Writes the union of member(0) to member(members - 1) into `out`, whose shape has admitted them
// all. If `out` is a table and the tokens pass the sparse limit it turns dense in the same room, so
// a table that might overflow must be sized for that limit. Gives the finished view.
template <typename Member>
HEADCOUNT_DEVICE Sketch Build(Team team, Sketch out, uint32_t members, Member member) {
  if (!out.dense()) {
    HEADCOUNT_TEAM_SHARED uint32_t count;
    if (team.lane == 0) count = 0;
    team.Zero(out.data, out.bytes());
    team.Sync();
    const uint32_t limit = SparseLimit(out.precision);
    // A thread learns of the overflow from its next new token, or else from a full table.
    uint32_t seen = 0;
    uint32_t since_new = 0;
    ForEachToken(team, members, member, [&](Token token) {
      const bool is_new = Insert(team, out, token);
      if (is_new || ++since_new % 16 == 0) seen = team.Add(&count, is_new ? 1U : 0U);
      return seen <= limit;
    });
    team.Sync();
    out.count = count;
    team.Sync();
    if (out.count <= limit) return out;
    out.MakeDense();
  }

  team.Zero(out.data, out.bytes());
  for (uint32_t i = 0; i < members; ++i) {
    const Sketch sketch = member(i);
    if (sketch.dense()) MergeRegisters(team, out, sketch);
  }
  team.Sync();
  ForEachToken(team, members, member, [&](Token token) {
    Insert(team, out, token);
    return true;
  });
  team.Sync();
  return out;
}

}  // namespace headcount::HEADCOUNT_BACKEND
