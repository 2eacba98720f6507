#include "server/cluster/upload.h"

#include "common/id.h"
#include "common/status.h"
#include "engine/bytes.h"

namespace headcount::server {
namespace {

constexpr size_t kLeastOwnBytes = size_t{4} << 20;
// With one more segment, it still goes in a single request.
constexpr size_t kSharedFileBytes = size_t{6} << 20;
constexpr size_t kMostEnding = 8;

}  // namespace

absl::Status Upload::Write(Output& output) {
  if (output.writer == nullptr) {
    HEADCOUNT_TRY(register_(output.file->number));
    HEADCOUNT_ASSIGN(output.writer, files_.store().Create(output.file->name()));
    ++files_.usage().puts;
  }
  HEADCOUNT_TRY(output.writer->Append(output.bytes));
  output.file->size += output.bytes.size();
  files_.usage().bytes_written += output.bytes.size();
  return absl::OkStatus();
}

void Upload::End(Output& output) {
  AwaitAllBut(kMostEnding - 1);
  ending_.push_back(files_.Start([writer = std::move(output.writer)] { return writer->Finish(); }));
  output = {};
}

void Upload::AwaitAllBut(size_t count) {
  for (; ending_.size() > count; ending_.pop_front()) problem_.Update(ending_.front().get());
}

absl::Status Upload::Append(std::span<const char> bytes) {
  HEADCOUNT_TRY(problem_);
  Put(own_.bytes, bytes.data(), bytes.size());
  if (own_.file == nullptr && own_.bytes.size() < kLeastOwnBytes) return absl::OkStatus();
  if (own_.file == nullptr) own_.file = files_.Find(NewId(), 0);
  HEADCOUNT_TRY(Write(own_));
  own_.bytes.clear();
  return absl::OkStatus();
}

absl::StatusOr<SegmentPlace> Upload::Cut() {
  if (own_.file != nullptr) {
    SegmentPlace place{own_.file};
    End(own_);
    return place;
  }
  if (shared_.file == nullptr) shared_.file = files_.Find(NewId(), 0);
  SegmentPlace place{shared_.file, shared_.bytes.size()};
  Put(shared_.bytes, own_.bytes.data(), own_.bytes.size());
  own_.bytes.clear();
  if (shared_.bytes.size() < kSharedFileBytes) return place;
  problem_.Update(Write(shared_));
  HEADCOUNT_TRY(problem_);
  End(shared_);
  return place;
}

void Upload::Abandon() { own_ = {}; }

absl::Status Upload::Finish() {
  if (shared_.file != nullptr && shared_.bytes.size() <= most_inline_bytes_) {
    shared_.file->MakeInline(0, std::move(shared_.bytes));
  } else if (shared_.file != nullptr && problem_.ok()) {
    problem_ = Write(shared_);
    if (problem_.ok()) problem_ = shared_.writer->Finish();
    lent_ = shared_.file->Lend(0, std::move(shared_.bytes));
  }
  shared_ = {};
  AwaitAllBut(0);
  return files_.Noted(problem_);
}

}  // namespace headcount::server
