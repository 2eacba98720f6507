#include "server/ingest/batch_check.h"

#include <numeric>

#include "common/status.h"
#include "server/ingest/batch_decoder.h"
#include "server/ingest/row_checksums.h"

namespace headcount::server {

absl::Status CheckBatch(const Catalog& catalog, std::string_view message, CheckedBatch& checked) {
  checked.read_at = catalog.version();
  Envelope envelope;
  const absl::Status opened = OpenEnvelope(message, *checked.memory, envelope);
  checked.ack.set_id(envelope.id);
  HEADCOUNT_TRY(opened);
  if (envelope.producer.empty()) {
    if (envelope.positions) return Invalid("positions: they need a producer");
    HEADCOUNT_ASSIGN(checked.counter, catalog.Find(envelope.counter));
  } else {
    HEADCOUNT_ASSIGN(const Handle handle, Handle::Parse(envelope.producer));
    if (handle.store != catalog.store()) {
      return absl::FailedPreconditionError(
          "producer: it was opened on another store, as before a restart of a server that keeps "
          "nothing on disk");
    }
    HEADCOUNT_ASSIGN(checked.counter, catalog.Find(handle.incarnation));
    if (!envelope.counter.empty() && envelope.counter != checked.counter->name) {
      return Invalid("counter: the producer belongs to {}", Quoted(checked.counter->name));
    }
    checked.producer = handle.producer;
    checked.positions = envelope.positions.value_or(Positions());
    if (checked.positions.first >= checked.positions.end) {
      return Invalid("positions: a producer's batch needs a range that ends after it starts");
    }
  }

  const Schema& schema = checked.counter->schema();
  Batch& batch = checked.batch;
  HEADCOUNT_ASSIGN(batch, DecodeColumns(envelope, schema, *checked.memory));
  batch.now = catalog.clock().Now();
  // Such rows would be counted in a window that no query reads.
  if (batch.now < checked.counter->watermark &&
      (batch.times.absent() || batch.times.present != nullptr)) {
    return absl::FailedPreconditionError(
        "times: the server's clock is behind the counter's expired windows, so rows without a time "
        "have no window; if the clock was wrong before, create the counter anew");
  }
  batch.oldest = std::max(batch.oldest, checked.counter->watermark.load());
  batch.newest = batch.now + kFutureSeconds;
  HEADCOUNT_ASSIGN(const Skipped skipped, Inspect(schema, batch));
  if (envelope.checksums != v1::CHECKSUMS_NONE) {
    if (!v1::Checksums_IsValid(static_cast<int>(envelope.checksums)))
      return Invalid("checksums is unknown");
    if (checked.producer == 0 || checked.positions.end - checked.positions.first != batch.rows()) {
      return Invalid("checksums: they need a producer, and one position for each row");
    }
    const Checksums sums = ChecksumsOf(batch, schema.first_dimensions(), checked.positions.first);
    checked.ack.mutable_checksums()->Add(sums.begin(), sums.end());
    checked.wants_only_checksums = envelope.checksums == v1::CHECKSUMS_ONLY;
    checked.ack.set_repeat(checked.wants_only_checksums);
    if (checked.wants_only_checksums) return absl::OkStatus();
  }
  if (const std::string_view key = envelope.idempotency_key; !key.empty()) {
    if (checked.producer != 0 || key.size() > kMaxBatchKeyBytes) {
      return Invalid("idempotency_key: it has at most {} bytes, and takes a producer's place",
                     kMaxBatchKeyBytes);
    }
    const Checksums sums =
        batch.rows() == 0 ? Checksums() : ChecksumsOf(batch, schema.first_dimensions(), 0);
    checked.key = BatchKey::Of(key, std::reduce(sums.begin(), sums.end()));
  }
  Tally(skipped, batch.rows(), checked.ack);
  for (size_t d = schema.first_dimensions(); d < batch.labels.size() && batch.rows() > 0; ++d) {
    if (batch.labels[d].absent()) checked.ack.add_absent_dimensions(schema.dimensions[d].name);
  }
  return absl::OkStatus();
}

}  // namespace headcount::server
