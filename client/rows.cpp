#include "client/rows.h"

#include <deque>

#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::client {
namespace {

using Form = Column::Form;

template <typename SomeRows, typename Visit>
void ForEachColumn(SomeRows& rows, Visit visit) {
  visit(rows.keys);
  for (auto& labels : rows.labels) visit(labels);
  visit(rows.times);
  visit(rows.values);
}

struct Storage {
  std::shared_ptr<const void> borrowed;
  std::deque<std::string> arrays;
};

// Small dictionaries go whole with every batch. Of a large one, a batch takes only its own entries.
constexpr size_t kWholeDictionaryBytes = size_t{256} << 10;

size_t DictionaryBytes(const Column& column) { return column.data_bytes + 4 * column.entries; }

bool HasLargeDictionary(const Column& column) {
  return column.form == Form::kDictionary && DictionaryBytes(column) > kWholeDictionaryBytes;
}

void CutColumn(Column& column, size_t begin, size_t count, Storage& storage) {
  const Column whole = column;
  const auto keep = [&](const char*& bytes, size_t length) {
    bytes = storage.arrays.emplace_back(bytes, length).data();
  };
  if (HasLargeDictionary(whole)) {
    ColumnBuilder builder(Form::kDictionary);
    for (size_t row = begin; row < begin + count; ++row) {
      builder.AddBytes(whole.Has(row) ? whole.Entry(whole.Index(row)) : "");
    }
    column = builder.View();
    return column.ForEachArray(keep);
  }

  column.rows = count;
  if (column.fixed != nullptr) column.fixed += begin * column.width();
  if (column.form == Form::kString) {
    std::string& offsets = storage.arrays.emplace_back(4 * (count + 1), '\0');
    const uint32_t start = whole.Offset(begin);
    for (size_t i = 0; i <= count; ++i) {
      const uint32_t offset = whole.Offset(begin + i) - start;
      std::memcpy(&offsets[4 * i], &offset, 4);
    }
    column.entries = count;
    column.offsets = offsets.data();
    column.data += start;
    column.data_bytes = whole.Offset(begin + count) - start;
  }
  if (column.present != nullptr) {
    std::string& bits = storage.arrays.emplace_back((count + 7) / 8, '\0');
    for (size_t i = 0; i < count; ++i) bits[i / 8] |= (whole.Has(begin + i) ? 1 : 0) << i % 8;
    column.present = bits.data();
  }
  if (storage.borrowed == nullptr) column.ForEachArray(keep);
}

bool IsSound(const Column& column) {
  if (!column.is_text()) return true;
  if (column.form == Form::kString && column.entries != column.rows) return false;
  uint32_t bad = column.Offset(column.entries) > column.data_bytes ? 1 : 0;
  for (size_t i = 0; i < column.entries; ++i)
    bad |= column.Offset(i) > column.Offset(i + 1) ? 1 : 0;
  const bool is_looked_up = HasLargeDictionary(column);
  for (size_t row = 0; is_looked_up && row < column.rows; ++row) {
    bad |= column.Has(row) && column.Index(row) >= column.entries ? 1 : 0;
  }
  return bad == 0;
}

bool Suits(const Event::Item& item, const ColumnBuilder& builder) {
  return item.index() == 0 ||
         std::holds_alternative<int64_t>(item) == (builder.form() == Form::kInt64);
}

void AddItem(const Event::Item& item, ColumnBuilder& builder) {
  if (const auto* number = std::get_if<int64_t>(&item)) return builder.AddInt(*number);
  const auto* text = std::get_if<std::string_view>(&item);
  text == nullptr || text->empty() ? builder.AddMissing() : builder.AddBytes(*text);
}

size_t LeastLabels(const v1::Schema& schema) {
  return schema.dimensions_size() - schema.added_dimensions();
}

}  // namespace

absl::Status CheckRows(const Rows& rows, const v1::Schema& schema) {
  if (rows.labels.size() < LeastLabels(schema) ||
      std::ssize(rows.labels) > schema.dimensions_size()) {
    return Invalid("labels: the counter has {} dimensions, but the rows have {}",
                   schema.dimensions_size(), rows.labels.size());
  }
  absl::Status status;
  ForEachColumn(rows, [&](const Column& column) {
    if (!column.absent() && column.rows != rows.keys.rows) {
      status.Update(Invalid("a column has {} rows, but keys has {}", column.rows, rows.keys.rows));
    } else if (!IsSound(column)) {
      status.Update(Invalid("a string column's offsets or indexes are out of range"));
    }
  });
  return status;
}

