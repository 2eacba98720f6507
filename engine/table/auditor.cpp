#include "engine/table/auditor.h"

#include "engine/query/unions.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr uint32_t kTokensPerMember = 1U << 18;
constexpr std::chrono::minutes kTerm(10);
// Each member costs a few sorts, so this bounds the audit's share of the time.
constexpr double kJoinsPerSecond = 1;
constexpr size_t kMaxFindings = 1024;

struct Sighting {
  uint32_t cell;
  uint32_t begin;
  uint32_t end;
  Sketch old;
};

// `sightings` names the members' cells and then has `vacancies` blanks. Fills in the rows of those
// that arrive, and the blanks with cells that turn dense.
void Sight(Scratch& parent, const Updates& updates, const Plan* plans,
           std::vector<Sighting>& sightings, uint32_t vacancies) {
  Scratch scratch = parent.Nested();
  const uint32_t members = sightings.size() - vacancies;
  Sighting* found = scratch.Copy(sightings);
  auto* joined = scratch.Filled<uint32_t>(1, 0);
  scratch->ForEach(updates.count, [=] HEADCOUNT_KERNEL(size_t i) {
    if (!plans[i].next.dense()) return;
    const Sighting sighting{updates.cells[i], updates.offsets[i], updates.offsets[i + 1],
                            plans[i].old};
    if (sighting.old.dense()) {
      for (uint32_t k = 0; k < members; ++k) {
        if (found[k].cell != sighting.cell) continue;
        found[k].begin = sighting.begin;
        found[k].end = sighting.end;
      }
    } else if (!sighting.old.imported() && Everyone::Load(joined) < vacancies &&
               sighting.old.slots() + (sighting.end - sighting.begin) <= kTokensPerMember) {
      const uint32_t place = Everyone::Add(joined, 1U);
      if (place < vacancies) found[members + place] = sighting;
    }
  });
  scratch->Download(sightings.data(), found, sightings.size() * sizeof(Sighting));
}

void KeepOnePerRun(Scratch& scratch, SortedKeys sorted, Token* tokens) {
  scratch->ForEach(sorted.runs.count, [=] HEADCOUNT_KERNEL(size_t run) {
    tokens[run] = sorted.keys[sorted.runs.offsets[run]];
  });
}

}  // namespace

uint32_t Auditor::Vacancies() {
  const auto now = clock_.Monotonic();
  const std::chrono::duration<double> elapsed = now - std::exchange(credited_, now);
  credit_ = std::min(credit_ + elapsed.count() * kJoinsPerSecond, static_cast<double>(most_));
  return std::min(most_ - members_.size(), static_cast<size_t>(credit_));
}

bool Auditor::Wants(const HotTable& hot, uint64_t rows, bool is_dense) {
  if (!is_dense && rows <= kTokensPerMember / 2 && Vacancies() > 0) return true;
  for (Member& member : members_) {
    if (member.hot != &hot) continue;
    if (member.size + rows <= kTokensPerMember) return true;
    Count(member);
  }
  Forget(hot);
  return false;
}

void Auditor::Observe(Scratch& scratch, const HotTable& hot, const Updates& updates,
                      const Plan* plans, bool some_turn_dense) {
  std::vector<Sighting> sightings;
  for (const Member& member : members_) {
    if (member.hot == &hot) sightings.push_back({member.cell, 0, 0, {}});
  }
  const uint32_t vacancies = some_turn_dense ? Vacancies() : 0;
  sightings.resize(sightings.size() + vacancies, {kNoCell, 0, 0, {}});
  if (sightings.empty()) return;
  Sight(scratch, updates, plans, sightings, vacancies);

  auto sighting = sightings.begin();
  members_.remove_if([&](Member& member) {
    if (member.hot != &hot) return false;
    const Sighting& rows = *sighting++;
    if (member.size + (rows.end - rows.begin) > kTokensPerMember) {
      Count(member);
      return true;
    }
    Append(member, updates.tokens + rows.begin, rows.end - rows.begin);
    return false;
  });
  for (; sighting != sightings.end() && sighting->cell != kNoCell; ++sighting) {
    members_.push_back({&hot, sighting->cell,
                        Buffer(device_, budget_, kTokensPerMember * sizeof(Token)),
                        clock_.Monotonic()});
    Append(members_.back(), sighting->old.tokens(), sighting->old.slots());
    Append(members_.back(), updates.tokens + sighting->begin, sighting->end - sighting->begin);
    credit_ -= 1;
  }
}

void Auditor::Append(Member& member, const Token* tokens, uint32_t count) {
  device_.Copy(member.tokens.as<Token>() + member.size, tokens, count * sizeof(Token));
  member.size += count;
  member.changed |= count > 0;
}

void Auditor::Count(Member& member) {
  if (!std::exchange(member.changed, false) || findings_.size() >= kMaxFindings) return;
  Scratch scratch(device_, budget_);
  auto* tokens = member.tokens.as<Token>();
  const SortedKeys sorted = SortAndEncode(scratch, tokens, member.size);
  KeepOnePerRun(scratch, sorted, tokens);
  member.size = sorted.runs.count;
  const uint64_t exact = member.size - (scratch.Read(sorted.keys) == 0 ? 1 : 0);
  const Cell* cell = member.hot->index.view().cells + member.cell;
  findings_.push_back({exact, scratch.Read(CountKeys(scratch, cell, 1))});
}

void Auditor::Forget(const HotTable& hot) {
  members_.remove_if([&](const Member& member) { return member.hot == &hot; });
}

AuditReport Auditor::Report() {
  members_.remove_if([&](Member& member) {
    return !Catching([&] { Count(member); }).ok() || clock_.Monotonic() - member.joined > kTerm;
  });
  return {members_.size(), std::exchange(findings_, {})};
}

}  // namespace headcount::HEADCOUNT_BACKEND
