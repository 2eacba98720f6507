#include "engine/table/arena.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

constexpr size_t kLeastChunkBytes = 4096;

uint64_t* SizesWithin(Scratch& scratch, CellsView view, const Buffer& chunk) {
  const auto begin = reinterpret_cast<uintptr_t>(chunk.as<char>());
  const size_t length = chunk.bytes();
  auto* sizes = scratch.Take<uint64_t>(view.count + 1);
  scratch->ForEach(view.count, [=] HEADCOUNT_KERNEL(size_t i) {
    const Sketch& sketch = view.cells[i].sketch;
    sizes[i] = reinterpret_cast<uintptr_t>(sketch.data) - begin < length ? sketch.bytes() : 0;
  });
  return sizes;
}

void MoveSketches(Scratch& scratch, CellsView view, const uint64_t* offsets, char* to) {
  const auto moves = [=] HEADCOUNT_KERNEL(size_t i) { return offsets[i] != offsets[i + 1]; };
  scratch->ForEachTeamIf(
      view.count, TeamSize::kSmall, moves, [=] HEADCOUNT_KERNEL(size_t i, Team team) {
        Sketch& sketch = view.cells[i].sketch;
        auto* moved = reinterpret_cast<Token*>(to + offsets[i]);
        const Token* old = sketch.tokens();
        team.ForEach(sketch.bytes() / 8, [=](size_t word) { moved[word] = old[word]; });
        team.Sync();
        if (team.lane == 0) sketch.data = moved;
      });
}

}  // namespace

size_t Arena::UsualChunkBytes() const {
  return std::clamp(live_ / 8, kLeastChunkBytes, Device::kChunkBytes) / 16 * 16;
}

char* Arena::Take(size_t bytes, size_t spare_bytes) {
  if (bytes == 0) return nullptr;
  if (bytes > free_) {
    const size_t size = std::clamp(UsualChunkBytes(), bytes, bytes + spare_bytes / 16 * 16);
    chunks_.push_back(std::make_shared<Buffer>(device_, budget_, size));
    bytes_ += size;
    free_ = size;
  }
  live_ += bytes;
  free_ -= bytes;
  return chunks_.back()->as<char>() + chunks_.back()->bytes() - free_ - bytes;
}

void Arena::Tidy(Scratch& scratch, CellsView cells) {
  // Tables that double leave as much garbage as they hold, so growth alone needs no compaction.
  const bool is_roomy = budget_.state() < budget_.state_limit() / 4;
  for (int round = 0; round < 2 && chunks_.size() > 1; ++round) {
    if (bytes_ - free_ - live_ <= live_ / 2 * (is_roomy ? 3 : 1) + 16 * kLeastChunkBytes) return;
    EmptyOldestChunk(scratch, cells, false);
  }
}

bool Arena::Shrink(Scratch& scratch, CellsView cells) {
  if (bytes_ - live_ <= live_ / 7) return false;
  const size_t before = bytes_;
  free_ = 0;
  for (size_t left = chunks_.size(); left > 0; --left) EmptyOldestChunk(scratch, cells, true);
  return bytes_ < before;
}

// A chunk that is nearly all in use only goes to the back of the line.
void Arena::EmptyOldestChunk(Scratch& parent, CellsView cells, bool tight) {
  Scratch scratch = parent.Nested();
  const std::shared_ptr<Buffer> chunk = chunks_.front();
  uint64_t* offsets = SizesWithin(scratch, cells, *chunk);
  const size_t live = scratch.Scan(offsets, cells.count);
  if (live > chunk->bytes() / 8 * 7 && (tight || live >= UsualChunkBytes() / 4)) {
    chunks_.insert(chunks_.end() - (free_ > 0 ? 1 : 0), chunk);
  } else {
    // Spare room comes only out of the garbage that this frees, so the arena never grows here.
    char* to = Take(live, tight ? 0 : chunk->bytes() - live);
    if (live > 0) MoveSketches(scratch, cells, offsets, to);
    live_ -= live;
    bytes_ -= chunk->bytes();
  }
  chunks_.pop_front();
}

}  // namespace headcount::HEADCOUNT_BACKEND
