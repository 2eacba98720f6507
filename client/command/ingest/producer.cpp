#include "client/command/ingest/producer.h"

#include "client/command/ingest/run.h"
#include "common/id.h"
#include "common/status.h"

namespace headcount::command {

absl::StatusOr<std::unique_ptr<client::Writer>> OpenProducer(const Context& context,
                                                             client::WriterOptions options) {
  options.stop = &is_interrupted;
  options.checksums = false;
  options.is_temporary = options.id.starts_with(kUnnamedPrefix);
  return context.patient.OpenWriter(context.arguments.counters[0], options);
}

absl::Status Renew(const Context& context, const std::string& input,
                   std::unique_ptr<client::Writer>& writer) {
  HEADCOUNT_TRY(writer->Forget());
  const client::WriterOptions options{
      .id = writer->id(), .input = input, .any_input = true, .beside = writer.get()};
  HEADCOUNT_ASSIGN(writer, OpenProducer(context, options));
  return absl::OkStatus();
}

std::vector<Positions> AppliedFrom(const client::Writer& writer, uint64_t first) {
  return writer.applied().Within({first, kMark.first});
}

absl::Status Cover(client::Writer& writer, Positions range) {
  HEADCOUNT_TRY(writer.WriteAt({}, {}, range));
  return writer.Flush();
}

uint64_t LengthOf(std::span<const Positions> ranges) {
  uint64_t length = 0;
  for (const auto [first, end] : ranges) length += end - first;
  return length;
}

}  // namespace headcount::command
