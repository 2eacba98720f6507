// The producers of a folder's files and of a topic's partitions, whose input says all about their
// rows, so that they need no checksums.
#pragma once

#include "client/command/commands.h"

namespace headcount::command {

// A position that no row has, by which a producer can bear a mark.
inline constexpr Positions kMark{uint64_t{1} << 62, (uint64_t{1} << 62) + 1};

absl::StatusOr<std::unique_ptr<client::Writer>> OpenProducer(const Context& context,
                                                             client::WriterOptions options);
// Has the server forget the producer, and opens it again for this input. Another run may be
// quicker, so it can still turn out to have other input.
absl::Status Renew(const Context& context, const std::string& input,
                   std::unique_ptr<client::Writer>& writer);

// Without the mark.
std::vector<Positions> AppliedFrom(const client::Writer& writer, uint64_t first);
// Applies positions that have no rows, and waits for that.
absl::Status Cover(client::Writer& writer, Positions range);

uint64_t LengthOf(std::span<const Positions> ranges);

}  // namespace headcount::command
