// Gives rows their positions, and leaves out those that are counted already.
#include "client/lanes.h"
#include "client/ledger.h"
#include "client/rows.h"
#include "common/id.h"
#include "common/status.h"
#include "proto/batch_encoder.h"

namespace headcount::client {
namespace {

// All the rows that a range of positions has.
struct Stretch {
  Rows rows;
  Positions range;
  std::vector<uint64_t> positions;  // Of each row. None if every position has a row.
  bool is_applied = false;

  size_t size() const { return rows.keys.rows; }
  size_t RowsBefore(uint64_t position) const {
    if (size() == range.end - range.first) return position - range.first;
    return std::ranges::lower_bound(positions, position) - positions.begin();
  }
  uint64_t PositionOf(size_t row) const {
    return row == size() ? range.end : positions.empty() ? range.first + row : positions[row];
  }

  // Its rows have an owner.
  Stretch Within(Positions part, bool is_part_applied) const {
    const size_t begin = RowsBefore(part.first);
    const size_t count = RowsBefore(part.end) - begin;
    Stretch cut{count > 0 ? Cut(rows, begin, count) : Rows(), part, {}, is_part_applied};
    if (!positions.empty()) cut.positions.assign_range(std::span(positions).subspan(begin, count));
    return cut;
  }

  // Within `part`, in order: each is all applied or all new.
  std::vector<Stretch> Split(Positions part, const RangeSet& applied) const {
    std::vector<Stretch> parts;
    for (const Positions& each : applied.Within(part)) parts.push_back(Within(each, true));
    for (const Positions& each : applied.Gaps(part)) parts.push_back(Within(each, false));
    std::ranges::sort(parts, {}, [](const Stretch& each) { return each.range.first; });
    return parts;
  }
};

template <typename Ranges>
RangeSet SetOf(const Ranges& ranges) {
  RangeSet set;
  for (const v1::Range& range : ranges) set.Add({range.first(), range.end()});
  return set;
}

// What a writer shares with its batches, which may outlast it.
struct Track : std::enable_shared_from_this<Track> {
  Track(Lanes& lanes, v1::Producer producer, bool has_checksums)
      : lanes(lanes), producer(std::move(producer)), has_checksums(has_checksums) {}

  const v1::Schema& schema() const { return producer.counter().schema(); }

  // Rows that are applied are sent only for their checksums, if at all.
  std::optional<Lanes::Parcel> Encode(const Stretch& stretch) {
    if (stretch.is_applied && !has_checksums) return std::nullopt;
    v1::Batch head;
    head.set_id(lanes.NewId());
    head.set_producer(producer.handle());
    head.mutable_positions()->set_first(stretch.range.first);
    head.mutable_positions()->set_end(stretch.range.end);
    head.set_value_decimals(schema().value_decimals());
    if (has_checksums) {
      head.set_checksums(stretch.is_applied ? v1::CHECKSUMS_ONLY : v1::CHECKSUMS_KEEP);
    }
    return Lanes::Parcel{head.id(), EncodeBatch(head, schema(), stretch.rows),
                         std::bind_front(&Track::Settle, shared_from_this(), stretch)};
  }

  // The rest need the lanes' lock.

  void Enqueue(const Stretch& stretch, std::optional<Lanes::Parcel> parcel) {
    if (!parcel) return ledger.Pass(stretch.range, stretch.size());
    ++open_batches;
    lanes.Enqueue(*std::move(parcel));
  }

  absl::Status Settle(const Stretch& stretch, const v1::Ack& ack) {
    --open_batches;
    if (ack.code() == 0) {
      ledger.Acknowledge(stretch.range, stretch.size(), ack);
    } else if (ack.applied_size() > 0) {
      for (const Stretch& part : stretch.Split(stretch.range, SetOf(ack.applied()))) {
        Enqueue(part, Encode(part));
      }
    } else {
      return Error(static_cast<absl::StatusCode>(ack.code()),
                   "the batch that starts at row {} was refused: {}", stretch.range.first,
                   ack.message());
    }
    return absl::OkStatus();
  }

  Lanes& lanes;
  const v1::Producer producer;
  const bool has_checksums;
  Ledger ledger;
  size_t open_batches = 0;
};

class StreamWriter : public Writer {
 public:
  StreamWriter(std::shared_ptr<const Connection> connection, WriterOptions options,
               const v1::Producer& producer, bool is_named)
      : connection_(std::move(connection)),
        options_(std::move(options)),
        is_named_(is_named),
        lanes_(options_.beside != nullptr
                   ? dynamic_cast<const StreamWriter&>(*options_.beside).lanes_
                   : std::make_shared<Lanes>(connection_, options_)),
        track_(std::make_shared<Track>(
            *lanes_, producer, options_.checksums.value_or(is_named) && producer.has_checksums())),
        applied_(SetOf(producer.applied())),
        builder_(track_->schema()) {}

  absl::Status Write(const Rows& rows) override {
    HEADCOUNT_TRY(CheckRows(rows, track_->schema()));
    HEADCOUNT_TRY(SendHeld());
    return SendNext(rows);
  }

