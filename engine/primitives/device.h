// The contract of a back end: memory, loops and atomics. engine/cpu and engine/cuda each meet it
// with a class named Device, and the rest of the engine is compiled once against each.
//
// A Device is a queue of work. Its calls take effect in order, and need not have ended when they
// return unless they say so. One thread uses it at a time, but any may call Free. A kernel is a
// lambda marked HEADCOUNT_KERNEL, and the functions that it calls are marked HEADCOUNT_DEVICE.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>

#include "engine/engine.h"

namespace headcount {

struct DeviceFacts {
  std::string name;
  uint64_t default_limit = 0;
};

// Whether a team's items are mostly a few bytes or mostly kilobytes. A GPU gives it so many
// threads.
enum class TeamSize : uint16_t { kSmall = 32, kLarge = 256 };

// Keys and values to sort, each with a spare array of the same length. Sorting may swap the two.
template <typename Key>
struct SortArrays {
  Key* keys;
  Key* spare_keys;
  uint32_t* values;
  uint32_t* spare_values;
};

// Runs of equal keys. A run starts at position offsets[run], and position i stands for rows[i].
struct Runs {
  const uint32_t* keys;
  const uint32_t* rows;
  const uint32_t* offsets;
  size_t positions;
  size_t count;
};

// Stands for any kernel or test below.
struct AnyKernel {
  template <typename... Arguments>
  bool operator()(Arguments...) const;
};

template <typename D>
concept DeviceQueue =
    requires(D device, void* to, const void* from, size_t count, Budget& budget, Staging& staging,
             AnyKernel kernel, const uint32_t* numbers, Sums* sums, SortArrays<uint64_t>& arrays,
             Runs runs, const int64_t* values, const uint8_t* present, Totals* totals) {
      // Whether kernels can read the host's memory.
      { D::kSharesHostMemory } -> std::convertible_to<bool>;
      // The most rows to apply at once, and the size of a buffer for them.
      { D::kApplyRows + D::kStagingBytes } -> std::same_as<size_t>;
      // Rows for one team; the largest chunk of an arena; the most for one round of unions.
      { D::kTileRows + D::kChunkBytes + D::kUnionBytes } -> std::same_as<size_t>;

      // The cells at which a hot table is worth a flush; the most tokens for one thread to fold.
      { D::kHotCells + D::kLoneTokens } -> std::same_as<size_t>;
      // The usual team for one tile of cells.
      { D::kTileTeam } -> std::convertible_to<TeamSize>;

      // UNAVAILABLE if there is no device that this build can use.
      { D::Find() } -> std::same_as<absl::StatusOr<DeviceFacts>>;
      // How many large teams keep the device busy.
      { D::BusyTeams() } -> std::same_as<size_t>;
      { D::NewStaging(count, budget) } -> std::same_as<std::unique_ptr<Staging>>;
      // Where later work in this queue finds the staged bytes.
      { device.Staged(staging) } -> std::same_as<const char*>;

      // Throws Refusal if the device has no such memory.
      { device.Allocate(count) } -> std::same_as<void*>;
      device.Free(to, count);
      // `from` may be reused on return.
      device.Upload(to, from, count);
      // Waits.
      device.Download(to, from, count);
      device.Copy(to, from, count);
      device.Fill(to, uint8_t{}, count);
      device.Wait();

      // kernel(i) for each i, in any order.
      device.ForEach(count, kernel);
      // The same for the positions of some runs, given each position's run and each run's start.
      // RunOwner is the access to what belongs to one run.
      device.ForEachInRuns(count, numbers, numbers, kernel);
      // kernel(i, team) on every thread of one team, for each i.
      device.ForEachTeam(count, TeamSize::kSmall, kernel);
      // The same for those i that pass a test, which no kernel may change.
      device.ForEachTeamIf(count, TeamSize::kSmall, kernel, kernel);

      // In place, for uint32_t, uint64_t and Sums.
      device.ExclusiveSum(sums, count);
      // Stable, by so many low bits of uint32_t or uint64_t keys.
      device.SortPairs(arrays, count, uint32_t{});
      // The totals of each run. A row's value is values[row], if present[row].
      device.ReduceByKey(runs, values, present, totals);
    };

}  // namespace headcount
