#include "server/http/listener.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_RECV_BUFSIZ size_t(65536)
#include <httplib.h>

#include <semaphore>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/text.h"
#include "server/http/deadlines.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

using namespace std::chrono_literals;

// A client that sends nothing within a request holds a thread this long.
constexpr auto kPatience = 3s;
// Longer than shippers wait between their bodies.
constexpr auto kIdlePatience = 15s;
// After the first seconds, a body must have come at this rate.
constexpr size_t kLeastBytesPerSecond = size_t{32} << 10;
// The rest of a refused body is dropped for so long. Most clients read no reply until it is sent.
constexpr auto kLinger = 2s;
constexpr auto kGrace = 500ms;
// The library would undo it, or refuse it.
constexpr char kEncoding[] = "Content-Encoding";

// A thread for each connection. The library's own pool can leave one waiting behind idle others.
class Connections final : public httplib::TaskQueue {
 public:
  explicit Connections(size_t most) : most_(static_cast<ptrdiff_t>(most)) {}

  bool enqueue(std::function<void()> serve) override {
    room_->acquire();
    try {
      std::thread([room = room_, serve = std::move(serve)] {
        serve();
        room->release();
      }).detach();
    } catch (const std::system_error&) {
      room_->release();
      return false;
    }
    return true;
  }
  void shutdown() override {
    for (ptrdiff_t ended = 0; ended < most_; ++ended) room_->acquire();
  }

 private:
  const ptrdiff_t most_;
  // The last thread may still be releasing it when this is gone.
  const std::shared_ptr<std::counting_semaphore<>> room_ =
      std::make_shared<std::counting_semaphore<>>(most_);
};

class Exchange final : public HttpRequest {
 public:
  // `limit` is told how long the connection may now take to send more, or that it need not.
  using Limit = std::function<void(std::optional<SteadyClock::duration>)>;

  Exchange(const httplib::Request& request, const httplib::ContentReader* reader, Limit limit)
      // The library's handlers get as const what it made itself.
      : request_(const_cast<httplib::Request&>(request)),
        reader_(reader),
        limit_(std::move(limit)),
        encoding_(request.get_header_value(kEncoding)) {
    has_body = request.get_header_value("Content-Length", "0") != "0" ||
               request.has_header("Transfer-Encoding");
    has_unread_body_ = has_body;
    method = request.method == "HEAD" ? "GET" : request.method;
    path = request.path;
    parameters.assign(request.params.begin(), request.params.end());
    is_abandoned = request.is_connection_closed;
    request_.headers.erase(kEncoding);
    request_.ranges.clear();
  }

  std::string Header(const char* name) const override {
    return name == std::string_view(kEncoding) ? encoding_ : request_.get_header_value(name);
  }

  absl::Status ReadBody(size_t most_bytes,
                        absl::FunctionRef<absl::Status(std::string_view)> take) override {
    if (reader_ == nullptr) return absl::OkStatus();
    if (request_.is_multipart_form_data()) {
      return absl::UnimplementedError("send the rows as the body itself, and not as a form's part");
    }
    if (!request_.has_header("Transfer-Encoding")) {
      if (Header("Content-Length").empty()) {
        return Invalid("a body needs a Content-Length, or chunks");
      }
    } else if (!httplib::detail::is_chunked_transfer_encoding(request_.headers)) {
      return Invalid("the only Transfer-Encoding is chunked");
    }
    if (!std::ranges::all_of(Header("Content-Length"), absl::ascii_isdigit)) {
      return Invalid("the Content-Length is not a number");
    }
    absl::Status too_large =
        Error(absl::StatusCode::kOutOfRange, "a body has at most {}", FormatBytes(most_bytes));
    if (request_.get_header_value_u64("Content-Length") > most_bytes) return too_large;
    const SteadyClock::time_point start = SteadyClock::now();
    absl::Status status;
    size_t bytes = 0;
    limit_(2 * kPatience);  // The library tells nothing of the lines between chunks.
    const bool is_whole = (*reader_)([&](const char* data, size_t size) {
      limit_(2 * kPatience);
      bytes += size;
      status = bytes > most_bytes ? too_large : take({data, size});
      return status.ok() && SteadyClock::now() - start <
                                kPatience + std::chrono::seconds(bytes / kLeastBytesPerSecond);
    });
    limit_(std::nullopt);
    has_unread_body_ = !is_whole;
    if (is_whole || !status.ok()) return status;
    if (SteadyClock::now() - start < kPatience) return Invalid("the body is cut short");
    return absl::DeadlineExceededError("the body came too slowly, or is cut short");
  }

  // Whether what comes next on the connection is another request.
  bool is_in_step() const { return !has_unread_body_; }

  void Reply(HttpReply reply, httplib::Response& response) {
    request_.body_consumed_ = true;  // Or the library would read it, at any pace.
    response.status = reply.status;
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    if (request_.method == "HEAD") response.set_header("Accept-Ranges", "none");
    if (!reply.stream) return response.set_content(std::move(reply.body), reply.type);
    response.set_chunked_content_provider(
        reply.type, [next = std::move(reply.stream)](size_t, httplib::DataSink& sink) {
          const absl::StatusOr<std::string> piece = next();
          if (!piece.ok() || !piece->empty()) {
            return piece.ok() && sink.write(piece->data(), piece->size());
          }
          sink.done();
          return true;
        });
  }

