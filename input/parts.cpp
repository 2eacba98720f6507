#include "input/parts.h"

#include "common/status.h"

namespace headcount::input {
namespace {

// For each thread: about a usual row group, of a million rows.
constexpr size_t kAheadPieces = 24;

}  // namespace

Parts::Parts(std::span<Input> inputs, const PieceBuilder& empty, const Options& options)
    : empty_(empty), options_(options) {
  for (Input& input : inputs) {
    for (size_t number = 0; number < input.parts(); ++number) parts_.emplace_back(&input, number);
  }
  while (threads_.size() < std::min(options.Threads(), parts_.size())) {
    threads_.emplace_back([this] { Work(); });
  }
}

Parts::~Parts() {
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  taken_.notify_all();
}

void Parts::Work() {
  PieceBuilder piece = empty_;
  for (size_t next = begun_++; next < parts_.size() && !is_ending_; next = begun_++) {
    Part& part = parts_[next];
    Result last{.input = part.input, .is_last = true};
    last.status = Read(part, piece, last);
    last.piece = piece.Take();
    std::ignore = Hand(part, std::move(last));
  }
}

absl::Status Parts::Read(Part& part, PieceBuilder& piece, Result& last) {
  const Input& input = *part.input;
  if (input.columnar != nullptr) last.stored_bytes = input.file.size / input.parts();
  const auto heartbeat = [&](uint64_t new_bytes) {
    last.stored_bytes += new_bytes;
    return is_ending_ ? absl::CancelledError() : options_.CheckStop();
  };
  HEADCOUNT_ASSIGN(const auto source, input.Open(part.number, part.number + 1, heartbeat));
  while (source->Next()) {
    if (!piece.Add(*source, input.file)) return piece.obstacle();
    if (!piece.full()) continue;
    HEADCOUNT_TRY(Hand(part, {piece.Take(), part.input, std::exchange(last.stored_bytes, 0)}));
  }
  last.seen = source->Seen();
  return source->status();
}

absl::Status Parts::Hand(Part& part, Result result) {
  std::unique_lock lock(mutex_);
  taken_.wait(lock, [&] {
    return is_ending_ || held_ < kAheadPieces * options_.Threads() ||
           (&part == &parts_[head_] && part.results.empty());
  });
  if (is_ending_) return absl::CancelledError();
  ++held_;
  part.results.push_back(std::move(result));
  if (&part == &parts_[head_]) handed_.notify_one();
  return absl::OkStatus();
}

std::optional<Parts::Result> Parts::Next() {
  std::unique_lock lock(mutex_);
  if (head_ == parts_.size()) return std::nullopt;
  std::list<Result>& results = parts_[head_].results;
  handed_.wait(lock, [&] { return !results.empty(); });
  Result result = std::move(results.front());
  results.pop_front();
  --held_;
  if (result.is_last) ++head_;
  taken_.notify_all();
  return result;
}

}  // namespace headcount::input
