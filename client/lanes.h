// Carries batches to the servers, and sends again whatever a broken connection left unacknowledged.
//
// Batches wait in one queue. Each lane is a connection with a thread that sends from the queue and
// one that reads acks. A batch that must be sent again goes back to the front, and sending pauses.
// Lanes start at different servers, and each moves on when its own fails.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "client/connection.h"
#include "common/clock.h"

namespace headcount::client {

class Lanes {
 public:
  using Lock = std::unique_lock<std::mutex>;

  struct Parcel {
    uint64_t id;  // The batch's, from NewId.
    grpc::ByteBuffer bytes;
    // Given the final ack, with the lock held. An error ends all sending.
    std::function<absl::Status(const v1::Ack&)> settle;
    SteadyClock::time_point sent;
  };

  Lanes(std::shared_ptr<const Connection> connection, WriterOptions options);
  ~Lanes();

  uint64_t NewId() { return next_id_++; }
  Lock Hold() const { return Lock(mutex_); }

  // The rest need the lock.

  // Waits while too much is unacknowledged.
  absl::Status AwaitRoom(Lock& lock);
  // After an error, it first waits for the batches in flight, so that reports are complete.
  absl::Status Await(Lock& lock, absl::FunctionRef<bool()> condition);
  void Enqueue(Parcel parcel);
  // Opens a connection if batches are piling up, and there may be another.
  void Widen();

 private:
  struct Lane {
    size_t place = 0;  // Among the servers.
    grpc::ClientContext* call = nullptr;
    bool is_broken = false;
    absl::Status refusal;  // For which it is leaving its server.
    absl::flat_hash_map<uint64_t, Parcel> in_flight;
    std::thread sender;
  };

  const Servers& servers() const { return *connection_->servers(); }
  double Share() const;
  bool AwaitBatch(Lock& lock, const Lane& lane);
  std::vector<grpc::ByteBuffer> TakeSome(Lane& lane);
  void RunStream(Lock& lock, Lane& lane);
  void SetBack(const absl::Status& status);
  void Settle(Lane& lane, const v1::Ack& ack);

  const std::shared_ptr<const Connection> connection_;
  const WriterOptions options_;
  std::atomic<uint64_t> next_id_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable sendable_;
  std::condition_variable settled_;
  std::list<Lane> lanes_;
  std::deque<Parcel> queue_;
  size_t open_batches_ = 0;  // Queued or in flight.
  size_t open_bytes_ = 0;
  Backoff backoff_;
  SteadyClock::time_point paused_until_;
  SteadyClock::time_point progressed_;
  absl::Status error_;
  bool is_ending_ = false;
};

}  // namespace headcount::client
