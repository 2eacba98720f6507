#include "server/convert.h"

#include "common/status.h"

namespace headcount::server {
namespace {

absl::StatusOr<int64_t> BoundaryOf(const google::protobuf::Timestamp& time, int64_t window,
                                   std::string_view field) {
  if (time.nanos() == 0 || window == 0) return SecondsOf(time, field);
  return Invalid("{}: a fraction of a second would cut a window of length {}", field,
                 FormatSeconds(window));
}

// Keeps a number that is too great for its enum so.
uint8_t Tiny(int number) { return std::min<uint32_t>(number, UINT8_MAX); }

int64_t EndOfWindow(int64_t now, int64_t window) { return (now / window + 1) * window; }

}  // namespace

absl::StatusOr<Schema> FromProto(const v1::Schema& given) {
  const auto small = [](uint32_t number) { return static_cast<int>(std::min(number, 1U << 30)); };
  Schema schema{.key_type = static_cast<KeyType>(Tiny(given.key_type())),
                .window_seconds = given.window_seconds(),
                .added_dimensions = given.added_dimensions()};
  for (const v1::Dimension& dimension : given.dimensions()) {
    schema.dimensions.push_back(FromProto(dimension));
  }
  if (given.has_value_decimals()) schema.value_decimals = small(given.value_decimals());
  if (given.has_precision()) schema.precision = small(given.precision());
  HEADCOUNT_TRY(schema.Check());
  return schema;
}

v1::Schema ToProto(const Schema& schema) {
  v1::Schema to;
  to.set_key_type(static_cast<v1::KeyType>(schema.key_type));
  for (const Dimension& dimension : schema.dimensions) *to.add_dimensions() = ToProto(dimension);
  to.set_window_seconds(schema.window_seconds);
  if (schema.value_decimals) to.set_value_decimals(*schema.value_decimals);
  to.set_precision(schema.precision);
  to.set_added_dimensions(schema.added_dimensions);
  return to;
}

Dimension FromProto(const v1::Dimension& given) {
  return {given.name(), static_cast<LabelType>(Tiny(given.type()))};
}

v1::Dimension ToProto(const Dimension& dimension) {
  v1::Dimension to;
  to.set_name(dimension.name);
  to.set_type(static_cast<v1::LabelType>(dimension.type));
  return to;
}

Label FromProto(const v1::Label& label) {
  if (label.has_number()) return label.number();
  if (label.has_text()) return label.text();
  return label.has_binary() ? Label(label.binary()) : Label();
}

void SetLabel(LabelView label, v1::Label& to) {
  if (const auto* number = std::get_if<int64_t>(&label)) to.set_number(*number);
  if (const auto* text = std::get_if<std::string_view>(&label)) {
    (IsUtf8(*text) ? to.mutable_text() : to.mutable_binary())->assign(*text);
  }
}

absl::StatusOr<int64_t> SecondsOf(const google::protobuf::Timestamp& time, std::string_view field) {
  if (time.seconds() >= kEarliestTime && time.seconds() <= kLatestTime) return time.seconds();
  return Invalid("{}: a time must be from the year 1 to the year 9999", field);
}

absl::StatusOr<Selection> FromProto(const v1::Selection& given, int64_t window, int64_t now) {
  if (given.snap_outward()) return Invalid("snap_outward is only for queries");
  Selection selection;
  for (const v1::Filter& filter : given.where()) {
    Filter& to = selection.where.emplace_back(Filter{filter.dimension(), {}, filter.exclude()});
    for (const v1::Label& label : filter.labels()) to.labels.push_back(FromProto(label));
    if (filter.has_pattern()) to.pattern = filter.pattern();
    if (filter.has_between()) {
      to.between = {FromProto(filter.between().low()), FromProto(filter.between().high())};
    }
  }
  if (given.has_start()) {
    HEADCOUNT_ASSIGN(selection.range.start, BoundaryOf(given.start(), window, "start"));
  }
  if (given.has_end()) {
    HEADCOUNT_ASSIGN(selection.range.end, BoundaryOf(given.end(), window, "end"));
  }
  const int64_t last = given.last_seconds();
  if (last == 0) return selection;
  if (given.has_start() || given.has_end()) return Invalid("last: give it or a range, not both");
  HEADCOUNT_TRY(CheckBoundary(0, window, "last"));
  if (last < 0 || last > now - kEarliestTime || last % window != 0) {
    return Invalid("last: use a positive multiple of the window length, {}", FormatSeconds(window));
  }
  const int64_t end = EndOfWindow(now, window);
  selection.range = {end - last, end};
  return selection;
}

void ReachBack(const v1::Selection& given, const Table& table, Span& range) {
  if (given.last_seconds() != 0) range.start = table.windows()->Floor(range.start);
}

absl::Status CheckLastIsOneRange(const v1::Selection& given, std::span<const int64_t> windows,
                                 int64_t now) {
  if (given.last_seconds() == 0) return absl::OkStatus();
  for (const int64_t window : windows) {
    HEADCOUNT_TRY(CheckBoundary(0, window, "last"));
    if (EndOfWindow(now, window) == EndOfWindow(now, windows.front())) continue;
    return Invalid(
        "last: it ends with the current window, so windows of {} and of {} would read different "
        "ranges; give a start and an end",
        FormatSeconds(windows.front()), FormatSeconds(window));
  }
  return absl::OkStatus();
}

v1::Selection ToProto(const Selection& selection) {
  v1::Selection to;
  for (const Filter& filter : selection.where) {
    v1::Filter& where = *to.add_where();
    where.set_dimension(filter.dimension);
    where.set_exclude(filter.exclude);
    for (const Label& label : filter.labels) SetLabel(ViewOf(label), *where.add_labels());
    if (filter.pattern) where.set_pattern(*filter.pattern);
    if (!filter.between) continue;
    SetLabel(ViewOf(filter.between->low), *where.mutable_between()->mutable_low());
    SetLabel(ViewOf(filter.between->high), *where.mutable_between()->mutable_high());
  }
  if (selection.range.start >= kEarliestTime)
    to.mutable_start()->set_seconds(selection.range.start);
  if (selection.range.end <= kLatestTime) to.mutable_end()->set_seconds(selection.range.end);
  return to;
}

}  // namespace headcount::server
