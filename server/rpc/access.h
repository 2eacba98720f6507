// Who may make which calls.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace headcount::server {

enum class Role : uint8_t { kRead, kWrite, kAdmin };

// With no tokens, anyone who can connect may do anything.
class Access {
 public:
  // Lines of "ROLE TOKEN", and comments after '#'. No error shows a token.
  static absl::StatusOr<Access> Parse(std::string_view text);

  bool has_tokens() const { return !grants_.empty(); }
  // `header` is the call's "authorization" metadata.
  absl::Status Check(std::string_view header, Role needed) const;

 private:
  struct Grant {
    Role role;
    std::string token;
  };
  std::vector<Grant> grants_;
};

}  // namespace headcount::server
