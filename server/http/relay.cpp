#include "server/http/relay.h"

#include "common/status.h"
#include "common/workers.h"

namespace headcount::server {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;

// Threads are kept, since a new one's first call to CUDA is slow.
class Threads {
 public:
  static Threads& Shared() {
    static Threads threads;
    return threads;
  }

  std::unique_ptr<Workers> Borrow() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return std::make_unique<Workers>(1);
    std::unique_ptr<Workers> thread = std::move(idle_.back());
    idle_.pop_back();
    return thread;
  }
  void GiveBack(std::unique_ptr<Workers> thread) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMostIdle) idle_.push_back(std::move(thread));
  }

 private:
  static constexpr size_t kMostIdle = 32;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workers>> idle_;
};

}  // namespace

// The connection's side. It stops the writer, and waits for it, when it is destroyed.
class Relay::Reader {
 public:
  explicit Reader(std::function<absl::Status(Relay&)> write) {
    thread_->Post([relay = relay_, write = std::move(write)] {
      absl::Status outcome = write(*relay);
      const std::lock_guard lock(relay->mutex_);
      relay->outcome_ = std::move(outcome);
      relay->changed_.notify_all();
    });
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    std::unique_lock lock(relay_->mutex_);
    relay_->is_abandoned_ = true;
    relay_->changed_.notify_all();
    relay_->changed_.wait(lock, [&] { return relay_->outcome_.has_value(); });
    lock.unlock();
    Threads::Shared().GiveBack(std::move(thread_));
  }

  struct Piece {
    std::string text;
    bool is_last;
  };
  absl::StatusOr<Piece> Next(absl::FunctionRef<bool()> is_abandoned) {
    std::unique_lock lock(relay_->mutex_);
    const auto is_ready = [&] { return relay_->outcome_ || relay_->text_.size() >= kPieceBytes; };
    while (!relay_->changed_.wait_for(lock, std::chrono::milliseconds(200), is_ready)) {
      if (is_abandoned()) return absl::CancelledError("the client has gone");
    }
    HEADCOUNT_TRY(relay_->outcome_.value_or(absl::OkStatus()));
    relay_->changed_.notify_all();
    return Piece{std::exchange(relay_->text_, {}), relay_->outcome_.has_value()};
  }

 private:
  const std::shared_ptr<Relay> relay_ = std::make_shared<Relay>();
  std::unique_ptr<Workers> thread_ = Threads::Shared().Borrow();
};

absl::StatusOr<HttpReply> Relay::Run(const HttpRequest& request, std::string type,
                                     std::function<absl::Status(Relay&)> write) {
  const auto reader = std::make_shared<Reader>(std::move(write));
  HEADCOUNT_ASSIGN(Reader::Piece first, reader->Next(request.is_abandoned));
  if (first.is_last) return HttpReply{.type = std::move(type), .body = std::move(first.text)};
  return HttpReply{.type = std::move(type),
                   .stream = [reader, is_abandoned = request.is_abandoned,
                              text = std::move(first.text)] mutable -> absl::StatusOr<std::string> {
                     if (!text.empty()) return std::exchange(text, {});
                     HEADCOUNT_ASSIGN(Reader::Piece next, reader->Next(is_abandoned));
                     return std::move(next.text);
                   }};
}

absl::Status Relay::Write(std::string_view text) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_abandoned_ || text_.size() < kPieceBytes; });
  text_ += text;
  if (text_.size() >= kPieceBytes) changed_.notify_all();
  return CheckWanted();
}

absl::Status Relay::CheckWanted() const {
  return is_abandoned_ ? absl::CancelledError("the reply was not read") : absl::OkStatus();
}

}  // namespace headcount::server
