// Batches wait in one queue. Each lane is a connection with a thread that sends from the queue and
// one that reads acks. A batch that must be sent again goes back to the front, and sending pauses.
// Lanes start at different servers, and each moves on when its own fails.
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>

#include "client/batch_encoder.h"
#include "client/connection.h"
#include "client/ledger.h"
#include "client/rows.h"
#include "common/clock.h"
#include "common/host.h"
#include "common/id.h"
#include "common/range_set.h"
#include "common/status.h"

namespace headcount::client {
namespace {

using namespace std::chrono_literals;
using Stream = grpc::ClientReaderWriter<grpc::ByteBuffer, v1::Ack>;

// What may be unacknowledged, for each connection. It has to cover the time of a commit.
constexpr size_t kWindowBytes = size_t{32} << 20;
constexpr size_t kWindowBatches = 512;
// A caller that has filled it sleeps until this much is left, and is not woken for every ack.
constexpr double kResumingShare = 0.875;
constexpr size_t kCorkedBytes = size_t{128} << 10;
// A server that is connected but silent gets this long, or the retry period if that is longer.
constexpr auto kLeastPatience = 60s;
constexpr auto kPatienceWhenStopped = 2s;

struct Pending {
  Positions positions;  // The first is also the batch's id.
  Rows rows;
  grpc::ByteBuffer bytes;
  SteadyClock::time_point sent;
};

// Consecutive rows that are all applied already, or all new.
struct Part {
  Positions positions;
  bool is_applied;
};

std::vector<Part> PartsOf(Positions positions, const RangeSet& applied) {
  std::vector<Part> parts;
  for (const Positions& part : applied.Within(positions)) parts.push_back({part, true});
  for (const Positions& part : applied.Gaps(positions)) parts.push_back({part, false});
  std::ranges::sort(parts, {}, [](const Part& part) { return part.positions.first; });
  return parts;
}

struct Lane {
  size_t place = 0;  // Among the servers.
  grpc::ClientContext* call = nullptr;
  bool is_broken = false;
  absl::Status refusal;  // For which it is leaving its server.
  absl::flat_hash_map<uint64_t, Pending> in_flight;
  std::thread sender;
};

class StreamWriter : public Writer {
 public:
  StreamWriter(std::shared_ptr<const Connection> connection, WriterOptions options,
               v1::Producer producer, bool is_named)
      : connection_(std::move(connection)),
        options_(std::move(options)),
        producer_(std::move(producer)),
        is_named_(is_named),
        has_checksums_(options_.checksums.value_or(is_named) && producer_.has_checksums()),
        builder_(schema()),
        backoff_(connection_->options(), servers().count()) {
    for (const v1::Range& range : producer_.applied()) applied_.Add({range.first(), range.end()});
  }

  ~StreamWriter() override {
    std::unique_lock lock(mutex_);
    is_ending_ = true;
    for (const Lane& lane : lanes_) {
      if (lane.call != nullptr) lane.call->TryCancel();
    }
    lock.unlock();
    sendable_.notify_all();
    for (Lane& lane : lanes_) lane.sender.join();
  }

  absl::Status Write(const Rows& rows) override {
    HEADCOUNT_TRY(CheckRows(rows, schema()));
    HEADCOUNT_TRY(SendHeld());
    return Send(rows);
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
    v1::CloseProducerRequest request;
    request.set_handle(producer_.handle());
    // Every row is counted, and the server forgets an idle producer by itself.
    Options once = connection_->options();
    once.retry = 0s;
    std::ignore =
        Connection(once, connection_->servers()).Call(&Connection::Stub::CloseProducer, request);
    return absl::OkStatus();
  }

  bool is_behind() const override { return !applied_.Within({position_, UINT64_MAX}).empty(); }
  const std::string& id() const override { return options_.id; }
  Report report() const override {
    const std::lock_guard lock(mutex_);
    return ledger_.report();
  }

 private:
  const v1::Schema& schema() const { return producer_.counter().schema(); }

  const Servers& servers() const { return *connection_->servers(); }

  absl::Status SendHeld() {
    if (builder_.rows() == 0) return absl::OkStatus();
    const absl::Status status = Send(builder_.View());
    builder_.Clear();
    return status;
  }

  absl::Status Send(const Rows& rows) {
    for (size_t begin = 0, count = 0; begin < rows.keys.rows; begin += count) {
      count = RowsWithin(rows, begin, options_.batch_bytes);
      const uint64_t first = std::exchange(position_, position_ + count);
      for (const Part& part : PartsOf({first, position_}, applied_)) {
        // No new row goes out until those before it are known to be the same as last time.
        if (!part.is_applied && std::exchange(has_passed_rows_, false)) HEADCOUNT_TRY(Drain(false));
        has_passed_rows_ |= part.is_applied;
        std::optional<Pending> batch = Encode(rows, begin + (part.positions.first - first), part);
        std::unique_lock lock(mutex_);
        HEADCOUNT_TRY(
            Await(lock, [&, share = Share() < 1 ? 1 : kResumingShare] { return Share() < share; }));
        Enqueue(part, std::move(batch));
        if (queue_.size() > lanes_.size() && lanes_.size() < options_.connections) AddLane();
      }
    }
    return absl::OkStatus();
  }