  absl::Status WriteAt(const Rows& rows, std::span<const uint64_t> positions,
                       Positions range) override {
    if (track_->has_checksums) return Invalid("rows with positions need checksums off");
    if (positions.size() != rows.keys.rows || range.first > range.end ||
        std::ranges::adjacent_find(positions, std::greater_equal()) != positions.end() ||
        (!positions.empty() &&
         (positions.front() < range.first || positions.back() >= range.end))) {
      return Invalid("positions: give one for each row, ascending and within the range");
    }
    if (!positions.empty()) HEADCOUNT_TRY(CheckRows(rows, track_->schema()));
    HEADCOUNT_TRY(SendHeld());
    return Send({rows, range, {std::from_range, positions}});
  }

  absl::Status Add(const Event& event) override {
    HEADCOUNT_TRY(builder_.Add(event));
    return builder_.bytes() < options_.batch_bytes ? absl::OkStatus() : SendHeld();
  }

  absl::Status Flush() override {
    HEADCOUNT_TRY(SendHeld());
    return Drain(false);
  }

  absl::Status Close() override {
    HEADCOUNT_TRY(SendHeld());
    HEADCOUNT_TRY(Drain(true));
    if (is_named_) return absl::OkStatus();
    // Every row is counted, and the server forgets an idle producer by itself.
    Options once = connection_->options();
    once.retry = {};
    std::ignore = ForgetOver(Connection(once, connection_->servers()));
    return absl::OkStatus();
  }

  absl::Status Forget() override { return ForgetOver(*connection_); }

  bool is_behind() const override { return !applied_.Within({position_, UINT64_MAX}).empty(); }
  const std::string& id() const override { return options_.id; }
  const std::string& input() const override { return track_->producer.input(); }
  RangeSet applied() const override {
    RangeSet all = applied_;
    const Lanes::Lock lock = lanes_->Hold();
    for (const Positions& range : track_->ledger.covered().Within()) all.Add(range);
    return all;
  }
  Report report() const override {
    const Lanes::Lock lock = lanes_->Hold();
    return track_->ledger.report();
  }

 private:
  absl::Status ForgetOver(const Connection& connection) const {
    v1::CloseProducerRequest request;
    request.set_handle(track_->producer.handle());
    return connection.Call(&Connection::Stub::CloseProducer, request).status();
  }

  absl::Status SendHeld() {
    if (builder_.rows() == 0) return absl::OkStatus();
    const absl::Status status = SendNext(builder_.View());
    builder_.Clear();
    return status;
  }

  absl::Status SendNext(const Rows& rows) {
    return Send({rows, {position_, position_ + rows.keys.rows}});
  }

  absl::Status Send(const Stretch& all) {
    HEADCOUNT_TRY(mismatch_);
    position_ = all.range.first;
    for (size_t row = 0; position_ < all.range.end;) {
      if (row < all.size()) row += RowsWithin(all.rows, row, options_.batch_bytes);
      const uint64_t first = std::exchange(position_, all.PositionOf(row));
      for (const Stretch& part : all.Split({first, position_}, applied_)) {
        // No new row goes out until those before it are known to be the same as last time.
        if (!part.is_applied && std::exchange(has_passed_rows_, false)) HEADCOUNT_TRY(Drain(false));
        has_passed_rows_ |= part.is_applied;
        std::optional<Lanes::Parcel> parcel = track_->Encode(part);
        Lanes::Lock lock = lanes_->Hold();
        HEADCOUNT_TRY(lanes_->AwaitRoom(lock));
        track_->Enqueue(part, std::move(parcel));
        lanes_->Widen();
      }
    }
    return absl::OkStatus();
  }

  // Waits for every ack, and has the server compare the rows that it had before.
  absl::Status Drain(bool is_whole) {
    HEADCOUNT_TRY(mismatch_);
    Lanes::Lock lock = lanes_->Hold();
    HEADCOUNT_TRY(lanes_->Await(lock, [&] { return track_->open_batches == 0; }));
    if (!track_->ledger.needs_check() && !(is_whole && is_behind())) return absl::OkStatus();
    v1::CheckProducerRequest request = track_->ledger.CheckRequest();
    request.set_handle(track_->producer.handle());
    request.set_is_whole(is_whole);
    lock.unlock();
    const auto reply = connection_->Call(&Connection::Stub::CheckProducer, request);
    lock.lock();
    if (reply.ok()) track_->ledger.Checked(*reply);
    return mismatch_ = reply.status();
  }

  const std::shared_ptr<const Connection> connection_;
  const WriterOptions options_;
  const bool is_named_;
  const std::shared_ptr<Lanes> lanes_;
  const std::shared_ptr<Track> track_;

  const RangeSet applied_;  // When it was opened.
  RowsBuilder builder_;
  uint64_t position_ = 0;
  bool has_passed_rows_ = false;  // That were applied, since the last new ones.
  absl::Status mismatch_;         // Why they could not be confirmed as the same.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> NewWriter(std::shared_ptr<const Connection> connection,
                                                  const std::string& counter,
                                                  WriterOptions options) {
  const bool is_named = !options.id.empty();
  if (!is_named) options.id = kUnnamedPrefix + IdText(NewId());
  options.batch_bytes = std::clamp<size_t>(options.batch_bytes, 1, size_t{8} << 20);
  v1::OpenProducerRequest request;
  request.set_counter(counter);
  request.set_name(options.id);
  request.set_input(options.input);
  request.set_any_input(options.any_input);
  request.set_temporary(!is_named || options.is_temporary);
  HEADCOUNT_ASSIGN(const auto producer, connection->Call(&Connection::Stub::OpenProducer, request));
  return std::make_unique<StreamWriter>(std::move(connection), std::move(options), producer,
                                        is_named);
}

}  // namespace headcount::client
