// Any bytes are safe to decode as a batch, and whatever passes inspection is counted whole.
#include "server/ingest/batch_decoder.h"
#include "tests/fuzz/harness.h"

// The first byte chooses the schema.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headcount;
  server::Envelope envelope;
  std::pmr::monotonic_buffer_resource memory;
  if (size == 0 || !OpenEnvelope({Column::Bytes(data + 1), size - 1}, memory, envelope).ok())
    return 0;

  Schema schema{.key_type = static_cast<KeyType>(data[0] % 3), .precision = 4};
  if ((data[0] & 4) != 0) schema.dimensions.push_back({"a"});
  if ((data[0] & 8) != 0) schema.dimensions.push_back({"b", LabelType::kInt});
  if ((data[0] & 16) != 0) schema.window_seconds = 60;
  if ((data[0] & 32) != 0) schema.value_decimals = 2;
  const absl::StatusOr<Batch> batch = DecodeColumns(envelope, schema, memory);
  if (!batch.ok()) return 0;

  CountQuery query;
  query.side.sources = {{fuzz::NewTable(schema)}};
  const absl::StatusOr<Skipped> skipped = query.side.sources[0].table->Add(*batch);
  const uint64_t rows = skipped.ok() ? batch->rows() - skipped->expired - skipped->future : 0;
  fuzz::Require(fuzz::SmallEngine().Count(query)->rows[0].totals.events == rows,
                "a batch is counted whole or not at all");
  return 0;
}
