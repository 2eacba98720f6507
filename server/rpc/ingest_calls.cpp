#include "server/rpc/ingest_calls.h"

#include <future>

#include "proto/batch_encoder.h"
#include "proto/transport.h"
#include "server/rpc/calls.h"
#include "server/rpc/own_batch.h"

namespace headcount::server {
namespace {

using grpc::ByteBuffer;

grpc::Status Stopping() {
  return {grpc::StatusCode::UNAVAILABLE,
          "the server is stopping, or cannot tell whether a batch was committed"};
}

ByteBuffer Serialized(const v1::Ack& ack) {
  const grpc::Slice slice(ack.SerializeAsString());
  return {&slice, 1};
}

// The end of a call to which batches report. With no ack, the outcome is unknown.
class Sender {
 public:
  virtual ~Sender() = default;
  virtual void OnAdmitted() {}
  virtual void OnAnswer(const v1::Ack* ack) = 0;
};

class GrpcBatch : public IncomingBatch {
 public:
  // With no `method`, the sender keeps that metric itself.
  GrpcBatch(Node& node, MethodMetrics* method, Sender& sender, ByteBuffer& bytes)
      : node_(node), method_(method), sender_(sender) {
    bytes_.Swap(&bytes);
  }

  size_t size() const override { return bytes_.Length(); }

  void CopyTo(char* bytes) override {
    std::vector<grpc::Slice> slices;
    std::ignore = bytes_.Dump(&slices);
    for (const grpc::Slice& slice : slices) {
      bytes = std::copy(Column::Bytes(slice.begin()), Column::Bytes(slice.end()), bytes);
    }
  }

  void DropMessage() override { bytes_.Clear(); }
  void Admitted() override { sender_.OnAdmitted(); }

  void Answer(v1::Ack ack) override {
    Metrics& metrics = node_.metrics;
    const auto code = static_cast<absl::StatusCode>(ack.code());
    const uint64_t skipped = ack.skipped_expired() + ack.skipped_future();
    if (code != absl::StatusCode::kOk) {
      metrics.CountRefusal(code);
    } else if (ack.repeat()) {
      metrics.repeats.Increment();
    } else {
      metrics.events.Increment(static_cast<double>(ack.counted()));
      metrics.batch_rows.Observe(static_cast<double>(ack.counted() + skipped));
    }
    if (skipped > 0 && !ack.repeat()) {
      metrics.skipped_expired.Increment(static_cast<double>(ack.skipped_expired()));
      metrics.skipped_future.Increment(static_cast<double>(ack.skipped_future()));
    }
    if (method_ != nullptr) method_->Observe(code, received);
    sender_.OnAnswer(&ack);
  }

  void Abandon() override { sender_.OnAnswer(nullptr); }

 private:
  Node& node_;
  MethodMetrics* method_;
  Sender& sender_;
  ByteBuffer bytes_;
};

// It finishes only when every batch has been answered, so it outlives them all.
class StreamReactor : public grpc::ServerBidiReactor<ByteBuffer, ByteBuffer>, public Sender {
 public:
  StreamReactor(grpc::CallbackServerContext& context, Node& node, MethodMetrics& method,
                absl::Status status)
      : context_(context), node_(node), method_(method) {
    if (++node.streams > kMaxStreams && status.ok()) {
      status = Error(absl::StatusCode::kResourceExhausted,
                     "a server takes at most {} ingest streams", kMaxStreams);
      method.Observe(status.code(), SteadyClock::now());
    }
    Update([&] {
      status_ = ToGrpc(status);
      has_ended_ = !status.ok();
    });
  }

  void OnReadDone(bool ok) override {
    Update([&] {
      has_ended_ |= !ok;
      is_reading_ = ok;  // Until the batch is admitted.
      unanswered_ += ok ? 1 : 0;
    });
    if (ok) node_.pipeline->Submit(std::make_unique<GrpcBatch>(node_, &method_, *this, incoming_));
  }

  void OnWriteDone(bool ok) override {
    Update([&] {
      is_writing_ = false;
      is_broken_ |= !ok;
    });
  }

  void OnDone() override {
    --node_.streams;
    delete this;
  }

 private:
  void OnAdmitted() override {
    Update([&] { is_reading_ = false; });
  }

  void OnAnswer(const v1::Ack* ack) override {
    // The stream cannot finish while a read waits, and the client may have no more to send.
    if (ack == nullptr) context_.TryCancel();
    Update([&] {
      --unanswered_;
      if (ack != nullptr) return acks_.push_back(Serialized(*ack));
      status_ = Stopping();
      has_ended_ = true;
    });
  }

