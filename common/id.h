// Random 64-bit names for stores, incarnations, producers and requests.
#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "fmt/format.h"

namespace headcount {

// Begins the producer id that a client makes up for one run.
inline constexpr char kUnnamedPrefix[] = "unnamed-run-";

// Never 0.
inline uint64_t NewId() {
  thread_local std::random_device random;
  return (uint64_t{random()} << 32 | random()) | 1;
}

inline std::string IdText(uint64_t id) { return fmt::format("{:016x}", id); }

inline std::string NewRequestId() { return IdText(NewId()) + IdText(NewId()); }

}  // namespace headcount
