#include "server/catalog/rewriting.h"

#include "common/status.h"
#include "server/cluster/cluster.h"

namespace headcount::server {
namespace {

// Rewrites are published together until their inputs have so many cells.
constexpr uint64_t kCellsPerBatch = 1 << 18;

uint64_t CellsOf(const History& inputs) {
  uint64_t cells = 0;
  for (const auto& segment : inputs.segments) cells += segment.item->place.bytes / 16;
  for (const auto& table : inputs.frozen)
    cells += table.item->cells + 1024 * table.item->dense_cells;
  return cells;
}

absl::StatusOr<SegmentPlace> Copy(const SegmentPlace& from, SegmentSink& sink) {
  Array<char> bytes(from.bytes);
  HEADCOUNT_TRY(from.file->Read(from.offset, bytes));
  HEADCOUNT_TRY(sink.Append(bytes));
  HEADCOUNT_ASSIGN(const SegmentPlace to, sink.Cut());
  return SegmentPlace{to.file, to.offset, from.bytes, from.checksum, from.windows};
}

using Outputs = std::vector<absl::StatusOr<Segments>>;

// Turns the outputs of those that do not take effect into errors.
void Publish(Cluster& cluster, std::span<const Rewrite> rewrites, Outputs& outputs) {
  std::vector<Proposal> swaps;
  for (size_t i = 0; i < rewrites.size(); ++i) {
    if (!outputs[i].ok()) continue;
    const Counter& counter = *rewrites[i].counter;
    internal::Step& step =
        swaps
            .emplace_back(Cluster::Propose(Naming(counter.incarnation),
                                           {.segments = *outputs[i], .table = counter.table}, {}))
            .step;
    AddNames(rewrites[i].inputs, *step.mutable_replaced());
    step.set_epoch(rewrites[i].inputs.epoch);
  }
  const absl::StatusOr<std::vector<bool>> taken = cluster.Commit(std::move(swaps));
  for (size_t next = 0; absl::StatusOr<Segments>& output : outputs) {
    if (!output.ok() || (taken.ok() && (*taken)[next++])) continue;
    output = taken.ok() ? Conflict() : taken.status();
  }
}

void Publish(std::span<const Rewrite> rewrites, const Outputs& outputs) {
  for (size_t i = 0; i < rewrites.size(); ++i) {
    if (!outputs[i].ok()) continue;
    rewrites[i].counter->table->ChangeHistory(
        [&](History& history) { history.Replace(rewrites[i].inputs, *outputs[i]); });
  }
}

absl::Status RunBatch(Catalog& catalog, std::span<Rewrite> rewrites, const Interrupted& interrupted,
                      Rewritten done) {
  const std::unique_ptr<SegmentOutput> batch = catalog.NewOutput(rewrites.front().is_move);
  ReadAhead ahead;
  for (const Rewrite& rewrite : rewrites) {
    if (!rewrite.is_move) continue;
    const SegmentPlace& place = rewrite.inputs.segments.front().item->place;
    ahead.Add(place, {0, place.bytes});
  }
  ahead.Start();
  Outputs outputs;
  std::vector<SegmentPlace> moved(rewrites.size());
  const auto write = [&](const Rewrite& rewrite, SegmentPlace& place) -> absl::StatusOr<Segments> {
    if (interrupted) HEADCOUNT_TRY(interrupted());
    if (rewrite.is_move) {
      HEADCOUNT_ASSIGN(place, Copy(rewrite.inputs.segments.front().item->place, *batch));
      return Segments();
    }
    Table& table = *rewrite.counter->table;
    ExtractQuery query = table.OwnCells(std::make_shared<History>(rewrite.inputs));
    query.by.resize(rewrite.dimensions);
    query.interrupted = interrupted;
    return table.WriteSegments(std::move(query),
                               {rewrite.counter->partition_seconds(), batch.get()});
  };
  for (size_t i = 0; i < rewrites.size(); ++i) {
    if (!outputs.emplace_back(write(rewrites[i], moved[i])).ok() && batch) batch->Abandon();
  }
  const absl::Status finished = batch ? batch->Finish() : absl::OkStatus();

  for (size_t i = 0; i < rewrites.size(); ++i) {
    const Rewrite& rewrite = rewrites[i];
    if (!finished.ok()) outputs[i] = finished;
    if (outputs[i].ok() && rewrite.is_move) {
      const auto opened = rewrite.counter->table->OpenSegment(moved[i]);
      outputs[i] = opened.ok() ? absl::StatusOr<Segments>({*opened}) : opened.status();
    }
  }
  Cluster* cluster = catalog.cluster();
  cluster != nullptr ? Publish(*cluster, rewrites, outputs) : Publish(rewrites, outputs);

  absl::Status status;
  for (size_t i = 0; i < rewrites.size(); ++i) {
    done(std::exchange(rewrites[i], {}), outputs[i]);
    status.Update(outputs[i].status());
  }
  return status;
}

}  // namespace

absl::Status RunRewrites(Catalog& catalog, std::vector<Rewrite> rewrites,
                         const Interrupted& interrupted, Rewritten done) {
  absl::Status status;
  for (std::span rest = rewrites; !rest.empty();) {
    size_t count = 0;
    for (uint64_t cells = 0; count < rest.size() && cells < kCellsPerBatch; ++count) {
      cells += CellsOf(rest[count].inputs);
    }
    status.Update(RunBatch(catalog, rest.first(count), interrupted, done));
    rest = rest.subspan(count);
  }
  return status;
}

void PlanFlushes(const Catalog& catalog, const std::shared_ptr<Counter>& counter,
                 const History& history, std::vector<Rewrite>& rewrites) {
  const uint64_t most = catalog.engine().budget().limit() / 4096;
  std::optional<uint64_t> cells;
  for (const auto& table : history.frozen) {
    if (!cells || *cells + table.item->cells > std::min(most, kCellsPerBatch)) {
      rewrites.push_back({counter, history.Emptied()});
      cells = 0;
    }
    rewrites.back().inputs.frozen.push_back(table);
    *cells += table.item->cells;
  }
}

absl::StatusOr<Segments> WriteSegments(const Catalog& catalog, Table& table, ExtractQuery query,
                                       int64_t partition_seconds) {
  const std::unique_ptr<SegmentOutput> output = catalog.NewOutput();
  HEADCOUNT_ASSIGN(Segments segments,
                   table.WriteSegments(std::move(query), {partition_seconds, output.get()}));
  if (output != nullptr) HEADCOUNT_TRY(output->Finish());
  return segments;
}

}  // namespace headcount::server