  // Makes a change, and starts whatever has become possible. Each operation that is started keeps
  // the reactor alive until the next is, since it cannot finish while they are marked as running.
  template <typename Change>
  void Update(Change change) {
    std::unique_lock lock(mutex_);
    change();
    if (is_broken_) acks_.clear();
    const bool reads =
        !is_reading_ && !has_ended_ && !is_broken_ && unanswered_ + acks_.size() < kMaxUnreadAcks;
    const bool writes = !is_writing_ && !acks_.empty();
    is_reading_ |= reads;
    is_writing_ |= writes;
    grpc::WriteOptions options;
    if (writes) {
      outgoing_.Swap(&acks_.front());
      acks_.pop_front();
      if (!acks_.empty()) options.set_buffer_hint();
    }
    const bool finishes = !is_reading_ && !is_writing_ && unanswered_ == 0;
    lock.unlock();
    if (writes) StartWrite(&outgoing_, options);
    if (reads) StartRead(&incoming_);
    if (finishes) Finish(status_);
  }

  grpc::CallbackServerContext& context_;
  Node& node_;
  MethodMetrics& method_;
  ByteBuffer incoming_;
  ByteBuffer outgoing_;

  std::mutex mutex_;
  std::deque<ByteBuffer> acks_;
  size_t unanswered_ = 0;
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool has_ended_ = false;
  bool is_broken_ = false;
  grpc::Status status_;
};

class UnaryReactor : public grpc::ServerUnaryReactor, public Sender {
 public:
  UnaryReactor(grpc::CallbackServerContext& context, ByteBuffer& reply)
      : context_(context), reply_(reply) {}

  void OnAnswer(const v1::Ack* ack) override {
    if (ack == nullptr) return Finish(Stopping());
    if (ack->code() == 0) {
      reply_ = Serialized(*ack);
      return Finish(grpc::Status::OK);
    }
    // Trailers are limited to 8 KiB. A client that trims these ranges hears of the rest next time.
    constexpr int kMostRanges = 100;
    v1::Ack trailer = *ack;
    if (const int excess = ack->applied_size() - kMostRanges; excess > 0) {
      trailer.mutable_applied()->DeleteSubrange(kMostRanges, excess);
    }
    context_.AddTrailingMetadata(kAckTrailer, trailer.SerializeAsString());
    Finish({static_cast<grpc::StatusCode>(ack->code()), ack->message()});
  }

  void OnDone() override { delete this; }

 private:
  grpc::CallbackServerContext& context_;
  ByteBuffer& reply_;
};

class Waiter : public Sender {
 public:
  void OnAnswer(const v1::Ack* ack) override {
    // The waiter may be gone as soon as the value is set.
    std::promise own = std::move(answer);
    own.set_value(ack != nullptr ? std::optional(*ack) : std::nullopt);
  }

  std::promise<std::optional<v1::Ack>> answer;
};

}  // namespace

absl::StatusOr<v1::Ack> IngestOwnBatch(Node& node, const v1::Batch& head, const v1::Schema& schema,
                                       const Columns& rows) {
  ByteBuffer bytes = EncodeBatch(head, schema, rows);
  if (bytes.Length() > kMaxMessageBytes || rows.keys.rows > kMaxBatchRows) {
    return Error(absl::StatusCode::kOutOfRange,
                 "a body has at most {} rows, whose columns take at most {}; send smaller ones",
                 kMaxBatchRows, FormatBytes(kMaxMessageBytes));
  }
  Waiter waiter;
  std::future answer = waiter.answer.get_future();
  node.pipeline->Submit(std::make_unique<GrpcBatch>(node, nullptr, waiter, bytes));
  const std::optional<v1::Ack> ack = answer.get();
  if (!ack) return FromGrpc(Stopping());
  if (ack->code() == 0) return *ack;
  return absl::Status(static_cast<absl::StatusCode>(ack->code()), ack->message());
}

grpc::ServerBidiReactor<ByteBuffer, ByteBuffer>* IngestCalls::Stream(
    grpc::CallbackServerContext& context) {
  return new StreamReactor(
      context, node_, streamed_,
      node_.Authorize(kStreamed, Role::kWrite, Header(context, "authorization")));
}

grpc::ServerUnaryReactor* IngestCalls::Unary(grpc::CallbackServerContext& context,
                                             const ByteBuffer& batch, ByteBuffer& reply) {
  auto* reactor = new UnaryReactor(context, reply);
  const absl::Status allowed =
      node_.Authorize(kUnary, Role::kWrite, Header(context, "authorization"));
  if (allowed.ok()) {
    ByteBuffer bytes = batch;
    node_.pipeline->Submit(std::make_unique<GrpcBatch>(node_, &unary_, *reactor, bytes));
  } else {
    reactor->Finish(ToGrpc(allowed));
  }
  return reactor;
}

}  // namespace headcount::server
