// The string labels of one dimension, numbered as they arrive. The numbers never leave the process.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headcount {

// Labels in byte order. The text belongs to dictionaries, which must outlive this.
struct SortedLabels {
  std::vector<std::string_view> text;  // By rank.
  std::vector<uint32_t> ranks;         // By number.
};

// Sorted() may be called at any time; the owner keeps all other calls apart.
class Dictionary {
 public:
  // Number 0 is the empty string, which is the null label.
  Dictionary();

  uint32_t Intern(std::string_view label);
  std::optional<uint32_t> Find(std::string_view label) const;
  std::string_view Text(uint32_t number) const { return text_[number]; }
  size_t size() const { return text_.size(); }
  size_t bytes() const;

  // Takes back the labels interned since the dictionary had this size.
  void Truncate(size_t size);

  // Covers at least the first `size` labels, none of which may be taken back.
  std::shared_ptr<const SortedLabels> Sorted(size_t size);

 private:
  // The slot of `slots_` that holds the label's number, or else the free one where it belongs.
  size_t SlotOf(std::string_view label) const;
  void Rehash(size_t slots);

  std::vector<std::string> blocks_;  // Each is filled up to its capacity and never moves its bytes.
  size_t block_bytes_ = 0;
  std::vector<uint32_t> slots_;  // Open addressing; 0 is free.

  std::mutex text_mutex_;  // Keeps Sorted() from reading text_ while it is being changed.
  std::vector<std::string_view> text_;

  std::mutex sorted_mutex_;
  std::shared_ptr<const SortedLabels> sorted_ = std::make_shared<SortedLabels>();
};

// One order over the labels of several dictionaries.
struct SharedOrder {
  std::shared_ptr<const std::vector<std::string_view>> text;
  std::vector<std::shared_ptr<const std::vector<uint32_t>>> ranks;  // For each input.
};
SharedOrder Interleave(std::span<const std::shared_ptr<const SortedLabels>> inputs);

}  // namespace headcount
