// A loop whose turns run on several threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace headcount {

// Turns begin in order, and none begins after an error. Gives the error of the earliest.
inline absl::Status ForEachInParallel(size_t turns, size_t threads,
                                      absl::FunctionRef<absl::Status(size_t)> take) {
  std::vector<absl::Status> results(turns);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t turn = next++; turn < turns; turn = next++) {
      results[turn] = take(turn);
      if (!results[turn].ok()) next = turns;
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(turns, threads)) others.emplace_back(work);
  work();
  others.clear();
  const auto failed = std::ranges::find(results, false, &absl::Status::ok);
  return failed == results.end() ? absl::OkStatus() : *failed;
}

}  // namespace headcount
