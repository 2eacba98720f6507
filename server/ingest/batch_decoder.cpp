#include "server/ingest/batch_decoder.h"

#include "common/column_builder.h"
#include "common/status.h"
#include "common/text.h"
#include "headcount/v1/headcount.pb.h"
#include "server/ingest/wire.h"

namespace headcount::server {
namespace {

using Form = Column::Form;

// What a column is to hold.
struct Role {
  std::string_view field;
  Form text_form;  // What plain strings become. kInt64: decimal numbers.
  int decimals = 0;
  bool is_ip = false;
};

class ColumnDecoder {
 public:
  ColumnDecoder(const Role& role, std::pmr::memory_resource& memory)
      : role_(role), memory_(memory) {}

  absl::StatusOr<Column> Decode(std::string_view message) {
    bool has_ints = false;
    bool has_strings = false;
    bool has_binaries = false;
    HEADCOUNT_TRY(ForEachField(message, [&](const WireField& field) {
      has_ints |= field.number == v1::Column::kIntsFieldNumber && field.bytes != "";
      has_strings |= field.IsBytes(v1::Column::kStringsFieldNumber);
      has_binaries |= field.IsBytes(v1::Column::kBinariesFieldNumber);
      if (field.IsVarint(v1::Column::kIndexBytesFieldNumber)) index_bytes_ = field.value;
      if (field.number < std::ssize(parts_) && field.bytes) parts_[field.number] = *field.bytes;
      return absl::OkStatus();
    }));
    has_strings_ = has_strings || has_binaries;
    int forms = (has_ints ? 1 : 0) + (has_strings ? 1 : 0) + (has_binaries ? 1 : 0);
    for (int f = v1::Column::kInt32SFieldNumber; f <= v1::Column::kOffsetsFieldNumber; ++f) {
      forms += parts_[f].empty() ? 0 : 1;
    }
    if (forms > 1) return Invalid("{}: a column takes one form, not several", role_.field);
    if (parts_[v1::Column::kOffsetsFieldNumber].empty() &&
        !(parts_[v1::Column::kDataFieldNumber].empty() &&
          parts_[v1::Column::kIndexesFieldNumber].empty())) {
      return Invalid("{}: data and indexes need offsets", role_.field);
    }
    if (!has_ints && !has_strings_) return Packed();
    ColumnBuilder builder(has_ints ? Form::kInt64 : role_.text_form);
    HEADCOUNT_TRY(ForEachField(message, [&](const WireField& field) {
      if (field.number == v1::Column::kIntsFieldNumber) return AddInts(field, builder);
      const bool is_string = field.number <= v1::Column::kBinariesFieldNumber && field.bytes;
      return is_string ? AddString(field, builder) : absl::OkStatus();
    }));
    return Keep(builder.View());
  }

  bool had_strings() const { return has_strings_; }

  // The same numbers with other decimals.
  absl::StatusOr<Column> Rescale(const Column& values, int from_decimals) {
    ColumnBuilder builder(Form::kInt64);
    int64_t factor = 1;
    for (int i = std::abs(from_decimals - role_.decimals); i > 0; --i) factor *= 10;
    for (size_t row = 0; row < values.rows; ++row) {
      if (!values.Has(row)) {
        builder.AddMissing();
        continue;
      }
      int64_t scaled = values.Int(row) / factor;
      if (from_decimals > role_.decimals
              ? values.Int(row) % factor != 0
              : __builtin_mul_overflow(values.Int(row), factor, &scaled)) {
        return BadRow(role_.field, row,
                      fmt::format("{} does not fit 64 bits with the counter's {} decimals",
                                  FormatDecimal(values.Int(row), from_decimals), role_.decimals));
      }
      builder.AddInt(scaled);
    }
    return Keep(builder.View());
  }

