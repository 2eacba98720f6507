#include "server/ingest/pipeline.h"

#include "common/status.h"
#include "server/ingest/batch_check.h"
#include "server/ingest/batch_decoder.h"
#include "server/ingest/cluster_applier.h"
#include "server/ingest/local_applier.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

// One is applied, one is copied and one is filled.
constexpr int kBuffers = 3;
constexpr size_t kLeastBufferBytes = size_t{1} << 20;
// A message this small probably has plain columns, and gets room to pack them beside it.
constexpr size_t kSmallMessageBytes = 1024;

void RefuseUnread(IncomingBatch& incoming, const absl::Status& status) {
  std::pmr::monotonic_buffer_resource memory;
  std::string message(incoming.size(), '\0');
  incoming.CopyTo(message.data());
  Envelope envelope;
  OpenEnvelope(message, memory, envelope).IgnoreError();
  v1::Ack ack;
  ack.set_id(envelope.id);
  Refuse(status, ack);
  if (!incoming.is_again) incoming.Admitted();
  incoming.Answer(std::move(ack));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Start(Catalog& catalog, Flusher& flusher,
                                                          Metrics& metrics, Workers& workers) {
  std::unique_ptr<Pipeline> pipeline(new Pipeline(catalog, metrics, workers));
  if (catalog.cluster() == nullptr) {
    pipeline->applier_ = std::make_unique<LocalApplier>(catalog, flusher, metrics, workers);
  } else {
    auto applier = std::make_unique<ClusterApplier>(catalog, flusher, metrics, workers,
                                                    std::bind_front(&Pipeline::Submit, &*pipeline));
    applier->Start();
    pipeline->applier_ = std::move(applier);
  }
  Engine& engine = catalog.engine();
  for (int i = 0; i < kBuffers; ++i) {
    Buffer& buffer = pipeline->buffers_.emplace_back();
    HEADCOUNT_ASSIGN(buffer.staging,
                     engine.NewStaging(std::max(engine.info().staging_bytes, kLeastBufferBytes)));
    pipeline->free_.push_back(&buffer);
  }
  pipeline->thread_ = std::thread(&Pipeline::Run, pipeline.get());
  return pipeline;
}

void Pipeline::Submit(std::unique_ptr<IncomingBatch> incoming) {
  std::unique_lock lock(mutex_);
  const bool is_stopping = is_stopping_;
  const Room room = is_stopping || !waiting_.empty() ? Room() : Reserve(incoming->size());
  if (room.buffer == nullptr && !is_stopping &&
      waiting_bytes_ < MaxWaitingBytes(catalog_.engine().budget().limit())) {
    waiting_bytes_ += incoming->size();
    waiting_.push_back(std::move(incoming));
    return;
  }
  lock.unlock();
  if (room.buffer != nullptr) return Fill(std::move(incoming), room);
  RefuseUnread(*incoming, absl::UnavailableError(is_stopping ? "the server is stopping"
                                                             : "too many batches are waiting"));
}

Pipeline::Room Pipeline::Reserve(size_t message_bytes) {
  const size_t capacity = buffers_.front().staging->memory().size();
  const size_t wanted = message_bytes <= kSmallMessageBytes ? 9 * message_bytes : message_bytes;
  const size_t bytes = std::min(wanted / 64 * 64 + 64, capacity);
  if (!in_use_.empty() && in_use_.back()->used + bytes > capacity) Seal(*in_use_.back());
  if (in_use_.empty() || in_use_.back()->is_sealed) {
    if (free_.empty()) return {};
    in_use_.push_back(free_.back());
    free_.pop_back();
  }
  Buffer& buffer = *in_use_.back();
  ++buffer.fillers;
  buffer.used += bytes;
  return {&buffer, buffer.staging->memory().subspan(buffer.used - bytes, bytes)};
}

void Pipeline::Seal(Buffer& buffer) {
  if (!std::exchange(buffer.is_sealed, true) && buffer.fillers == 0) {
    buffer.staging->Send(buffer.used);
  }
}

void Pipeline::ResumeWaiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Room room = Reserve(waiting_.front()->size());
    if (room.buffer == nullptr) return;
    waiting_bytes_ -= waiting_.front()->size();
    workers_.Post([this, room, incoming = std::move(waiting_.front())] mutable {
      Fill(std::move(incoming), room);
    });
  }
}

void Pipeline::Fill(std::unique_ptr<IncomingBatch> incoming, Room room) {
  using Memory = std::pmr::monotonic_buffer_resource;
  const size_t size = incoming->size();
  CheckedBatch checked{.incoming = std::move(incoming)};
  char* message = room.bytes.data();
  if (size < room.bytes.size()) {
    checked.memory = std::make_unique<Memory>(message + size, room.bytes.size() - size);
  } else {
    checked.memory = std::make_unique<Memory>();
    message = static_cast<char*>(checked.memory->allocate(size));
  }
  checked.incoming->CopyTo(message);

  const absl::Status status = CheckBatch(catalog_, {message, size}, checked);
  if (catalog_.cluster() == nullptr) checked.incoming->DropMessage();
  if (!checked.incoming->is_again) checked.incoming->Admitted();
  if (!status.ok()) Refuse(status, checked.ack);
  if (!status.ok() || checked.wants_only_checksums) applier_->Dismiss(std::exchange(checked, {}));

  const std::lock_guard lock(mutex_);
  Buffer& buffer = *room.buffer;
  if (checked.incoming != nullptr) buffer.batches.push_back(std::move(checked));
  if (--buffer.fillers == 0 && buffer.is_sealed) buffer.staging->Send(buffer.used);
  if (&buffer == in_use_.front()) changed_.notify_one();
}

void Pipeline::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !in_use_.empty() || is_stopping_; });
    if (in_use_.empty()) return;
    Buffer& buffer = *in_use_.front();
    Seal(buffer);
    changed_.wait(lock, [&] { return buffer.fillers == 0; });
    lock.unlock();

    if (!buffer.batches.empty()) {
      metrics_.queue_seconds.Observe(SecondsSince(buffer.batches.front().incoming->received));
    }
    applier_->Apply(std::exchange(buffer.batches, {}), buffer.staging.get());
    metrics_.copy_seconds.Observe(buffer.staging->Wait());

    lock.lock();
    buffer.used = 0;
    buffer.is_sealed = false;
    in_use_.pop_front();
    free_.push_back(&buffer);
    ResumeWaiting();
    const bool has_more = !in_use_.empty();
    lock.unlock();
    applier_->Rest(has_more);
    lock.lock();
  }
}

void Pipeline::Stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
  applier_->Stop();
}

}  // namespace headcount::server
