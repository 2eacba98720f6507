#include "bench/shapes.h"

#include "bench/generating.h"
#include "common/column_builder.h"

namespace headcount::suite {
namespace {

// Above any count of events, so that multiplying by it permutes them.
constexpr uint64_t kPrime = 2'654'435'761;
constexpr int64_t kSeconds = kShapeDays * 86'400;

v1::Schema SchemaOf(const Shape& shape, size_t main) {
  v1::Schema schema;
  schema.set_key_type(v1::KEY_TYPE_INT);
  for (size_t d = 0; d < shape.dimensions; ++d) {
    v1::Dimension& dimension = *schema.add_dimensions();
    dimension.set_name(d == main ? "group" : fmt::format("other{}", d));
    dimension.set_type(shape.has_strings ? v1::LABEL_TYPE_STRING : v1::LABEL_TYPE_INT);
  }
  schema.set_window_seconds(kSeconds / static_cast<int64_t>(shape.windows));
  if (shape.has_values) schema.set_value_decimals(0);
  return schema;
}

}  // namespace

std::string Shape::Name() const {
  return fmt::format("{} keys x {} groups x {} windows, {}{}{}{}", keys, groups, windows,
                     has_strings ? "string" : "int",
                     dimensions == 1 ? ""
                     : is_group_last ? ", last of 8"
                                     : ", first of 8",
                     is_shuffled ? ", shuffled" : "", has_values ? ", values" : "");
}

std::vector<Shape> Shapes(size_t most_events) {
  constexpr std::pair<size_t, size_t> kCells[] = {{1, 1000},        {1, 100'000},  {1, 10'000'000},
                                                  {30, 10},         {30, 1000},    {30, 100'000},
                                                  {30, 10'000'000}, {2000, 10},    {2000, 1000},
                                                  {2000, 100'000},  {100'000, 10}, {100'000, 1000}};
  std::vector<Shape> shapes;
  for (size_t i = 0; i < std::size(kCells); ++i) {
    const size_t keys = kCells[i].first;
    const size_t groups = std::min(kCells[i].second, most_events / keys);
    size_t windows = 1;
    for (const size_t more : {30, 720, 43'200}) {
      if (keys * groups * more <= most_events) windows = more;
    }
    // Each size comes with a choice of the other traits, and with its opposite.
    for (const size_t traits : {i, ~i}) {
      const auto has = [&](size_t mask) { return std::popcount(traits & mask) % 2 == 1; };
      shapes.push_back({keys, groups, windows, has(1), has(2) ? 8U : 1U, has(7), has(4), has(11)});
    }
  }
  return shapes;
}

std::string LabelText(const Shape& shape, uint64_t number) {
  return fmt::format("{}{}", shape.has_strings ? "/catalog/item/" : "", number);
}

ShapeStream MakeStream(const Shape& shape) {
  using Form = Column::Form;
  const size_t events = shape.events();
  const size_t main = shape.is_group_last ? shape.dimensions - 1 : 0;
  ShapeStream made;
  *made.stream.counter.mutable_schema() = SchemaOf(shape, main);
  const size_t ids = events / 4 + 1;
  IdSet all(ids);
  const size_t row_bytes = 20 + 4 * shape.dimensions + (shape.has_strings ? 20 : 0);
  FillBatches(made.stream, events, row_bytes, [&](size_t first, size_t count) {
    // The keys, the times, the values and the labels.
    const auto own = std::make_shared<std::vector<ColumnBuilder>>(3, ColumnBuilder(Form::kInt64));
    std::vector<ColumnBuilder>& columns = *own;
    columns.resize(3 + shape.dimensions,
                   ColumnBuilder(shape.has_strings ? Form::kDictionary : Form::kInt64));
    for (uint64_t i = first; i < first + count; ++i) {
      const uint64_t place = shape.is_shuffled ? i * kPrime % events : i;
      const uint64_t group = place * kPrime % shape.groups;
      const uint64_t window = place / (shape.keys * shape.groups);
      const uint64_t key = Random(i, 0) % ids;
      all.Add(key);
      columns[0].AddInt(static_cast<int64_t>(key));
      columns[1].AddInt(1000 *
                        (kShapeStart + static_cast<int64_t>(window * kSeconds / shape.windows)));
      columns[2].AddInt(static_cast<int64_t>(Random(i, 1) % 10'000));
      for (size_t d = 0; d < shape.dimensions; ++d) {
        const uint64_t label = d == main ? group : Random(group, d) % 10;
        shape.has_strings ? columns[3 + d].AddBytes(LabelText(shape, label))
                          : columns[3 + d].AddInt(static_cast<int64_t>(label));
      }
    }
    for (ColumnBuilder& column : columns) column.Narrow();
    client::Rows rows{columns[0].View(),
                      {},
                      columns[1].View(),
                      shape.has_values ? columns[2].View() : Column(),
                      own};
    for (size_t d = 0; d < shape.dimensions; ++d) rows.labels.push_back(columns[3 + d].View());
    return rows;
  });
  made.distinct = all.size();
  return made;
}

}  // namespace headcount::suite