 private:
  absl::StatusOr<Column> Packed() const {
    Column column;
    std::string_view fixed;
    for (const auto& [field, form] : {std::pair{+v1::Column::kInt32SFieldNumber, Form::kInt32},
                                      {v1::Column::kInt64SFieldNumber, Form::kInt64},
                                      {v1::Column::kUuidsFieldNumber, Form::kUuid},
                                      {v1::Column::kOffsetsFieldNumber, Form::kString},
                                      {v1::Column::kIndexesFieldNumber, Form::kDictionary}}) {
      if (parts_[field].empty()) continue;
      column.form = form;
      fixed = parts_[field];
    }
    if (column.is_text()) {
      const std::string_view offsets = parts_[v1::Column::kOffsetsFieldNumber];
      if (offsets.size() % 4 != 0) return Invalid("{}: offsets take 4 bytes each", role_.field);
      column.offsets = offsets.data();
      column.rows = column.entries = offsets.size() / 4 - 1;
      column.data_bytes = parts_[v1::Column::kDataFieldNumber].size();
      column.data =
          column.data_bytes == 0 ? offsets.data() : parts_[v1::Column::kDataFieldNumber].data();
      if (index_bytes_ == 3 || index_bytes_ > 4) {
        return Invalid("{}: index_bytes must be 1, 2 or 4", role_.field);
      }
      column.index_bytes = index_bytes_ == 0 ? 4 : index_bytes_;
    }
    if (column.width() > 0) {
      column.fixed = fixed.data();
      column.rows = fixed.size() / column.width();
      if (fixed.size() % column.width() != 0) {
        return BadRow(role_.field, column.rows,
                      fmt::format("it is cut short: each row takes {} bytes", column.width()));
      }
    }
    if (column.rows > 0) HEADCOUNT_TRY(CheckRow(column.rows - 1));
    if (!present().empty()) column.present = present().data();
    return column;
  }

  std::string_view present() const { return parts_[v1::Column::kPresentFieldNumber]; }

  absl::Status CheckRow(size_t row) const {
    if (row >= kMaxBatchRows) {
      return Invalid("{}: a batch has at most {} rows", role_.field, kMaxBatchRows);
    }
    if (present().empty() || row / 8 < present().size()) return absl::OkStatus();
    return BadRow(role_.field, present().size() * 8, "`present` has no bit for it");
  }

  bool IsPresent(size_t row) const {
    return present().empty() || Column{.present = present().data()}.Has(row);
  }

  absl::Status AddInts(const WireField& field, ColumnBuilder& builder) const {
    const auto add = [&](uint64_t zigzag) {
      HEADCOUNT_TRY(CheckRow(builder.rows()));
      if (IsPresent(builder.rows())) {
        builder.AddInt(static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1)));
      } else {
        builder.AddMissing();
      }
      return absl::OkStatus();
    };
    if (!field.bytes) return add(field.value);
    auto stream = StreamOf(*field.bytes);
    for (uint64_t zigzag = 0; stream.CurrentPosition() < std::ssize(*field.bytes);) {
      if (!stream.ReadVarint64(&zigzag)) return Malformed();
      HEADCOUNT_TRY(add(zigzag));
    }
    return absl::OkStatus();
  }

  absl::Status AddString(const WireField& field, ColumnBuilder& builder) const {
    const size_t row = builder.rows();
    const std::string_view text = *field.bytes;
    HEADCOUNT_TRY(CheckRow(row));
    if (text.empty() || !IsPresent(row)) {
      builder.AddMissing();
    } else if (builder.form() == Form::kInt64) {
      const auto number = ParseDecimal(text, role_.decimals);
      if (!number.ok()) return BadRow(role_.field, row, Message(number.status()));
      builder.AddInt(*number);
    } else if (const bool is_text = field.number == v1::Column::kStringsFieldNumber;
               builder.form() == Form::kUuid && (is_text || text.size() != 16)) {
      const auto key = (!role_.is_ip ? ParseUuid : is_text ? ParseIp : IpOfBytes)(text);
      if (!key.ok()) return BadRow(role_.field, row, Message(key.status()));
      builder.AddBytes({key->data(), key->size()});
    } else if (builder.form() == Form::kDictionary && text.size() > kMaxLabelBytes) {
      return BadRow(role_.field, row, fmt::format("a label has at most {} bytes", kMaxLabelBytes));
    } else {
      builder.AddBytes(text);
    }
    return absl::OkStatus();
  }

  Column Keep(Column column) const {
    column.ForEachArray([&](const char*& bytes, size_t length) {
      void* kept = memory_.allocate(std::max<size_t>(length, 1), 1);
      bytes = Column::Bytes(std::memcpy(kept, bytes, length));
    });
    return column;
  }

  const Role role_;
  std::pmr::memory_resource& memory_;
  std::array<std::string_view, v1::Column::kPresentFieldNumber + 1> parts_;
  uint32_t index_bytes_ = 0;
  bool has_strings_ = false;
};

absl::StatusOr<Column> DecodeValues(const Envelope& envelope, const Schema& schema,
                                    std::pmr::memory_resource& memory) {
  if (envelope.value_decimals > kMaxDecimals) {
    return Invalid("value_decimals must be from 0 to {}", kMaxDecimals);
  }
  const Role role{"values", Form::kInt64, schema.value_decimals.value_or(0)};
  ColumnDecoder decoder(role, memory);
  HEADCOUNT_ASSIGN(const Column values, decoder.Decode(envelope.values));
  const auto decimals = static_cast<int>(envelope.value_decimals);
  if (!values.is_int() || decoder.had_strings() || !schema.value_decimals ||
      decimals == role.decimals) {
    return values;
  }
  return decoder.Rescale(values, decimals);
}

