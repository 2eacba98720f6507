// Work whose input is already on the GPU, beside the device's own ceilings and NVIDIA's libraries.
#include <thrust/device_vector.h>
#include <thrust/equal.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>

#include <cub/block/block_histogram.cuh>

#include "bench/suite.h"
#include "client/workload/workload.h"
#include "engine/cuda/device.cuh"

namespace headcount::suite {
namespace {

template <typename T>
using OnDevice = thrust::device_vector<T>;

template <typename T>
T* Raw(OnDevice<T>& items) {
  return thrust::raw_pointer_cast(items.data());
}

__global__ void ReadAll(const uint4* words, size_t count, uint32_t* sink) {
  uint32_t sum = 0;
#pragma unroll 8
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    sum ^= words[i].x ^ words[i].y ^ words[i].z ^ words[i].w;
  }
  if (sum == 0x12345678) *sink = sum;
}

// Each key comes twice, so the count of events is no cap on the estimate.
template <typename Key>
void OneSketch(Engine& engine, size_t count) {
  const size_t distinct = count / 2;
  OnDevice<Key> keys(count);
  thrust::sequence(keys.begin(), keys.begin() + distinct);
  thrust::sequence(keys.begin() + distinct, keys.end());
  OnDevice<uint32_t> sink(1);
  const double ceiling = MedianSeconds(5, [&] {
    ReadAll<<<4096, 256>>>(reinterpret_cast<const uint4*>(Raw(keys)), count * sizeof(Key) / 16,
                           Raw(sink));
    cudaDeviceSynchronize();
  });

  for (int precision = 11; precision <= 16; ++precision) {
    Batch batch;
    batch.keys = Column::Of(std::span<const Key>(Raw(keys), count));
    batch.on_device = true;
    Estimate estimate;
    const double seconds = MedianSeconds(9, [&] {
      Schema schema;
      schema.key_type = KeyType::kInt;
      schema.precision = precision;
      CountQuery query;
      query.side.sources = {{Must(engine.NewTable(schema))}};
      Must(query.side.sources[0].table->Add(batch));
      estimate = Must(engine.Count(query)).rows[0].count;
    });
    Expect(IsNear(estimate.distinct, distinct, precision), "one sketch");
    Report(absl::StrFormat("add + estimate, int%d keys, precision %d", 8 * sizeof(Key), precision),
           Millis(seconds),
           absl::StrFormat("reading alone %s; error %+.2f%%", Millis(ceiling),
                           100 * (estimate.distinct / static_cast<double>(distinct) - 1)));
  }
}

// Ours gathers its values through the sort's order, and gives count, 128-bit sum, min and max.
void TotalsOfRuns(size_t rows, uint64_t longest) {
  Array<int64_t> host(rows);
  Workload{Workload::Shape::kRuns, longest, 1}.Fill(0, {host.data(), host.size()});
  const std::vector<uint32_t> narrow(host.begin(), host.end());
  OnDevice<uint32_t> keys = narrow;
  OnDevice<uint32_t> order(rows);
  OnDevice<int64_t> values(rows);
  thrust::sequence(order.begin(), order.end());
  thrust::sequence(values.begin(), values.end());
  OnDevice<uint8_t> present(rows, 1);
  OnDevice<uint32_t> unique(rows);
  OnDevice<int64_t> sums(rows);
  size_t runs = 0;
  const double theirs = MedianSeconds(5, [&] {
    runs = thrust::reduce_by_key(keys.begin(), keys.end(), values.begin(), unique.begin(),
                                 sums.begin())
               .first -
           unique.begin();
  });
  OnDevice<Totals> totals(runs);
  on_cuda::Device device;
  cudaDeviceSynchronize();
  const double ours = MedianSeconds(5, [&] {
    device.ReduceByKey({Raw(keys), Raw(order), nullptr, rows, runs}, Raw(values), Raw(present),
                       Raw(totals));
    device.Wait();
  });
  Expect(thrust::equal(totals.begin(), totals.end(), sums.begin(),
                       [] __host__ __device__(const Totals& a, int64_t b) {
                         return a.sum_low == static_cast<uint64_t>(b);
                       }),
         "totals");
  Report(absl::StrFormat("totals of 2^%d rows, runs of up to %d", BitWidth(rows) - 1, longest),
         Millis(ours), "thrust::reduce_by_key, one 64-bit sum: " + Millis(theirs));
}

constexpr int kThreads = 256;
constexpr int kItems = 16;
constexpr size_t kRegisters = 1 << 14;

template <cub::BlockHistogramAlgorithm Algorithm>
__global__ void Histograms(const uint8_t* registers, uint32_t* bins) {
  using Histogram = cub::BlockHistogram<uint8_t, kThreads, kItems, 256, Algorithm>;
  __shared__ typename Histogram::TempStorage storage;
  __shared__ uint32_t counts[256];
  Histogram(storage).InitHistogram(counts);
  const auto* words = reinterpret_cast<const uint4*>(registers + blockIdx.x * kRegisters);
  for (size_t i = threadIdx.x; i < kRegisters / kItems; i += kThreads) {
    alignas(16) uint8_t items[kItems];
    *reinterpret_cast<uint4*>(items) = words[i];
    __syncthreads();
    Histogram(storage).Composite(items, counts);
  }
  __syncthreads();
  bins[blockIdx.x * 256 + threadIdx.x] = counts[threadIdx.x];
}

void BlockHistograms(const char* name, const Workload& workload) {
  constexpr size_t kSketches = 1 << 13;
  Array<int64_t> host(kSketches * kRegisters);
  workload.Fill(0, {host.data(), host.size()});
  OnDevice<uint8_t> registers = std::vector<uint8_t>(host.begin(), host.end());
  OnDevice<uint32_t> by_atomics(kSketches * 256);
  OnDevice<uint32_t> by_sorting(kSketches * 256);
  const auto time = [&](auto kernel, OnDevice<uint32_t>& bins) {
    return MedianSeconds(5, [&] {
      kernel<<<kSketches, kThreads>>>(Raw(registers), Raw(bins));
      cudaDeviceSynchronize();
    });
  };
  const double atomics = time(Histograms<cub::BLOCK_HISTO_ATOMIC>, by_atomics);
  const double sorting = time(Histograms<cub::BLOCK_HISTO_SORT>, by_sorting);
  Expect(by_atomics == by_sorting, "histograms");
  Report(absl::StrFormat("8,192 block histograms by atomics, %s", name), Millis(atomics),
         "by sorting " + Millis(sorting));
}

}  // namespace

void RunKernels(const Settings& settings) {
  const auto engine = OpenEngine(settings);
  if (engine->info().backend != Backend::kCuda) return Report("skipped", "", engine->info().reason);
  if (settings.Wants("add + estimate")) {
    OneSketch<int32_t>(*engine, 2 * settings.events);
    OneSketch<int64_t>(*engine, 2 * settings.events);
  }
  for (size_t rows = 1 << 16; rows <= settings.events / 2 && settings.Wants("totals"); rows *= 16) {
    for (const uint64_t longest : {2, 16, 256}) TotalsOfRuns(rows, longest);
  }
  if (!settings.Wants("histograms")) return;
  BlockHistograms("uniform bins", {Workload::Shape::kUniform, 256, 1});
  BlockHistograms("Zipf bins", {Workload::Shape::kZipf, 256, 1});
  BlockHistograms("one bin", {Workload::Shape::kUniform, 1, 1});
}

}  // namespace headcount::suite