  // Waits for every ack, and has the server compare the rows that it had before.
  absl::Status Drain(bool is_whole) {
    std::unique_lock lock(mutex_);
    HEADCOUNT_TRY(Await(lock, [&] { return open_batches_ == 0; }));
    if (!ledger_.needs_check() && !(is_whole && is_behind())) return absl::OkStatus();
    v1::CheckProducerRequest request = ledger_.CheckRequest();
    request.set_handle(producer_.handle());
    request.set_is_whole(is_whole);
    lock.unlock();
    const auto reply = connection_->Call(&Connection::Stub::CheckProducer, request);
    lock.lock();
    if (reply.ok()) ledger_.Checked(*reply);
    error_.Update(reply.status());
    return error_;
  }

  // Of the rows from `begin`. Those that are applied are sent only for their checksums, if at all.
  std::optional<Pending> Encode(const Rows& rows, size_t begin, Part part) const {
    if (part.is_applied && !has_checksums_) return std::nullopt;
    const auto [first, end] = part.positions;
    v1::Batch head;
    head.set_id(first);
    head.set_producer(producer_.handle());
    head.mutable_positions()->set_first(first);
    head.mutable_positions()->set_end(end);
    head.set_value_decimals(schema().value_decimals());
    if (has_checksums_)
      head.set_checksums(part.is_applied ? v1::CHECKSUMS_ONLY : v1::CHECKSUMS_KEEP);
    const Rows cut = Cut(rows, begin, end - first);
    return Pending{part.positions, cut, EncodeBatch(head, schema(), cut)};
  }

  // The rest need the mutex.

  // How full the window is.
  double Share() const {
    return std::max(static_cast<double>(open_bytes_) / kWindowBytes,
                    static_cast<double>(open_batches_) / kWindowBatches) /
           static_cast<double>(options_.connections);
  }

  void Enqueue(Part part, std::optional<Pending> batch) {
    if (!batch) return ledger_.Pass(part.positions);
    if (open_batches_ == 0) progressed_ = SteadyClock::now();
    open_bytes_ += batch->bytes.Length();
    ++open_batches_;
    queue_.push_back(*std::move(batch));
    sendable_.notify_one();
  }

  // After an error, it first waits for the batches in flight, so that the report is complete.
  template <typename Condition>
  absl::Status Await(std::unique_lock<std::mutex>& lock, Condition condition) {
    const auto patience =
        std::max<SteadyClock::duration>(connection_->options().retry, kLeastPatience);
    while (error_.ok() ? !condition() : open_batches_ > queue_.size()) {
      settled_.wait_for(lock, 100ms);
      const SteadyClock::duration silence = SteadyClock::now() - progressed_;
      if (options_.stop != nullptr && *options_.stop && silence > kPatienceWhenStopped) {
        error_.Update(absl::CancelledError("interrupted"));
        break;
      }
      if (silence > patience + 1s) {
        error_.Update(absl::DeadlineExceededError("the server has stopped acknowledging batches"));
        break;
      }
    }
    return error_;
  }

  void AddLane() {
    Lane& lane = lanes_.emplace_back();
    lane.place = servers().current + lanes_.size() - 1;
    lane.sender = std::thread([this, &lane] {
      std::unique_lock lock(mutex_);
      while (AwaitBatch(lock, lane)) RunStream(lock, lane);
    });
  }

  // False if the lane should stop sending.
  bool AwaitBatch(std::unique_lock<std::mutex>& lock, const Lane& lane) {
    while (!is_ending_ && !lane.is_broken && lane.refusal.ok()) {
      if (queue_.empty() || !error_.ok()) {
        sendable_.wait(lock);
      } else if (SteadyClock::now() < paused_until_) {
        sendable_.wait_until(lock, SteadyClock::time_point(paused_until_));
      } else {
        return true;
      }
    }
    return false;
  }

  // Small batches that are waiting share one write to the socket.
  std::vector<grpc::ByteBuffer> TakeSome(Lane& lane) {
    std::vector<grpc::ByteBuffer> messages;
    for (size_t bytes = 0; !queue_.empty() && bytes < kCorkedBytes; queue_.pop_front()) {
      const uint64_t id = queue_.front().positions.first;
      Pending& batch = lane.in_flight[id] = std::move(queue_.front());
      batch.sent = SteadyClock::now();
      bytes += messages.emplace_back(batch.bytes).Length();
    }
    return messages;
  }

