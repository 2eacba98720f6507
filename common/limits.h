// The limits that clients and server agree on. docs/limits.md lists them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headcount {

inline constexpr size_t kMaxMessageBytes = size_t{16} << 20;
inline constexpr size_t kMaxBatchRows = size_t{1} << 20;
inline constexpr size_t kMaxKeyBytes = size_t{1} << 16;
inline constexpr size_t kMaxLabelBytes = size_t{1} << 12;
inline constexpr size_t kMaxNameBytes = 128;
inline constexpr size_t kMaxProducerBytes = 256;  // Of its name, and of its input.
inline constexpr int kMaxDimensions = 8;
inline constexpr int kMaxDecimals = 18;

// Times run from the year 1 to the year 9999, as google.protobuf.Timestamp does.
inline constexpr int64_t kEarliestTime = -62'135'596'800;
inline constexpr int64_t kLatestTime = 253'402'300'799;

}  // namespace headcount
