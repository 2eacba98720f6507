// Measures the real error of a rotating sample of cells.
//
// A cell joins the sample at the moment it turns dense, when all its tokens are still known, and
// from then on every token that arrives for it is kept. It leaves when they no longer fit, when it
// has been in for a while, or when it changes in any other way. Every call needs the mutex.
#pragma once

#include <chrono>
#include <list>

#include "engine/table/updates.h"

namespace headcount::HEADCOUNT_BACKEND {

class Auditor {
 public:
  Auditor(Device& device, Budget& budget, const Clock& clock, size_t cells)
      : device_(device),
        budget_(budget),
        clock_(clock),
        most_(cells),
        credit_(static_cast<double>(cells)) {}

  // Whether to see every one of so many tokens for a table's only arriving cell.
  bool Wants(const HotTable& hot, uint64_t rows, bool is_dense);
  // Call just before whole tokens are applied.
  void Observe(Scratch& scratch, const HotTable& hot, const Updates& updates, const Plan* plans,
               bool some_turn_dense);
  void Forget(const HotTable& hot);
  AuditReport Report();

 private:
  struct Member {
    const HotTable* hot;
    uint32_t cell;
    Buffer tokens;
    Clock::Duration joined;
    uint32_t size = 0;
    bool changed = true;
  };

  // How many cells may join now.
  uint32_t Vacancies();
  void Append(Member& member, const Token* tokens, uint32_t count);
  // Records a finding, and leaves each token once.
  void Count(Member& member);

  Device& device_;
  Budget& budget_;
  const Clock& clock_;
  const size_t most_;
  std::list<Member> members_;
  std::vector<AuditFinding> findings_;
  double credit_;
  Clock::Duration credited_ = clock_.Monotonic();
};

}  // namespace headcount::HEADCOUNT_BACKEND
