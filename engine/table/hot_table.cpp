#include "engine/table/hot_table.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr std::chrono::milliseconds kPatience(15);
// Every table waits meanwhile, and a reader may itself be waiting on a client or on the mutex.
constexpr std::chrono::milliseconds kPatienceAtLimit(250);
// Kept free for each cell, so that a query over all of them finds room for its copy.
constexpr size_t kQueryBytesPerCell = 96;

void MarkShared(Scratch& scratch, CellsView view) {
  scratch->ForEach(view.count, [=] HEADCOUNT_KERNEL(size_t i) {
    view.cells[i].sketch.flags |= Sketch::kShared;
  });
}

}  // namespace

HotTable::HotTable(Schema schema, Device& device, Resources& resources,
                   std::shared_ptr<Account> account)
    : schema(std::move(schema)),
      index(device, resources.budget, this->schema.key_words()),
      arena(device, resources.budget),
      device_(device),
      resources_(resources),
      account_(std::move(account)) {}

HotTable::~HotTable() { Retire(); }

void HotTable::Retire() const {
  resources_.budget.ChargeState(-std::exchange(charged_state_, 0));
  account_->tables -= std::exchange(charged_bytes_, 0);
}

Lease HotTable::Lend() {
  readers_->Change(1);
  return {nullptr, [readers = readers_, chunks = arena.chunks(),
                    labels = dictionary](void* /*nothing*/) { readers->Change(-1); }};
}

bool HotTable::AwaitReaders(Scratch& scratch) {
  std::erase_if(slow_readers_, [](const auto& readers) { return readers->GoneWithin({}); });
  if (!readers_->GoneWithin(kPatience)) {
    MarkShared(scratch, index.view());
    slow_readers_.push_back(std::exchange(readers_, std::make_shared<Readers>()));
  }
  return !slow_readers_.empty();
}

bool HotTable::Reclaim(Scratch& scratch) {
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtLimit;
  const size_t gone = std::erase_if(slow_readers_, [&](const auto& readers) {
    return readers->GoneWithin(deadline - std::chrono::steady_clock::now());
  });
  const bool shrank = arena.Shrink(scratch, index.view());
  Charge();
  return gone > 0 || shrank;
}

size_t HotTable::Admit(size_t bytes, uint64_t fresh) const {
  if (bytes == 0 && fresh == 0) return 0;
  const Budget& budget = resources_.budget;
  const uint64_t held = budget.state() + bytes + fresh * kQueryBytesPerCell;
  if (held > budget.state_limit()) throw Refusal{MemoryIsFull("the server's", budget.limit())};
  uint64_t spare = budget.state_limit() - held;
  if (const uint64_t limit = account_->limit; limit > 0) {
    const uint64_t own = account_->state() + bytes;
    if (own > limit) throw Refusal{MemoryIsFull("the counter's", limit)};
    spare = std::min(spare, limit - own);
  }
  resources_.cache.MakeRoom(*account_, bytes);
  return spare;
}

void HotTable::Charge() {
  const auto own = static_cast<int64_t>(bytes());
  const auto state =
      own + static_cast<int64_t>(is_frozen_ ? 0 : index.count() * kQueryBytesPerCell);
  resources_.budget.ChargeState(state - std::exchange(charged_state_, state));
  account_->tables += own - std::exchange(charged_bytes_, own);
  resources_.cache.MakeRoom(*account_, 0);
}

void HotTable::Freeze() {
  is_frozen_ = true;
  Charge();
}

}  // namespace headcount::HEADCOUNT_BACKEND
