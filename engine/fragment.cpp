#include "engine/fragment.h"

#include <algorithm>

#include "common/status.h"
#include "engine/bytes.h"

namespace headcount {
namespace {

constexpr uint8_t kVersion = 1;
// Columns are stored in blocks of this many numbers, each as its distance from the block's least.
constexpr size_t kBlock = 128;
constexpr size_t kBlockHeaderBytes = 9;
// Bounds what a few bytes can make a reader allocate.
constexpr uint64_t kMaxCells = uint64_t{1} << 24;

void PutColumn(Array<char>& out, std::span<const int64_t> column) {
  for (size_t begin = 0; begin < column.size(); begin += kBlock) {
    const auto block = column.subspan(begin, std::min(kBlock, column.size() - begin));
    int64_t least = block[0];
    int64_t most = block[0];
    for (const int64_t value : block) {
      least = std::min(least, value);
      most = std::max(most, value);
    }
    const auto base = static_cast<uint64_t>(least);
    const size_t width = (BitWidth(static_cast<uint64_t>(most) - base) + 7) / 8;
    Put(out, base);
    Put(out, static_cast<uint8_t>(width));
    const size_t at = out.size();
    out.resize(at + width * block.size() + 8);
    char* next = out.data() + at;
    for (const int64_t value : block) {
      const uint64_t distance = static_cast<uint64_t>(value) - base;
      std::memcpy(next, &distance, 8);
      next += width;
    }
    out.resize(out.size() - 8);
  }
}

void GetColumn(ByteReader& reader, std::span<int64_t> column) {
  for (size_t begin = 0; begin < column.size() && reader.ok(); begin += kBlock) {
    const auto block = column.subspan(begin, std::min(kBlock, column.size() - begin));
    const auto base = reader.Get<uint64_t>();
    const size_t width = reader.Get<uint8_t>();
    reader.Expect(width <= 8);
    const char* bytes = reader.Take(width * block.size()).data();
    for (size_t i = 0; i < block.size() && reader.ok(); ++i) {
      block[i] = static_cast<int64_t>(base + LoadBytes(bytes + i * width, width));
    }
  }
}

absl::Status Damaged(std::string_view what) {
  return Error(absl::StatusCode::kDataLoss, "a fragment is damaged: {}", what);
}

// Gives the lengths that the three arrays must have.
absl::StatusOr<Sums> CheckColumns(const Fragment& fragment) {
  const CellColumns columns = fragment.columns();
  for (uint32_t word = 0; word < fragment.key_words(); ++word) {
    const bool is_window = word == fragment.label_types.size();
    if (!is_window && fragment.label_types[word] == LabelType::kInt) continue;
    // A window may start before the earliest time that it holds.
    const int64_t least = is_window ? 2 * kEarliestTime : 0;
    const int64_t most = is_window ? kLatestTime : std::ssize(fragment.labels[word]);
    for (size_t i = 0; i < fragment.cells; ++i) {
      if (columns.key(i, word) < least || columns.key(i, word) > most) {
        return Damaged("a label or window is out of range");
      }
    }
  }
  Sums payload;
  for (size_t i = 0; i < fragment.cells; ++i) {
    const Sketch sketch = UnpackShape(columns.field(i, kShape));
    if (PackShape(sketch) != columns.field(i, kShape) || sketch.precision < kMinPrecision ||
        sketch.precision > kMaxPrecision || (sketch.dense() && sketch.count != 0)) {
      return Damaged("a sketch has an impossible shape");
    }
    payload = payload + PayloadOf(sketch);
  }
  return payload;
}

absl::Status CheckSketches(const Fragment& fragment) {
  uint8_t bad = 0;
  for (const Token token : fragment.tokens) bad |= RankOf(token) == 0 ? 1 : 0;
  for (const uint32_t coupon : fragment.coupons) bad |= RankOf(TokenOf(coupon)) == 0 ? 1 : 0;
  for (const Register r : fragment.registers) bad |= IsRegister(r) ? 0 : 1;
  fragment.ForEachCell([&](size_t /*index*/, const Cell& cell) {
    if (cell.sketch.fidelity != Fidelity::kPlain) return;
    for (const Register r : std::span(cell.sketch.registers(), 1U << cell.sketch.precision)) {
      bad |= r & kHistoryBits;
    }
  });
  return bad == 0 ? absl::OkStatus() : Damaged("a token or register is impossible");
}

}  // namespace

Fragment Fragment::Shaped(const Schema& schema, size_t cells) {
  Fragment fragment;
  for (const Dimension& dimension : schema.dimensions) {
    fragment.label_types.push_back(dimension.type);
  }
  fragment.windowed = schema.windowed();
  fragment.has_values = schema.value_decimals.has_value();
  fragment.labels.resize(schema.dimensions.size());
  fragment.cells = cells;
  fragment.words.resize(cells * fragment.columns().columns());
  return fragment;
}

bool Fragment::Suits(const Schema& schema) const {
  return windowed == schema.windowed() && has_values == schema.value_decimals.has_value() &&
         std::ranges::equal(label_types, schema.dimensions, {}, {}, &Dimension::type);
}

void Encode(const Fragment& fragment, Array<char>& out) {
  Put(out, kVersion);
  Put(out, static_cast<uint8_t>((fragment.windowed ? 1 : 0) | (fragment.has_values ? 2 : 0)));
  Put(out, static_cast<uint8_t>(fragment.label_types.size()));
  Put(out, static_cast<uint32_t>(fragment.cells));
  for (size_t d = 0; d < fragment.label_types.size(); ++d) {
    Put(out, fragment.label_types[d]);
    Put(out, static_cast<uint32_t>(fragment.labels[d].size()));
    for (size_t i = 0; i < fragment.labels[d].size(); ++i) {
      const std::string_view label = fragment.labels[d][i];
      Put(out, static_cast<uint16_t>(label.size()));
      Put(out, label.data(), label.size());
    }
  }
  for (size_t c = 0; c < fragment.columns().columns(); ++c) {
    PutColumn(out, std::span(fragment.words).subspan(c * fragment.cells, fragment.cells));
  }
  Put(out, fragment.tokens.data(), fragment.tokens.size());
  Put(out, fragment.coupons.data(), fragment.coupons.size());
  Put(out, fragment.registers.data(), fragment.registers.size());
}

absl::StatusOr<Fragment> DecodeFragment(std::string_view bytes) {
  ByteReader reader(bytes);
  Fragment fragment;
  if (reader.Get<uint8_t>() != kVersion) return Damaged("its version is unknown");
  const auto flags = reader.Get<uint8_t>();
  const auto dimensions = reader.Get<uint8_t>();
  fragment.windowed = (flags & 1) != 0;
  fragment.has_values = (flags & 2) != 0;
  fragment.cells = reader.Get<uint32_t>();
  if (flags > 3 || dimensions > kMaxDimensions) return Damaged("its header is impossible");

  for (int d = 0; d < dimensions; ++d) {
    fragment.label_types.push_back(reader.Get<LabelType>());
    if (fragment.label_types.back() > LabelType::kInt) return Damaged("a label type is unknown");
    auto& labels = fragment.labels.emplace_back();
    for (auto count = reader.Get<uint32_t>(); count > 0 && reader.ok(); --count) {
      const auto length = reader.Get<uint16_t>();
      if (length > kMaxLabelBytes) return Damaged("a label is too long");
      labels.Add(reader.Take(length));
    }
  }
  const size_t columns = fragment.columns().columns();
  if (fragment.cells > kMaxCells ||
      fragment.cells / kBlock * columns * kBlockHeaderBytes > reader.left()) {
    return Damaged("it has too many cells");
  }
  fragment.words.resize(fragment.cells * columns);
  for (size_t c = 0; c < columns; ++c) {
    GetColumn(reader, std::span(fragment.words).subspan(c * fragment.cells, fragment.cells));
  }
  if (!reader.ok()) return Damaged("it ends early");

  HEADCOUNT_ASSIGN(const Sums payload, CheckColumns(fragment));
  if (payload.of[kPayloadBytes] != reader.left()) return Damaged("its length is wrong");
  reader.GetArray(payload.of[kTokenPayload], fragment.tokens);
  reader.GetArray(payload.of[kCouponPayload], fragment.coupons);
  reader.GetArray(payload.of[kRegisterPayload], fragment.registers);
  HEADCOUNT_TRY(CheckSketches(fragment));
  return fragment;
}

}  // namespace headcount
