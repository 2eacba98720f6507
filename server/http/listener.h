// An HTTP port. Only this knows the library behind it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace headcount::server {

class HttpRequest {
 public:
  virtual ~HttpRequest() = default;

  // Empty if there is none.
  virtual std::string Header(const char* name) const = 0;
  // Hands over the body as it comes, without undoing a Content-Encoding. A body that is too slow
  // gives DEADLINE_EXCEEDED, and one over `most_bytes` OUT_OF_RANGE. One whose end cannot be told
  // from the headers is refused.
  virtual absl::Status ReadBody(size_t most_bytes,
                                absl::FunctionRef<absl::Status(std::string_view)> take) = 0;

  std::string method;  // GET for a HEAD too.
  std::string path;
  std::vector<std::pair<std::string, std::string>> parameters;  // In order of name.
  bool has_body = false;               // By its headers. One in chunks may still be empty.
  std::function<bool()> is_abandoned;  // It can be asked until the reply has been written.
};

struct HttpReply {
  int status = 200;
  std::string type;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
  // If set, it gives the body a piece at a time, and then an empty one. An error breaks the
  // connection, so that no client takes a part for the whole.
  std::function<absl::StatusOr<std::string>()> stream;
};

class Listener {
 public:
  struct Options {
    std::string flag;  // That gave the address, for messages.
    std::string address;
    // Paths of PEM files. With an authority, clients need certificates from it.
    std::string certificate;
    std::string key;
    std::string client_authority;
    size_t most_connections = 0;  // Others wait.
    bool keeps_connections = false;
  };
  using Handler = std::function<HttpReply(HttpRequest&)>;

  // It serves until it is destroyed, which gives the requests that have begun half a second.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(const Options& options, Handler handler);
  virtual ~Listener() = default;
};

}  // namespace headcount::server
