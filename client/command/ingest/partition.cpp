#include "client/command/ingest/partition.h"

#include "client/command/ingest/producer.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {

absl::Status Partition::Open(const Context& context, const std::string& identity,
                             const client::Writer* beside) {
  const client::WriterOptions options{.id = fmt::format("kafka/{}/{}", topic, number),
                                      .input = identity,
                                      .any_input = true,
                                      .beside = beside};
  HEADCOUNT_ASSIGN(writer, OpenProducer(context, options));
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Partition::Resume(const Context& context, const std::string& identity,
                                           Positions extent) {
  const KafkaArguments& flags = context.arguments.kafka;
  const std::string name = fmt::format("partition {} of {}", number, Quoted(topic));
  const auto is_other = [&] {
    return writer->input() != identity || !AppliedFrom(*writer, extent.end).empty();
  };
  if (is_other() && (flags.is_new_topic || writer->applied().size() == 0)) {
    if (flags.is_new_topic) Say(name + " is counted from its start, as a new one");
    HEADCOUNT_TRY(Renew(context, identity, writer));
  }
  if (is_other()) {
    return Error(
        absl::StatusCode::kFailedPrecondition,
        "{} is not the one that was counted: {}. If the topic was re-created, run once "
        "with --new-topic, which counts all that it holds now",
        name,
        writer->input() != identity
            ? fmt::format("the ids of its cluster and topic were {}, and are now {}",
                          Quoted(writer->input()), Quoted(identity))
            : fmt::format("it ends at offset {}, and those up to {} were counted. If Kafka has "
                          "only lost its latest messages, --new-topic would count the others twice",
                          extent.end, AppliedFrom(*writer, 0).back().end));
  }

  const RangeSet applied = writer->applied();
  const bool has_begun = applied.size() > 0;
  is_new = AppliedFrom(*writer, extent.first).empty();
  const uint64_t lost = has_begun ? LengthOf(applied.Gaps({0, extent.first})) : 0;
  if (lost > 0) {
    const std::string loss = fmt::format(
        "Kafka has dropped {} offsets of {} that were never counted; it now starts at {}", lost,
        name, extent.first);
    if (!flags.accepts_gap) {
      return Error(absl::StatusCode::kDataLoss,
                   "{}. To go on without them, run once with --accept-gap", loss);
    }
    Say(loss);
  }
  // On its own, and first, so that from now on any gap below Kafka's start is a loss.
  if (!has_begun || lost > 0) {
    HEADCOUNT_TRY(Cover(*writer, extent.first > 0 ? Positions{0, extent.first} : kMark));
  }
  next = sent_to = applied.Gaps({extent.first, UINT64_MAX}).front().first;
  end = extent.end;
  return lost;
}

absl::Status Partition::Send() {
  if (next == sent_to) return absl::OkStatus();
  const absl::Status status =
      writer->WriteAt(batch.Take(), offsets, {std::exchange(sent_to, next), next});
  offsets.clear();
  return status;
}

}  // namespace headcount::command
