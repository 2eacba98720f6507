// Ingest. Network threads copy batches side by side into the open buffer and check them there. A
// buffer leaves when it is full or the engine is idle, and is copied to the device while the one
// before it is applied. When no buffer has room, batches wait and their senders read no more.
#pragma once

#include "server/ingest/applier.h"

namespace headcount::server {

class Pipeline {
 public:
  static absl::StatusOr<std::unique_ptr<Pipeline>> Start(Catalog& catalog, Flusher& flusher,
                                                         Metrics& metrics, Workers& workers);
  ~Pipeline() { Stop(); }

  // Never blocks.
  void Submit(std::unique_ptr<IncomingBatch> incoming);
  // Applies what it has taken, and refuses everything else.
  void Stop();

 private:
  struct Buffer {
    std::unique_ptr<Staging> staging;
    size_t used = 0;
    int fillers = 0;
    bool is_sealed = false;
    std::vector<CheckedBatch> batches;
  };
  struct Room {
    Buffer* buffer = nullptr;
    std::span<char> bytes;  // Too few for a message that is larger than a buffer.
  };

  Pipeline(Catalog& catalog, Metrics& metrics, Workers& workers)
      : catalog_(catalog), metrics_(metrics), workers_(workers) {}

  // These three need the mutex.
  Room Reserve(size_t message_bytes);
  void Seal(Buffer& buffer);
  void ResumeWaiting();

  void Fill(std::unique_ptr<IncomingBatch> incoming, Room room);
  void Run();

  Catalog& catalog_;
  Metrics& metrics_;
  Workers& workers_;
  std::unique_ptr<Applier> applier_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Buffer> buffers_;
  std::vector<Buffer*> free_;
  std::deque<Buffer*> in_use_;  // Oldest first. Only the last can be open.
  std::deque<std::unique_ptr<IncomingBatch>> waiting_;
  size_t waiting_bytes_ = 0;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace headcount::server
