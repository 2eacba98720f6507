#include "engine/table/state.h"

#include "absl/strings/str_cat.h"
#include "common/host.h"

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

Refusal Full(const char* whose, uint64_t limit, const char* remedy) {
  return {absl::ResourceExhaustedError(
      absl::StrCat(whose, " memory limit of ", FormatBytes(limit), " is reached; ", remedy))};
}

}  // namespace

TableState::TableState(Schema schema, Device& device, Budget& budget, FairMutex& mutex)
    : schema(std::move(schema)),
      mutex(mutex),
      index(device, budget, this->schema.key_words()),
      arena(device, budget),
      device_(device),
      budget_(budget) {
  for (size_t d = 0; d < this->schema.dimensions.size(); ++d) {
    dictionaries.push_back(std::make_shared<Dictionary>());
  }
  Account();
}

TableState::~TableState() {
  budget_.ChargeState(-charged_state_);
  budget_.ChargeHost(-charged_labels_);
}

std::vector<size_t> TableState::LabelCounts() const {
  std::vector<size_t> counts;
  counts.reserve(dictionaries.size());
  for (const auto& dictionary : dictionaries) counts.push_back(dictionary->size());
  return counts;
}

void TableState::TakeBackLabels(std::span<const size_t> counts) {
  for (size_t d = 0; d < counts.size(); ++d) dictionaries[d]->Truncate(counts[d]);
}

Lease TableState::Lend() {
  readers_->Change(1);
  return {nullptr, [readers = readers_, chunks = arena.chunks()](void* /*nothing*/) {
            readers->Change(-1);
          }};
}

bool TableState::AwaitReaders(Scratch& scratch) {
  std::erase_if(slow_readers_, [](const auto& readers) { return readers->GoneWithin({}); });
  if (!readers_->GoneWithin(kPatience)) {
    MarkShared(scratch, index.view());
    slow_readers_.push_back(std::exchange(readers_, std::make_shared<Readers>()));
  }
  return !slow_readers_.empty();
}

bool TableState::Reclaim(Scratch& scratch) {
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtLimit;
  const size_t gone = std::erase_if(slow_readers_, [&](const auto& readers) {
    return readers->GoneWithin(deadline - std::chrono::steady_clock::now());
  });
  const bool shrank = arena.Shrink(scratch, index.view());
  Account();
  return gone > 0 || shrank;
}

size_t TableState::LabelBytes() const {
  size_t bytes = 0;
  for (const auto& dictionary : dictionaries) bytes += dictionary->bytes();
  return bytes;
}

size_t TableState::Admit(size_t bytes, uint64_t fresh) const {
  const size_t labels = LabelBytes() - std::min<size_t>(LabelBytes(), charged_labels_);
  const size_t own = bytes + labels;
  if (own == 0 && fresh == 0) return 0;
  const char* remedy = "delete cells, shorten retention or raise the limit";
  // Labels stay on the host, which may have less memory than its GPU.
  static const uint64_t host_limit = HostMemoryBytes() / 2;
  if (labels > 0 && budget_.host() + labels > host_limit)
    throw Full("the host's", host_limit, remedy);
  const uint64_t held = budget_.state() + own + fresh * kQueryBytesPerCell;
  if (held > budget_.state_limit()) throw Full("the server's", budget_.limit(), remedy);
  const uint64_t spare = budget_.state_limit() - held;
  if (memory_limit == 0) return spare;
  if (usage().bytes + own > memory_limit) throw Full("the counter's", memory_limit, remedy);
  return std::min(spare, memory_limit - usage().bytes - own);
}

void TableState::Account() {
  const auto labels = static_cast<int64_t>(LabelBytes());
  const uint64_t bytes = index.bytes() + arena.bytes() + labels;
  const auto state = static_cast<int64_t>(bytes + index.count() * kQueryBytesPerCell);
  budget_.ChargeState(state - std::exchange(charged_state_, state));
  budget_.ChargeHost(labels - std::exchange(charged_labels_, labels));
  const std::lock_guard lock(usage_mutex_);
  usage_ = {index.count(), dense_cells, bytes};
}

TableUsage TableState::usage() const {
  const std::lock_guard lock(usage_mutex_);
  return usage_;
}

}  // namespace headcount::HEADCOUNT_BACKEND
