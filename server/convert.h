// Between the API's messages and the engine's types.
#pragma once

#include "engine/engine.h"
#include "headcount/v1/headcount.pb.h"

namespace headcount::server {

absl::StatusOr<Schema> FromProto(const v1::Schema& given);
v1::Schema ToProto(const Schema& schema);
Dimension FromProto(const v1::Dimension& given);
v1::Dimension ToProto(const Dimension& dimension);

Label FromProto(const v1::Label& label);
void SetLabel(LabelView label, v1::Label& to);

// `window` is the longest of the counters that it selects from; `last` ends with that of `now`.
absl::StatusOr<Selection> FromProto(const v1::Selection& given, int64_t window, int64_t now);
v1::Selection ToProto(const Selection& selection);
// Moves the start of a `last` back to that of the table's wide window, if it lies within one.
void ReachBack(const v1::Selection& given, const Table& table, Span& range);
// Refuses a `last` that would end at another time for each of these window lengths.
absl::Status CheckLastIsOneRange(const v1::Selection& given, std::span<const int64_t> windows,
                                 int64_t now);

// Whole seconds, rounded down.
absl::StatusOr<int64_t> SecondsOf(const google::protobuf::Timestamp& time, std::string_view field);

}  // namespace headcount::server