 private:
  httplib::Request& request_;
  const httplib::ContentReader* reader_;
  const Limit limit_;
  const std::string encoding_;
  bool has_unread_body_ = false;
};

// It runs each connection itself. The library would go on reading requests from one after a fault,
// and sets no bound on the time that a request's head takes.
class Port final : public Listener, private httplib::Server {
 public:
  Port(const Listener::Options& options, Listener::Handler handler) : handler_(std::move(handler)) {
    if (!options.certificate.empty()) {
      tls_.emplace(options.certificate.c_str(), options.key.c_str(),
                   options.client_authority.empty() ? nullptr : options.client_authority.c_str());
    }
    new_task_queue = [most = options.most_connections] { return new Connections(most); };
    set_read_timeout(kPatience)
        .set_write_timeout(options.keeps_connections ? kStalledReader : kPatience)
        .set_keep_alive_timeout(options.keeps_connections ? kIdlePatience : kPatience)
        .set_keep_alive_max_count(options.keeps_connections ? 1000 : 1)
        .set_tcp_nodelay(true);
    // The default is SO_REUSEPORT, with which a second server would share the port.
    set_socket_options(
        [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_pre_routing_handler([this](const auto& request, auto& response) {
      if (request.method == "POST") return HandlerResponse::Unhandled;
      Answer(request, nullptr, response);
      return HandlerResponse::Handled;
    });
    Post("[^]*", [this](const auto& request, auto& response, const auto& reader) {
      Answer(request, &reader, response);
    });
  }

  ~Port() override {
    deadlines_.EndAllIn(kGrace);
    stop();
    if (accepting_.joinable()) accepting_.join();
  }

  bool Listen(const std::string& host, int port) {
    if ((tls_ && !tls_->is_valid()) || !bind_to_port(host, port)) return false;
    accepting_ = std::thread([this] { listen_after_bind(); });
    wait_until_ready();
    return true;
  }

 private:
  void Answer(const httplib::Request& request, const httplib::ContentReader* reader,
              httplib::Response& response) {
    Exchange exchange(request, reader, [this](std::optional<SteadyClock::duration> time) {
      time ? deadlines_.Allow(socket_, *time) : deadlines_.AllowAnyTime(socket_);
    });
    exchange.Reply(handler_(exchange), response);
    may_go_on_ = exchange.is_in_step() && response.status < 400;
  }

  bool process_and_close_socket(socket_t socket) override {
    socket_ = socket;
    const auto serve = [&](httplib::Stream& stream, bool is_last, bool& is_closed) {
      may_go_on_ = false;
      deadlines_.Allow(socket, kPatience);
      const bool is_served = process_request(stream, "", 0, "", 0, is_last, is_closed,
                                             [&](auto&) { deadlines_.AllowAnyTime(socket); });
      is_closed |= !may_go_on_;
      return is_served;
    };
    namespace tls = httplib::tls;
    if (!tls_) {
      deadlines_.AllowAnyTime(socket);
      httplib::detail::process_server_socket(svr_sock_, socket, keep_alive_max_count_,
                                             keep_alive_timeout_sec_, read_timeout_sec_, 0,
                                             write_timeout_sec_, 0, serve);
    } else if (const tls::session_t session = tls::create_session(tls_->tls_context(), socket)) {
      deadlines_.Allow(socket, kPatience);
      if (tls::accept_nonblocking(session, socket, read_timeout_sec_, 0, nullptr)) {
        deadlines_.AllowAnyTime(socket);
        const bool is_whole = httplib::detail::process_server_socket_ssl(
            svr_sock_, session, socket, keep_alive_max_count_, keep_alive_timeout_sec_,
            read_timeout_sec_, 0, write_timeout_sec_, 0, serve);
        deadlines_.Allow(socket, kLinger);
        if (is_whole) SSL_shutdown(static_cast<SSL*>(session));
      }
      tls::free_session(session);
    }
    Close(socket);
    return true;
  }

  // Closing with unread bytes would reset the connection, and the client might lose the reply.
  void Close(socket_t socket) {
    ::shutdown(socket, SHUT_WR);
    deadlines_.Allow(socket, kLinger);
    std::array<char, CPPHTTPLIB_RECV_BUFSIZ> dropped;
    for (const auto end = SteadyClock::now() + kLinger; !may_go_on_ && SteadyClock::now() < end;) {
      if (recv(socket, dropped.data(), dropped.size(), 0) <= 0) break;
    }
    deadlines_.Forget(socket);
    close(socket);
  }

  // This thread's connection, and whether another request may follow its last.
  static inline thread_local socket_t socket_ = INVALID_SOCKET;
  static inline thread_local bool may_go_on_ = true;

  const Listener::Handler handler_;
  std::optional<httplib::SSLServer> tls_;  // Only for its context.
  Deadlines deadlines_;
  std::thread accepting_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(const Options& options, Handler handler) {
  const std::string_view address = options.address;
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  // A bare port would mean every interface.
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Invalid("{} takes HOST:PORT, or off", options.flag);
  }
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  auto listener = std::make_unique<Port>(options, std::move(handler));
  if (listener->Listen(host, static_cast<int>(port))) return listener;
  return Error(absl::StatusCode::kUnavailable,
               "cannot listen on {} for {}; is another server using the port?", address,
               options.flag);
}

}  // namespace headcount::server
