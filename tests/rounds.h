// How long a seeded test goes on.
#pragma once

#include <cstdlib>
#include <string>

namespace headcount {

// HEADCOUNT_ROUNDS, if that is set.
inline int Rounds(int usual) {
  const char* given = std::getenv("HEADCOUNT_ROUNDS");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::stoi(given) : usual;
}

}  // namespace headcount
