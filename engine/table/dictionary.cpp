#include "engine/table/dictionary.h"

#include <algorithm>
#include <iterator>

#include "absl/hash/hash.h"

namespace headcount {
namespace {

constexpr size_t kMinBlockBytes = 256;
constexpr size_t kMaxBlockBytes = size_t{1} << 20;
// Per label, in the sorted order that queries keep.
constexpr size_t kSortedBytes = sizeof(std::string_view) + sizeof(uint32_t);

}  // namespace

Dictionary::Dictionary() : slots_(16), text_(1) {}

size_t Dictionary::SlotOf(std::string_view label) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = absl::HashOf(absl::string_view(label.data(), label.size())) & mask;
  while (slots_[slot] != 0 && text_[slots_[slot]] != label) slot = (slot + 1) & mask;
  return slot;
}

void Dictionary::Rehash(size_t slots) {
  slots_ = std::vector<uint32_t>(slots);
  for (uint32_t number = 1; number < text_.size(); ++number) slots_[SlotOf(text_[number])] = number;
}

std::optional<uint32_t> Dictionary::Find(std::string_view label) const {
  const uint32_t number = slots_[SlotOf(label)];
  if (number == 0 && !label.empty()) return std::nullopt;
  return number;
}

uint32_t Dictionary::Intern(std::string_view label) {
  if (label.empty()) return 0;
  const size_t slot = SlotOf(label);
  if (slots_[slot] != 0) return slots_[slot];

  if (blocks_.empty() || blocks_.back().size() + label.size() > blocks_.back().capacity()) {
    blocks_.emplace_back().reserve(
        std::max(label.size(), std::clamp(block_bytes_ / 4, kMinBlockBytes, kMaxBlockBytes)));
    block_bytes_ += blocks_.back().capacity();
  }
  std::string& block = blocks_.back().append(label);
  const auto number = static_cast<uint32_t>(text_.size());
  {
    const std::lock_guard lock(text_mutex_);
    if (text_.size() == text_.capacity()) text_.reserve(text_.size() + text_.size() / 4 + 16);
    text_.emplace_back(block.data() + block.size() - label.size(), label.size());
  }
  slots_[slot] = number;
  if (text_.size() > slots_.size() / 2) Rehash(slots_.size() * 2);
  return number;
}

void Dictionary::Truncate(size_t size) {
  const std::lock_guard lock(text_mutex_);
  // Freeing slots in the reverse order of filling them breaks no probe sequence.
  for (; text_.size() > size; text_.pop_back()) {
    slots_[SlotOf(text_.back())] = 0;
    blocks_.back().resize(blocks_.back().size() - text_.back().size());
    if (blocks_.back().empty()) {
      block_bytes_ -= blocks_.back().capacity();
      blocks_.pop_back();
    }
  }
  if (text_.capacity() > size + size / 4 + 16) text_.shrink_to_fit();
  size_t slots = slots_.size();
  while (slots > 16 && size <= slots / 4) slots /= 2;
  if (slots != slots_.size()) Rehash(slots);
}

size_t Dictionary::bytes() const {
  return block_bytes_ + slots_.size() * sizeof(uint32_t) +
         text_.capacity() * sizeof(std::string_view) + text_.size() * kSortedBytes;
}

// Sorts only the labels that are new since the last call, and slots them in among the others.
std::shared_ptr<const SortedLabels> Dictionary::Sorted(size_t size) {
  const std::lock_guard sorted_lock(sorted_mutex_);
  const SortedLabels& old = *sorted_;
  if (old.ranks.size() >= size) return sorted_;

  std::vector<std::pair<std::string_view, uint32_t>> added;
  {
    const std::lock_guard lock(text_mutex_);
    for (size_t number = old.ranks.size(); number < size; ++number) {
      added.emplace_back(text_[number], number);
    }
  }
  std::ranges::sort(added);

  auto next = std::make_shared<SortedLabels>();
  next->text.reserve(size);
  next->ranks.resize(size);
  std::vector<uint32_t> moved_to;
  moved_to.reserve(old.text.size());
  const auto copy_until = [&](size_t end) {
    while (moved_to.size() < end) {
      next->text.push_back(old.text[moved_to.size()]);
      moved_to.push_back(next->text.size() - 1);
    }
  };
  for (const auto& [label, number] : added) {
    copy_until(std::ranges::lower_bound(old.text, label) - old.text.begin());
    next->ranks[number] = next->text.size();
    next->text.push_back(label);
  }
  copy_until(old.text.size());
  for (size_t number = 0; number < old.ranks.size(); ++number) {
    next->ranks[number] = moved_to[old.ranks[number]];
  }
  sorted_ = std::move(next);
  return sorted_;
}

SharedOrder Interleave(std::span<const std::shared_ptr<const SortedLabels>> inputs) {
  SharedOrder order;
  if (std::ranges::count(inputs, inputs.front()) == std::ssize(inputs)) {
    order.text = {inputs.front(), &inputs.front()->text};
    order.ranks.assign(inputs.size(), {inputs.front(), &inputs.front()->ranks});
    return order;
  }
  std::vector<std::string_view> all;
  for (const auto& input : inputs) {
    std::vector<std::string_view> merged;
    std::ranges::set_union(all, input->text, std::back_inserter(merged));
    all = std::move(merged);
  }
  for (const auto& input : inputs) {
    std::vector<uint32_t> moved_to;
    uint32_t rank = 0;
    for (const std::string_view label : input->text) {
      while (all[rank] != label) ++rank;
      moved_to.push_back(rank);
    }
    auto ranks = std::make_shared<std::vector<uint32_t>>(input->ranks);
    for (uint32_t& entry : *ranks) entry = moved_to[entry];
    order.ranks.push_back(std::move(ranks));
  }
  order.text = std::make_shared<std::vector<std::string_view>>(std::move(all));
  return order;
}

}  // namespace headcount