  void RunStream(std::unique_lock<std::mutex>& lock, Lane& lane) {
    grpc::ClientContext context;
    connection_->Prepare(context);
    lane.call = &context;
    lock.unlock();
    // On a channel of its own, so that the client's queries do not queue behind batches.
    const std::shared_ptr<grpc::Channel> channel = servers().NewChannel(lane.place);
    const std::unique_ptr<Stream> stream(
        grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, v1::Ack>::Create(
            channel.get(), {kIngestMethod, grpc::internal::RpcMethod::BIDI_STREAMING}, &context));
    std::thread reader([&] {
      for (v1::Ack ack; stream->Read(&ack);) {
        const std::lock_guard relock(mutex_);
        Settle(lane, ack);
      }
      const std::lock_guard relock(mutex_);
      lane.is_broken = true;
      sendable_.notify_all();
    });

    lock.lock();
    for (bool is_written = true; is_written && AwaitBatch(lock, lane);) {
      const std::vector<grpc::ByteBuffer> messages = TakeSome(lane);
      lock.unlock();
      for (const grpc::ByteBuffer& message : messages) {
        grpc::WriteOptions options;
        if (&message != &messages.back()) options.set_buffer_hint();
        is_written = is_written && stream->Write(message, options);
      }
      lock.lock();
    }
    const bool is_closing = is_ending_;
    lock.unlock();
    stream->WritesDone();  // The server ends the stream once it has answered all.
    reader.join();
    const absl::Status ending = connection_->StatusOf(stream->Finish(), lane.place);
    if (!is_closing) connection_->servers()->Leave(lane.place);
    ++lane.place;
    lock.lock();
    absl::Status status = std::exchange(lane.refusal, {});
    status.Update(ending);
    status.Update(absl::UnavailableError("the server ended the stream"));

    lane.call = nullptr;
    lane.is_broken = false;
    for (auto& [id, batch] : std::exchange(lane.in_flight, {})) queue_.push_front(std::move(batch));
    if (!is_ending_ && !queue_.empty()) SetBack(status);
    settled_.notify_one();
  }

  void SetBack(const absl::Status& status) {
    if (IsTransient(status) && SteadyClock::now() < paused_until_) return;
    const auto pause = IsTransient(status) ? backoff_.Next(status) : std::nullopt;
    if (!pause) error_.Update(status);
    paused_until_ = SteadyClock::now() + pause.value_or(0ms);
    sendable_.notify_all();
  }

  void Settle(Lane& lane, const v1::Ack& ack) {
    auto entry = lane.in_flight.extract(ack.id());
    absl::Status status(static_cast<absl::StatusCode>(ack.code()), ack.message());
    if (entry.empty()) return error_.Update(absl::InternalError("an ack came for no batch"));
    Pending& batch = entry.mapped();
    if (ack.retryable()) {
      queue_.push_front(std::move(batch));
      servers().count() > 1 ? lane.refusal.Update(status) : SetBack(status);
      sendable_.notify_all();
      return settled_.notify_one();
    }
    progressed_ = SteadyClock::now();
    open_bytes_ -= batch.bytes.Length();
    --open_batches_;
    if (status.ok()) {
      backoff_.Reset();
      ledger_.Acknowledge(batch.positions, ack);
      if (options_.on_ack)
        options_.on_ack(std::chrono::duration<double>(progressed_ - batch.sent).count());
    } else if (ack.applied_size() > 0) {
      RangeSet applied;
      for (const v1::Range& range : ack.applied()) applied.Add({range.first(), range.end()});
      for (const Part& part : PartsOf(batch.positions, applied)) {
        Enqueue(part, Encode(batch.rows, part.positions.first - batch.positions.first, part));
      }
    } else {
      error_.Update(Error(status.code(), "the batch that starts at row {} was refused: {}",
                          batch.positions.first, ack.message()));
    }
    if (Share() < kResumingShare || !error_.ok()) settled_.notify_one();
  }

  const std::shared_ptr<const Connection> connection_;
  const WriterOptions options_;
  const v1::Producer producer_;
  const bool is_named_;
  const bool has_checksums_;

  // The caller's own.
  RangeSet applied_;
  RowsBuilder builder_;
  uint64_t position_ = 0;
  bool has_passed_rows_ = false;  // That were applied, since the last new ones.

  mutable std::mutex mutex_;
  std::condition_variable sendable_;
  std::condition_variable settled_;
  std::list<Lane> lanes_;
  std::deque<Pending> queue_;
  size_t open_batches_ = 0;  // Queued or in flight.
  size_t open_bytes_ = 0;
  Backoff backoff_;
  SteadyClock::time_point paused_until_;
  SteadyClock::time_point progressed_;
  Ledger ledger_;
  absl::Status error_;
  bool is_ending_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> NewWriter(std::shared_ptr<const Connection> connection,
                                                  const std::string& counter,
                                                  WriterOptions options) {
  const bool is_named = !options.id.empty();
  if (!is_named) options.id = kUnnamedPrefix + IdText(NewId());
  if (options.connections == 0) {
    options.connections =
        std::clamp<size_t>(std::max<size_t>(HostCores() / 2, connection->servers()->count()), 1, 8);
  }
  options.batch_bytes = std::clamp<size_t>(options.batch_bytes, 1, size_t{8} << 20);
  v1::OpenProducerRequest request;
  request.set_counter(counter);
  request.set_name(options.id);
  request.set_input(options.input);
  request.set_temporary(!is_named);
  HEADCOUNT_ASSIGN(auto producer, connection->Call(&Connection::Stub::OpenProducer, request));
  return std::make_unique<StreamWriter>(std::move(connection), std::move(options),
                                        std::move(producer), is_named);
}

}  // namespace headcount::client
