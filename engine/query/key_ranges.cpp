#include "engine/query/key_ranges.h"

namespace headcount::HEADCOUNT_BACKEND {
namespace {

// A key that none of the block's in one partition is below, or above.
struct Corner {
  const KeyLayout& layout;
  const ScanEntry& entry;
  bool is_high;
  int64_t partition;

  static int64_t NumberOf(const KeyLayout& layout, int64_t window, int64_t unit) {
    if (unit == 0) return 0;
    return FloorDivide(layout.windows != nullptr ? layout.windows->Floor(window) : window, unit);
  }

  const Label& Word(uint32_t word, Label& spare) const {
    const Box& box = entry.entry().box;
    if (word < layout.first_label()) return spare = partition;
    if (const uint32_t label = word - layout.first_label(); label < layout.labels) {
      return box.End(entry.source->view.by[label], is_high);
    }
    return spare = NumberOf(layout, is_high ? box.last_window : box.first_window,
                            layout.window_seconds);
  }

  bool IsBefore(const HostKey& key) const {
    Label spare;
    for (uint32_t word = 0; word < key.size(); ++word) {
      const Label& own = Word(word, spare);
      if (own != key[word]) return own < key[word];
    }
    return false;
  }
};

// A block has several if its windows are being widened, or are going to another table.
Bounds PartitionsOf(const KeyLayout& layout, const ScanEntry& entry) {
  return {Corner::NumberOf(layout, entry.part.windows.least, layout.partition_seconds),
          Corner::NumberOf(layout, entry.part.windows.most, layout.partition_seconds)};
}

const int64_t* UploadKey(Scratch& scratch, const KeyLayout& layout,
                         const std::optional<HostKey>& key) {
  if (!key) return nullptr;
  std::vector<int64_t> words;
  for (const Label& label : *key) {
    int64_t word = NullWord(layout.text[words.size()]);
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
    const bool is_null = words[w] == NullWord(layout.text[w]);
    fetched.push_back(is_null ? Label() : layout.text[w] ? Label(text) : Label(words[w]));
  }
  return fetched;
}

bool KeyRange::Meets(const KeyLayout& layout, const ScanEntry& entry) const {
  auto [first, last] = PartitionsOf(layout, entry);
  if (least && layout.partition_seconds > 0)
    first = std::max(first, std::get<int64_t>((*least)[0]));
  for (int64_t partition = first; partition <= std::min(first + 1, last); ++partition) {
    if ((!least || !Corner{layout, entry, true, partition}.IsBefore(*least)) &&
        (!end || Corner{layout, entry, false, partition}.IsBefore(*end))) {
      return true;
    }
  }
  return false;
}

Entries KeyRange::Choose(const KeyLayout& layout, Entries entries) const {
  if (!least && !end) return entries;
  std::erase_if(entries, [&](const ScanEntry* entry) {
    return entry->segment != nullptr && !Meets(layout, *entry);
  });
  return entries;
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
    const auto add = [&](int64_t partition) {
      HostKey& key = corners.emplace_back(HostKey(), &entry->entry()).first;
      Label spare;
      for (uint32_t w = 0; w < layout.width(); ++w) {
        key.push_back(Corner{layout, *entry, false, partition}.Word(w, spare));
      }
    };
    const auto [first, last] = PartitionsOf(layout, *entry);
    add(first);
    if (last > first) add(last);
  }
  std::sort(corners.begin(), corners.end());
  std::vector<HostKey> cuts;
  size_t cells = 0;
  size_t bytes = 0;
  for (const auto& [key, block] : corners) {
    const size_t own_bytes = size_t{block->bytes[kColumns]} + block->bytes[kPayload];
    const bool is_inside = key > corners.front().first && (!range.least || key > *range.least) &&
                           (!range.end || key < *range.end);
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
