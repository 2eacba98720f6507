// How much of each thing that grows a server takes. docs/limits.md lists these for users.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace headcount::server {

inline constexpr size_t kMaxCounters = 10'000;
inline constexpr size_t kMaxProducers = 1'000'000;
inline constexpr size_t kMaxProducerRanges = 16'384;
inline constexpr size_t kMaxBatchKeys = 3'670'000;  // 1,000 a second, each for up to 61 minutes.
inline constexpr size_t kMaxBatchKeyBytes = 256;
inline constexpr size_t kMaxRequestIdBytes = 128;
inline constexpr size_t kMaxRememberedRequests = 1'000'000;
inline constexpr int kMaxStreams = 1024;
inline constexpr int kMaxCalls = 256;  // Of all kinds but ingest.
inline constexpr size_t kMaxUnreadAcks = 1024;
inline constexpr size_t kMaxHttpConnections = 512;  // That are being served.
inline constexpr size_t kMaxRemoteSamples = 2'000'000;
inline constexpr size_t kMaxRemoteBytes = size_t{64} << 20;  // Of a reply, before it is compressed.
inline constexpr int kProducersPerPage = 1000;
// File descriptors that connections leave to the store and the metrics port.
inline constexpr uint64_t kKeptDescriptors = 128;

// Of batches with no buffer yet. The least lets 48 streams wait without being refused.
constexpr size_t MaxWaitingBytes(uint64_t memory_limit) {
  return std::clamp<uint64_t>(memory_limit / 32, uint64_t{72} << 20, uint64_t{256} << 20);
}

inline constexpr int64_t kDay = 86'400;
inline constexpr int64_t kMaxRetainSeconds = 365'000 * kDay;
inline constexpr int64_t kProducerIdleSeconds = 7 * kDay;
inline constexpr int64_t kRequestMemorySeconds = kDay;
inline constexpr int64_t kBatchKeySeconds = 3600;
inline constexpr int64_t kFutureSeconds = kDay;
inline constexpr std::chrono::seconds kStalledReader(30);
// How long a time must have been due before anything is removed by it.
inline constexpr std::chrono::seconds kSettlingTime(3600);

}  // namespace headcount::server
