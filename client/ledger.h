// What has become of a writer's rows, in this run and in earlier ones.
#pragma once

#include "client/writer.h"
#include "common/checksums.h"
#include "headcount/v1/headcount.pb.h"

namespace headcount::client {

class Ledger {
 public:
  const Report& report() const { return report_; }
  // Whether rows were found to be applied already, and the server has yet to compare them.
  bool needs_check() const { return needs_check_; }

  const RangeSet& covered() const { return covered_; }

  // Rows that were applied before, and are not sent.
  void Pass(Positions positions, size_t rows) {
    covered_.Add(positions);
    report_.already_counted += rows;
    needs_check_ = true;
  }

  void Acknowledge(Positions positions, size_t rows, const v1::Ack& ack) {
    AddChecksums(ack.checksums(), checksums_);
    ack.repeat() ? Pass(positions, rows) : covered_.Add(positions);
    report_.counted += ack.counted();
    if (ack.repeat()) report_.already_counted -= ack.skipped_expired() + ack.skipped_future();
    report_.skipped_expired += ack.skipped_expired();
    report_.skipped_future += ack.skipped_future();
    report_.absent_dimensions.insert(ack.absent_dimensions().begin(),
                                     ack.absent_dimensions().end());
  }

  v1::CheckProducerRequest CheckRequest() const {
    v1::CheckProducerRequest request;
    for (const Positions& positions : covered_.Within()) {
      v1::Range& range = *request.add_positions();
      range.set_first(positions.first);
      range.set_end(positions.end);
    }
    request.mutable_checksums()->Add(checksums_.begin(), checksums_.end());
    return request;
  }

  // Rows that an earlier run had skipped were never counted.
  void Checked(const v1::CheckProducerResponse& reply) {
    needs_check_ = false;
    const auto move = [&](uint64_t ever, uint64_t& skipped) {
      const uint64_t rows = std::min(ever - std::min(ever, skipped), report_.already_counted);
      report_.already_counted -= rows;
      skipped += rows;
    };
    move(reply.skipped_expired(), report_.skipped_expired);
    move(reply.skipped_future(), report_.skipped_future);
  }

 private:
  Report report_;
  RangeSet covered_;
  Checksums checksums_;
  bool needs_check_ = false;
};

}  // namespace headcount::client
