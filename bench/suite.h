// What the sections of the benchmark share. A wrong answer or an error ends the run. It
// leaves out fmt, which nvcc cannot compile.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/text.h"
#include "engine/engine.h"

namespace headcount::suite {

struct Settings {
  std::string backend = "auto";
  size_t events = size_t{1} << 29;  // Of the largest workloads. Others scale with it.
  std::string only;                 // Runs the rows whose names contain this.

  // Of a cluster, which is measured only if they are given. The last is the same store, far away.
  std::string catalog;
  std::string storage;
  std::string far_storage;

  bool Wants(std::string_view row) const { return row.find(only) != std::string_view::npos; }
};

void RunIngest(const Settings& settings);
void RunQueries(const Settings& settings);
void RunOperations(const Settings& settings);
void RunWeb(const Settings& settings);
void RunSweep(const Settings& settings);
void RunBeyondMemory(const Settings& settings);
void RunReach(const Settings& settings);
void RunRemovals(const Settings& settings);
void RunCluster(const Settings& settings);
void RunEngine(const Settings& settings);
void RunKernels(const Settings& settings);
void RunPeers(const Settings& settings);

inline void Must(const absl::Status& status) {
  if (status.ok()) return;
  absl::FPrintF(stderr, "the benchmark failed: %s\n", status.message());
  std::quick_exit(EXIT_FAILURE);
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}
inline void Expect(bool is_right, const char* what) {
  if (!is_right) Must(absl::DataLossError(std::string("wrong answer: ") + what));
}

// Within five standard errors.
inline bool IsNear(uint64_t estimate, uint64_t truth, int precision = 14) {
  return std::abs(static_cast<double>(estimate) / static_cast<double>(truth) - 1) <
         4 / std::sqrt(1 << precision);
}

template <typename Work>
double Seconds(const Work& work) {
  const SteadyClock::time_point start = SteadyClock::now();
  work();
  return SecondsSince(start);
}

inline double Quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

// After one run that is not counted.
template <typename Work>
double MedianSeconds(int runs, const Work& work) {
  work();
  std::vector<double> times;
  times.reserve(runs);
  for (int run = 0; run < runs; ++run) times.push_back(Seconds(work));
  return Quantile(times, 0.5);
}

inline std::string Rate(double per_second) {
  return absl::StrFormat("%.*f M/s", per_second < 1e7 ? 3 : 1, per_second / 1e6);
}
inline std::string Millis(double seconds) { return absl::StrFormat("%.3f ms", seconds * 1e3); }

inline void Report(const std::string& row, const std::string& figure, const std::string& beside) {
  absl::PrintF("%-52s %13s  %s\n", row, figure, beside);
  std::fflush(stdout);
}

// On the CPU or the GPU, as the settings say.
std::unique_ptr<Engine> OpenEngine(const Settings& settings, size_t audit_cells = 0);

}  // namespace headcount::suite
