// Labels, as callers give them and as kernels hold them.
//
// In a kernel a label is one word. An int is itself. A string is | length (16) | address (48) |,
// wherever its bytes happen to lie: in a batch, a hot table's dictionary, a block or a filter.
#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "engine/memory.h"
#include "engine/schema.h"
#include "engine/sketch/portable.h"

namespace headcount {

// Null, an int or a string. For an int dimension, a string is read as a number. The labels of one
// dimension compare as results are ordered.
using Label = std::variant<std::monostate, int64_t, std::string>;
using LabelView = std::variant<std::monostate, int64_t, std::string_view>;

// Strings side by side.
struct TextList {
  Array<uint64_t> ends;
  Array<char> bytes;

  size_t size() const { return ends.size(); }
  size_t StartOf(size_t i) const { return i == 0 ? 0 : ends[i - 1]; }
  std::string_view operator[](size_t i) const {
    return {bytes.data() + StartOf(i), ends[i] - StartOf(i)};
  }
  void Add(std::string_view text) {
    bytes.insert(bytes.end(), text.begin(), text.end());
    ends.push_back(bytes.size());
  }
};

// For a word that is an int, or that numbers the strings of a list from 1.
inline LabelView ListedLabel(LabelType type, int64_t word, const TextList& list) {
  if (type == LabelType::kInt) return word == kNullInt ? LabelView() : word;
  return word == 0 ? LabelView() : list[word - 1];
}

inline Label Owned(const LabelView& view) {
  if (const auto* text = std::get_if<std::string_view>(&view)) return std::string(*text);
  return view.index() == 0 ? Label() : std::get<int64_t>(view);
}

inline LabelView ViewOf(const Label& label) {
  return std::visit([](const auto& value) { return LabelView(value); }, label);
}

HEADCOUNT_HD int64_t NullWord(bool is_text) { return is_text ? 0 : kNullInt; }

// The empty string is the null label, and is 0.
HEADCOUNT_HD int64_t TextWord(const char* bytes, uint32_t length) {
  return length == 0 ? 0 : int64_t{length} << 48 | reinterpret_cast<intptr_t>(bytes);
}
HEADCOUNT_HD uint32_t TextLength(int64_t word) { return word >> 48; }
HEADCOUNT_HD const char* TextBytes(int64_t word) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const char*>(word & ((int64_t{1} << 48) - 1));
}

// The eight bytes from `at` on, with zeros past the end.
HEADCOUNT_HD uint64_t TextChunk(int64_t word, uint32_t at) {
  const uint32_t length = TextLength(word);
  return at >= length ? 0 : LoadBytes(TextBytes(word) + at, length - at < 8 ? length - at : 8);
}

// Negative if a comes first in byte order, and 0 if they are equal.
HEADCOUNT_HD int CompareText(int64_t a, int64_t b) {
  if (a == b) return 0;
  for (uint32_t at = 0; at < TextLength(a) && at < TextLength(b); at += 8) {
    const uint64_t x = TextChunk(a, at);
    const uint64_t y = TextChunk(b, at);
    if (x != y) return SwapBytes(x) < SwapBytes(y) ? -1 : 1;
  }
  return static_cast<int>(TextLength(a)) - static_cast<int>(TextLength(b));
}

HEADCOUNT_HD int CompareLabels(int64_t a, int64_t b, bool is_text) {
  return is_text ? CompareText(a, b) : a < b ? -1 : a > b ? 1 : 0;
}

HEADCOUNT_HD bool SameLabel(int64_t a, int64_t b, bool is_text) {
  return a == b || (is_text && TextLength(a) == TextLength(b) && CompareText(a, b) == 0);
}

// A hash starts as a random salt, so that nobody can choose labels that collide. Its high half is
// the good one.
HEADCOUNT_HD uint64_t MixWord(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

HEADCOUNT_HD uint64_t MixLabel(uint64_t hash, int64_t word, bool is_text) {
  if (!is_text) return MixWord(hash, word);
  for (uint32_t at = 0; at < TextLength(word); at += 8) hash = MixWord(hash, TextChunk(word, at));
  return MixWord(hash, TextLength(word));
}

// Which words of a key are strings.
struct TextWords {
  uint32_t bits = 0;

  static TextWords Of(std::span<const Dimension> dimensions, uint32_t first_word = 0) {
    TextWords words;
    for (const Dimension& dimension : dimensions) {
      words.bits |= (dimension.type == LabelType::kString ? 1U : 0U) << first_word++;
    }
    return words;
  }
  HEADCOUNT_HD bool operator[](uint32_t word) const { return (bits >> word & 1) != 0; }
};

}  // namespace headcount
