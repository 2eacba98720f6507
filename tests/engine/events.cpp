#include "tests/engine/events.h"

#include <algorithm>

namespace headcount {
namespace {

void Append(ColumnBuilder& column, const Label& label) {
  if (const auto* number = std::get_if<int64_t>(&label)) return column.AddInt(*number);
  if (const auto* text = std::get_if<std::string>(&label)) return column.AddBytes(*text);
  column.AddMissing();
}

Label KeyFor(int64_t number, KeyType type) {
  if (type == KeyType::kInt) return number;
  std::string text = std::to_string(number);
  text.resize(type == KeyType::kUuid ? 16 : text.size() + number % 37, '.');
  return text;
}

Token TokenFor(const Label& key) {
  if (const auto* number = std::get_if<int64_t>(&key)) return Hash::OfInt(*number).token();
  const auto* text = std::get_if<std::string>(&key);
  return text == nullptr || text->empty() ? 0 : Hash::OfBytes(text->data(), text->size()).token();
}

// Turns all the tokens that a cell was given into its sketch.
void Settle(CellState& cell, int precision) {
  std::ranges::sort(cell.tokens);
  cell.tokens.erase(std::unique(cell.tokens.begin(), cell.tokens.end()), cell.tokens.end());
  Sketch sketch{.count = static_cast<uint32_t>(cell.tokens.size())};
  if (sketch.count > 0) sketch.precision = precision;
  if (sketch.count > (1U << precision) / 8) {
    std::vector<RankSet> ranks(size_t{1} << precision);
    for (const Token token : std::exchange(cell.tokens, {})) {
      ranks[RegisterOf(token, precision)] |= RankSet{1} << RankOf(token);
    }
    for (const RankSet set : ranks) cell.registers.push_back(Pack(set));
    sketch.MakeDense();
  }
  cell.shape = PackShape(sketch);
}

std::string Show(const std::vector<Label>& key) {
  std::string text = "cell";
  for (const Label& label : key) {
    text += label.index() == 0   ? " null"
            : label.index() == 1 ? " " + std::to_string(std::get<int64_t>(label))
                                 : " " + std::get<std::string>(label);
  }
  return text;
}

}  // namespace

EventBatch::EventBatch(const Schema& schema, std::span<const Event> events,
                       Column::Form text_labels) {
  using Form = Column::Form;
  columns_.emplace_back(schema.key_type == KeyType::kInt    ? Form::kInt64
                        : schema.key_type == KeyType::kUuid ? Form::kUuid
                                                            : Form::kString);
  columns_.resize(3, ColumnBuilder(Form::kInt64));
  for (const Dimension& dimension : schema.dimensions) {
    columns_.emplace_back(dimension.type == LabelType::kInt ? Form::kInt64 : text_labels);
  }
  for (const Event& event : events) {
    Append(columns_[0], event.key);
    Append(columns_[1], event.time);
    Append(columns_[2], event.value ? Label(*event.value) : Label());
    for (size_t d = 0; d < event.labels.size(); ++d) Append(columns_[3 + d], event.labels[d]);
  }
  batch.keys = columns_[0].View();
  if (schema.windowed()) batch.times = columns_[1].View();
  if (schema.value_decimals) batch.values = columns_[2].View();
  for (size_t c = 3; c < columns_.size(); ++c) batch.labels.push_back(columns_[c].View());
  batch.ticks_per_second = 1;
}

void AddEvents(Table& table, std::span<const Event> events, std::vector<Fragment>* changes) {
  const EventBatch rows(table.schema(), events);
  Must(Inspect(table.schema(), rows.batch));
  Must(table.AddInspected({&rows.batch, 1}, nullptr, changes));
}

Schema Visits(int precision, KeyType key_type) {
  return {key_type, {{"country"}, {"campaign", LabelType::kInt}}, kHour, 2, precision};
}

std::vector<Event> RandomVisits(Random& random, size_t count, int64_t hours, KeyType key_type) {
  static const Label kCountries[] = {"us", "de", {}, "\xff", "d", "a longer name", "De"};
  static const Label kCampaigns[] = {7, -3, {}, INT64_MAX, 0, INT64_MIN + 1};
  const auto skewed = [&](size_t bound) { return random.Below(1 + random.Below(bound)); };
  std::vector<Event> events(count);
  for (Event& event : events) {
    if (!random.OneIn(20)) event.key = KeyFor(skewed(count / 2 + 1), key_type);
    event.labels = {kCountries[skewed(std::size(kCountries))],
                    kCampaigns[skewed(std::size(kCampaigns))]};
    event.time = (skewed(hours) - hours / 4) * kHour + random.Below(kHour);
    if (random.OneIn(10)) continue;
    event.value = random.OneIn(50) ? static_cast<int64_t>(random.Word()) : random.Below(2000) - 500;
  }
  return events;
}

std::vector<Fragment> DumpOf(Table& table) {
  std::vector<Fragment> fragments;
  Must(table.Dump([&](Fragment fragment) {
    fragments.push_back(std::move(fragment));
    return absl::OkStatus();
  }));
  return fragments;
}

State StateOf(std::span<const Fragment> fragments) {
  State state;
  for (const Fragment& fragment : fragments) {
    fragment.ForEachCell([&](size_t i, const Cell& cell) {
      std::vector<Label> key(fragment.key_words());
      for (uint32_t w = 0; w < key.size(); ++w) {
        const int64_t word = fragment.columns().key(i, w);
        if (w < fragment.labels.size() && fragment.label_types[w] == LabelType::kString) {
          if (word != 0) key[w] = std::string(fragment.labels[w][word - 1]);
        } else if (word != kNullInt) {
          key[w] = word;
        }
      }
      const Sketch& sketch = cell.sketch;
      CellState found{PackShape(sketch), cell.totals};
      if (sketch.dense()) {
        found.registers.assign(sketch.registers(), sketch.registers() + (1U << sketch.precision));
      } else if (sketch.fidelity == Fidelity::kCoupons) {
        const auto* coupons = static_cast<const uint32_t*>(sketch.data);
        found.tokens.assign(coupons, coupons + sketch.count);
      } else {
        found.tokens.assign(sketch.tokens(), sketch.tokens() + sketch.count);
      }
      std::ranges::sort(found.tokens);
      if (!state.emplace(key, std::move(found)).second) ADD_FAILURE() << Show(key) << " repeats";
    });
  }
  return state;
}

State ExpectedState(const Schema& schema, std::span<const Event> events) {
  State state;
  for (const Event& event : events) {
    std::vector<Label> key = event.labels;
    if (const int64_t window = schema.window_seconds; window > 0) {
      key.emplace_back(event.time - (event.time % window + window) % window);
    }
    CellState& cell = state[key];
    const bool has_value = schema.value_decimals && event.value;
    cell.totals = cell.totals + (has_value ? Totals::OfValue(*event.value) : Totals::OfEvents(1));
    if (const Token token = TokenFor(event.key); token != 0) cell.tokens.push_back(token);
  }
  for (auto& [key, cell] : state) Settle(cell, schema.precision);
  return state;
}

testing::AssertionResult SameState(const State& actual, const State& expected) {
  for (const auto& [key, wanted] : expected) {
    const auto found = actual.find(key);
    if (found == actual.end()) return testing::AssertionFailure() << Show(key) << " is missing";
    const CellState& cell = found->second;
    if (cell == wanted) continue;
    return testing::AssertionFailure()
           << Show(key) << " differs in its "
           << (cell.shape != wanted.shape     ? "shape"
               : cell.totals != wanted.totals ? "totals"
                                              : "sketch")
           << ": shape " << cell.shape << " for " << wanted.shape << ", events "
           << cell.totals.events << " for " << wanted.totals.events;
  }
  if (actual.size() == expected.size()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual.size() << " cells for " << expected.size();
}

}  // namespace headcount