size_t RowsWithin(const Rows& rows, size_t begin, size_t bytes) {
  const auto bytes_of = [&](size_t count) {
    size_t sum = 0;
    ForEachColumn(rows, [&](const Column& column) {
      sum += count * column.width();
      if (column.form == Form::kString) {
        sum += 4 * count + column.Offset(begin + count) - column.Offset(begin);
      } else if (HasLargeDictionary(column)) {
        sum += count * (DictionaryBytes(column) / column.entries);
      }
    });
    return sum;
  };
  size_t count = std::min(rows.keys.rows - begin, kMaxBatchRows);
  // A little over is better than a tiny batch for the rest.
  while (count > 1 && bytes_of(count) > bytes + bytes / 2) {
    count = std::max<size_t>(1, count * bytes / bytes_of(count));
  }
  return count;
}

Rows Cut(const Rows& rows, size_t begin, size_t count) {
  const bool has_spare_entries = std::ranges::any_of(rows.labels, [&](const Column& labels) {
    return HasLargeDictionary(labels) && labels.entries > count;
  });
  if (rows.owner != nullptr && count == rows.keys.rows && !has_spare_entries) return rows;
  const auto storage = std::make_shared<Storage>();
  storage->borrowed = rows.owner;
  Rows cut = rows;
  cut.owner = storage;
  ForEachColumn(cut, [&](Column& column) {
    if (!column.absent()) CutColumn(column, begin, count, *storage);
  });
  return cut;
}

RowsBuilder::RowsBuilder(const v1::Schema& schema)
    : key_type_(static_cast<KeyType>(schema.key_type())),
      keys_(FormOf(key_type_)),
      least_labels_(LeastLabels(schema)) {
  for (const v1::Dimension& dimension : schema.dimensions()) {
    labels_.emplace_back(dimension.type() == v1::LABEL_TYPE_INT ? Form::kInt64 : Form::kDictionary);
  }
}

absl::Status RowsBuilder::Add(const Event& event) {
  if (!Suits(event.key, keys_)) return Invalid("key: it is not of the counter's key type");
  const size_t given = event.labels.size();
  if (given < least_labels_ || given > labels_.size() ||
      !std::ranges::equal(event.labels, std::span(labels_).first(given), Suits)) {
    return Invalid("labels: give one of the right type for each of the counter's dimensions");
  }
  const auto* text = std::get_if<std::string_view>(&event.key);
  const bool is_ip = key_type_ == KeyType::kIp;
  if (keys_.form() == Form::kUuid && text != nullptr && !text->empty() &&
      (is_ip || text->size() != 16)) {
    HEADCOUNT_ASSIGN(const auto key, (is_ip ? ParseIp : ParseUuid)(*text));
    keys_.AddBytes({key.data(), key.size()});
  } else {
    AddItem(event.key, keys_);
  }
  for (size_t d = 0; d < labels_.size(); ++d) {
    d < given ? AddItem(event.labels[d], labels_[d]) : labels_[d].AddMissing();
  }
  most_labels_ = std::max(most_labels_, given);
  event.time ? times_.AddInt(*event.time) : times_.AddMissing();
  event.value ? values_.AddInt(*event.value) : values_.AddMissing();
  has_times_ |= event.time.has_value();
  has_values_ |= event.value.has_value();
  return absl::OkStatus();
}

size_t RowsBuilder::bytes() const {
  size_t sum =
      keys_.bytes() + (has_times_ ? times_.bytes() : 0) + (has_values_ ? values_.bytes() : 0);
  for (const ColumnBuilder& labels : labels_) sum += labels.bytes();
  return sum;
}

Rows RowsBuilder::View() {
  Rows rows{keys_.View(),
            {},
            has_times_ ? times_.View() : Column(),
            has_values_ ? values_.View() : Column()};
  for (size_t d = 0; d < std::max(least_labels_, most_labels_); ++d) {
    rows.labels.push_back(labels_[d].View());
  }
  return rows;
}

void RowsBuilder::Clear() {
  for (ColumnBuilder* builder : {&keys_, &times_, &values_}) builder->Clear();
  for (ColumnBuilder& labels : labels_) labels.Clear();
  has_times_ = has_values_ = false;
  most_labels_ = 0;
}

}  // namespace headcount::client
