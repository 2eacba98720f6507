#include "engine/query/key_ranges.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// One word of a key that none of the block's is below, or above.
const Label& CornerWord(const KeyLayout& layout, const ScanEntry& entry, uint32_t word,
                        bool is_high, Label& spare) {
  const Box& box = entry.entry().box;
  if (const uint32_t label = word - layout.first_label(); label < layout.labels) {
    return (is_high ? box.most : box.least)[entry.source->view.by[label]];
  }
  const int64_t unit =
      word < layout.first_label() ? layout.partition_seconds : layout.window_seconds;
  return spare = FloorDivide(is_high ? box.last_window : box.first_window, unit);
}

bool CornerIsBefore(const KeyLayout& layout, const ScanEntry& entry, bool is_high,
                    const HostKey& key) {
  Label spare;
  for (uint32_t word = 0; word < key.size(); ++word) {
    const Label& own = CornerWord(layout, entry, word, is_high, spare);
    if (own != key[word]) return own < key[word];
  }
  return false;
}

const int64_t* UploadKey(Scratch& scratch, const KeyLayout& layout,
                         const std::optional<HostKey>& key) {
  if (!key) return nullptr;
  std::vector<int64_t> words;
  for (const Label& label : *key) {
    int64_t word = layout.text[words.size()] ? 0 : kNullInt;
    if (const auto* number = std::get_if<int64_t>(&label)) word = *number;
    if (const auto* text = std::get_if<std::string>(&label)) {
      word = TextWord(scratch.Copy(*text), text->size());
    }
    words.push_back(word);
  }
  return scratch.Copy(words);
}

}  // namespace

HostKey FetchKey(Scratch& scratch, const KeyLayout& layout, const int64_t* key) {
  std::vector<int64_t> words;
  scratch.ReadInto(words, key, layout.width());
  HostKey fetched;
  for (uint32_t w = 0; w < words.size(); ++w) {
    std::string text;
    if (layout.text[w]) scratch.ReadInto(text, TextBytes(words[w]), TextLength(words[w]));
    const bool is_null = words[w] == (layout.text[w] ? 0 : kNullInt);
    fetched.push_back(is_null ? Label() : layout.text[w] ? Label(text) : Label(words[w]));
  }
  return fetched;
}

bool KeyRange::Meets(const KeyLayout& layout, const ScanEntry& entry) const {
  return (!least || !CornerIsBefore(layout, entry, true, *least)) &&
         (!end || CornerIsBefore(layout, entry, false, *end));
}

std::vector<KeyRange> KeyRange::Split(std::span<const HostKey> cuts) const {
  std::vector<KeyRange> pieces = {*this};
  for (const HostKey& cut : cuts) {
    pieces.back().end = cut;
    pieces.push_back({cut, end});
  }
  return pieces;
}

std::vector<HostKey> CutsByBlocks(const Entries& entries, const KeyLayout& layout,
                                  const KeyRange& range, size_t cells_apart, size_t bytes_apart) {
  std::vector<std::pair<HostKey, const BlockEntry*>> corners;
  for (const ScanEntry* entry : entries) {
    if (entry->segment == nullptr) continue;
    HostKey& key = corners.emplace_back(HostKey(), &entry->entry()).first;
    Label spare;
    for (uint32_t w = 0; w < layout.width(); ++w) {
      key.push_back(CornerWord(layout, *entry, w, false, spare));
    }
  }
  std::sort(corners.begin(), corners.end());
  std::vector<HostKey> cuts;
  size_t cells = 0;
  size_t bytes = 0;
  for (const auto& [key, block] : corners) {
    const size_t own_bytes = size_t{block->bytes[kColumns]} + block->bytes[kPayload];
    const bool is_inside = key > corners.front().first && (!range.least || key > *range.least);
    if ((cells + block->cells > cells_apart || bytes + own_bytes > bytes_apart) && is_inside &&
        (cuts.empty() || key > cuts.back())) {
      cuts.push_back(key);
      cells = bytes = 0;
    }
    cells += block->cells;
    bytes += own_bytes;
  }
  return cuts;
}

KeyFilter::KeyFilter(Scratch& scratch, const KeyLayout& layout, const KeyRange& range)
    : least_(UploadKey(scratch, layout, range.least)),
      end_(UploadKey(scratch, layout, range.end)) {}

}  // namespace headcount::HEADCOUNT_BACKEND
