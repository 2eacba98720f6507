#include "client/lanes.h"

#include "common/host.h"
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

WriterOptions WithConnections(WriterOptions options, size_t servers) {
  if (options.connections == 0) {
    options.connections = std::clamp<size_t>(std::max<size_t>(HostCores() / 2, servers), 1, 8);
  }
  return options;
}

}  // namespace

Lanes::Lanes(std::shared_ptr<const Connection> connection, WriterOptions options)
    : connection_(std::move(connection)),
      options_(WithConnections(std::move(options), servers().count())),
      backoff_(connection_->options(), servers().count()) {}

Lanes::~Lanes() {
  std::unique_lock lock(mutex_);
  is_ending_ = true;
  for (const Lane& lane : lanes_) {
    if (lane.call != nullptr) lane.call->TryCancel();
  }
  lock.unlock();
  sendable_.notify_all();
  for (Lane& lane : lanes_) lane.sender.join();
}

// How full the window is.
double Lanes::Share() const {
  return std::max(static_cast<double>(open_bytes_) / kWindowBytes,
                  static_cast<double>(open_batches_) / kWindowBatches) /
         static_cast<double>(options_.connections);
}

absl::Status Lanes::AwaitRoom(Lock& lock) {
  return Await(lock, [&, share = Share() < 1 ? 1 : kResumingShare] { return Share() < share; });
}

void Lanes::Enqueue(Parcel parcel) {
  if (open_batches_ == 0) progressed_ = SteadyClock::now();
  open_bytes_ += parcel.bytes.Length();
  ++open_batches_;
  queue_.push_back(std::move(parcel));
  sendable_.notify_one();
}

absl::Status Lanes::Await(Lock& lock, absl::FunctionRef<bool()> condition) {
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

void Lanes::Widen() {
  if (queue_.size() <= lanes_.size() || lanes_.size() >= options_.connections) return;
  Lane& lane = lanes_.emplace_back();
  lane.place = servers().current + lanes_.size() - 1;
  lane.sender = std::thread([this, &lane] {
    std::unique_lock lock(mutex_);
    while (AwaitBatch(lock, lane)) RunStream(lock, lane);
  });
}

// False if the lane should stop sending.
bool Lanes::AwaitBatch(Lock& lock, const Lane& lane) {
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
std::vector<grpc::ByteBuffer> Lanes::TakeSome(Lane& lane) {
  std::vector<grpc::ByteBuffer> messages;
  for (size_t bytes = 0; !queue_.empty() && bytes < kCorkedBytes; queue_.pop_front()) {
    const uint64_t id = queue_.front().id;
    Parcel& batch = lane.in_flight[id] = std::move(queue_.front());
    batch.sent = SteadyClock::now();
    bytes += messages.emplace_back(batch.bytes).Length();
  }
  return messages;
}

void Lanes::RunStream(Lock& lock, Lane& lane) {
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
  settled_.notify_all();
}

void Lanes::SetBack(const absl::Status& status) {
  if (IsTransient(status) && SteadyClock::now() < paused_until_) return;
  const auto pause = IsTransient(status) ? backoff_.Next(status) : std::nullopt;
  if (!pause) error_.Update(status);
  paused_until_ = SteadyClock::now() + pause.value_or(0ms);
  sendable_.notify_all();
}

void Lanes::Settle(Lane& lane, const v1::Ack& ack) {
  auto entry = lane.in_flight.extract(ack.id());
  absl::Status status(static_cast<absl::StatusCode>(ack.code()), ack.message());
  if (entry.empty()) return error_.Update(absl::InternalError("an ack came for no batch"));
  Parcel& batch = entry.mapped();
  if (ack.retryable()) {
    queue_.push_front(std::move(batch));
    servers().count() > 1 ? lane.refusal.Update(status) : SetBack(status);
    sendable_.notify_all();
    return settled_.notify_all();
  }
  progressed_ = SteadyClock::now();
  open_bytes_ -= batch.bytes.Length();
  --open_batches_;
  if (status.ok()) {
    backoff_.Reset();
    if (options_.on_ack)
      options_.on_ack(std::chrono::duration<double>(progressed_ - batch.sent).count());
  }
  error_.Update(batch.settle(ack));
  if (Share() < kResumingShare || !error_.ok()) settled_.notify_all();
}

}  // namespace headcount::client
