// What the client's calls and its writers share: the servers, the token and the retries.
#pragma once

#include <grpcpp/channel.h>

#include <deque>
#include <thread>

#include "client/servers.h"
#include "headcount/v1/headcount.grpc.pb.h"

namespace headcount::client {

// A server that is stopping cancels the calls that it has not finished.
inline bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status);
}

// No pause until each server has had a try. Then growing ones, for the retry period.
class Backoff {
 public:
  Backoff(const Options& options, size_t servers) : options_(options), servers_(servers) {}

  // Nothing once the period has passed.
  std::optional<std::chrono::milliseconds> Next(const absl::Status& failure) {
    if (++failures_ < servers_) return std::chrono::milliseconds(0);
    const auto now = std::chrono::steady_clock::now();
    if (!deadline_) {
      deadline_ = now + options_.retry;
      pause_ = std::chrono::milliseconds(10);
      if (options_.on_retry && now < *deadline_) options_.on_retry(failure);
    }
    if (now >= *deadline_) return std::nullopt;
    return pause_ = std::min(2 * pause_, std::chrono::milliseconds(500));
  }
  void Reset() {
    deadline_.reset();
    failures_ = 0;
  }

 private:
  const Options& options_;
  const size_t servers_;
  size_t failures_ = 0;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::chrono::milliseconds pause_{};
};

class Connection {
 public:
  using Stub = v1::Headcount::Stub;

  Connection(Options options, std::shared_ptr<Servers> servers);

  const Options& options() const { return options_; }
  const std::shared_ptr<Servers>& servers() const { return servers_; }
  void Prepare(grpc::ClientContext& context) const {
    if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
  }
  // Says which server could not be reached.
  absl::Status StatusOf(const grpc::Status& status, size_t place) const;

  template <typename Request, typename Reply>
  absl::StatusOr<Reply> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                          Reply*),
                             const Request& request) const {
    Reply reply;
    absl::Status status = Retrying([&](Attempt& attempt) {
      return StatusOf((attempt.stub.*method)(&attempt.context, request, &reply), attempt.place);
    });
    if (!status.ok()) return status;
    return reply;
  }

  template <typename Request, typename Reply>
  using Streaming = std::unique_ptr<grpc::ClientReader<Reply>> (Stub::*)(grpc::ClientContext*,
                                                                         const Request&);

  // Each message is handed over once the next has come, so a reply of one can always be retried.
  template <typename Request, typename Reply>
  absl::Status Read(Streaming<Request, Reply> method, const Request& request,
                    const Client::Take<Reply>& take) const {
    return Retrying([&](Attempt& attempt) {
      const auto reader = (attempt.stub.*method)(&attempt.context, request);
      google::protobuf::Arena arenas[2];
      const Reply* held = nullptr;
      absl::Status status;
      for (size_t turn = 0; status.ok(); ++turn) {
        arenas[turn % 2].Reset();
        auto* reply = google::protobuf::Arena::Create<Reply>(&arenas[turn % 2]);
        if (!reader->Read(reply)) break;
        attempt.has_begun = held != nullptr;
        if (held != nullptr) status = take(*held);
        held = reply;
      }
      if (!status.ok()) attempt.context.TryCancel();
      status.Update(StatusOf(reader->Finish(), attempt.place));
      if (!status.ok() || held == nullptr) return status;
      attempt.has_begun = true;
      return take(*held);
    });
  }

  template <typename Request, typename Reply>
  absl::StatusOr<Reply> ReadWhole(Streaming<Request, Reply> method, const Request& request) const {
    Reply whole;
    absl::Status status = Retrying([&](Attempt& attempt) {
      whole.Clear();
      const auto reader = (attempt.stub.*method)(&attempt.context, request);
      if (reader->Read(&whole)) {
        for (Reply part; reader->Read(&part);) whole.MergeFrom(part);
      }
      return StatusOf(reader->Finish(), attempt.place);
    });
    if (!status.ok()) return status;
    return whole;
  }

 private:
  struct Attempt {
    size_t place;
    Stub& stub;
    grpc::ClientContext context;
    bool has_begun = false;  // It cannot be repeated.
  };
  absl::Status Retrying(absl::FunctionRef<absl::Status(Attempt&)> call) const;

  const Options options_;
  const std::shared_ptr<Servers> servers_;
  mutable std::deque<Stub> stubs_;  // For each address.
};

absl::StatusOr<std::unique_ptr<Writer>> NewWriter(std::shared_ptr<const Connection> connection,
                                                  const std::string& counter,
                                                  WriterOptions options);

}  // namespace headcount::client