// A later entry of the map takes the place of an earlier one with the same name.
absl::Status AddLabels(std::string_view entry, std::pmr::memory_resource& memory,
                       Envelope& envelope) {
  std::string_view name;
  HEADCOUNT_TRY(ForEachField(entry, [&](const WireField& field) {
    if (field.IsBytes(1)) name = *field.bytes;
    return absl::OkStatus();
  }));
  HEADCOUNT_ASSIGN(const auto column, MessageIn(entry, 2, memory));
  auto& labels = envelope.labels;
  const auto same = std::ranges::find(labels, name, [](const auto& named) { return named.first; });
  if (same != labels.end()) labels.erase(same);
  if (labels.size() == kMaxDimensions) {
    return Invalid("labels: a counter has at most {} dimensions", kMaxDimensions);
  }
  labels.emplace_back(name, column.value_or(""));
  return absl::OkStatus();
}

}  // namespace

absl::Status OpenEnvelope(std::string_view message, std::pmr::memory_resource& memory,
                          Envelope& envelope) {
  using B = v1::Batch;
  absl::Status status;
  HEADCOUNT_TRY(ForEachField(message, [&](const WireField& field) {
    if (field.IsVarint(B::kIdFieldNumber)) envelope.id = field.value;
    if (field.IsBytes(B::kCounterFieldNumber)) envelope.counter = *field.bytes;
    if (field.IsBytes(B::kProducerFieldNumber)) envelope.producer = *field.bytes;
    if (field.IsBytes(B::kIdempotencyKeyFieldNumber)) envelope.idempotency_key = *field.bytes;
    if (field.IsVarint(B::kTimeUnitFieldNumber)) envelope.time_unit = field.value;
    if (field.IsVarint(B::kValueDecimalsFieldNumber)) envelope.value_decimals = field.value;
    if (field.IsVarint(B::kChecksumsFieldNumber)) envelope.checksums = field.value;
    if (field.IsBytes(B::kLabelsFieldNumber))
      status.Update(AddLabels(*field.bytes, memory, envelope));
    return absl::OkStatus();
  }));
  HEADCOUNT_TRY(status);
  for (const auto& [number, column] : {std::pair{+B::kKeysFieldNumber, &envelope.keys},
                                       {B::kTimesFieldNumber, &envelope.times},
                                       {B::kValuesFieldNumber, &envelope.values}}) {
    HEADCOUNT_ASSIGN(const auto bytes, MessageIn(message, number, memory));
    *column = bytes.value_or("");
  }
  HEADCOUNT_ASSIGN(const auto range, MessageIn(message, B::kPositionsFieldNumber, memory));
  if (!range) return absl::OkStatus();
  Positions& positions = envelope.positions.emplace();
  return ForEachField(*range, [&](const WireField& field) {
    if (field.IsVarint(v1::Range::kFirstFieldNumber)) positions.first = field.value;
    if (field.IsVarint(v1::Range::kEndFieldNumber)) positions.end = field.value;
    return absl::OkStatus();
  });
}

absl::StatusOr<Batch> DecodeColumns(const Envelope& envelope, const Schema& schema,
                                    std::pmr::memory_resource& memory) {
  constexpr int64_t kTicksPerSecond[] = {1000, 1, 1'000'000, 1'000'000'000};
  if (envelope.time_unit >= std::size(kTicksPerSecond)) return Invalid("time_unit is unknown");
  Batch batch;
  batch.ticks_per_second = kTicksPerSecond[envelope.time_unit];
  const Role keys{.field = "keys",
                  .text_form = FormOf(schema.key_type) == Form::kUuid ? Form::kUuid : Form::kString,
                  .is_ip = schema.key_type == KeyType::kIp};
  HEADCOUNT_ASSIGN(batch.keys, ColumnDecoder(keys, memory).Decode(envelope.keys));
  HEADCOUNT_ASSIGN(batch.times,
                   ColumnDecoder({"times", Form::kString}, memory).Decode(envelope.times));
  HEADCOUNT_ASSIGN(batch.values, DecodeValues(envelope, schema, memory));

  batch.labels.resize(schema.dimensions.size());
  for (const auto& [name, bytes] : envelope.labels) {
    const absl::StatusOr<size_t> d = schema.Find(name);
    if (!d.ok()) return Invalid("labels: {}", Message(d.status()));
    const std::string field = fmt::format("labels[{}]", name);
    HEADCOUNT_ASSIGN(batch.labels[*d],
                     ColumnDecoder({field, Form::kDictionary}, memory).Decode(bytes));
  }
  return batch;
}

}  // namespace headcount::server
