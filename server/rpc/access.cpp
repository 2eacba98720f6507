#include "server/rpc/access.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"

namespace headcount::server {
namespace {

constexpr std::string_view kRoles[] = {"read", "write", "admin"};
constexpr size_t kLeastTokenBytes = 16;

}  // namespace

absl::StatusOr<Access> Access::Parse(std::string_view text) {
  Access access;
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix({text.data(), text.size()}, "\xef\xbb\xbf"), '\n')) {
    ++number;
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0].starts_with('#')) continue;
    const auto* role = std::ranges::find(kRoles, words[0]);
    if (role == std::end(kRoles) || words.size() < 2 || words[1].size() < kLeastTokenBytes ||
        !std::ranges::all_of(words[1], absl::ascii_isgraph) ||
        (words.size() > 2 && !words[2].starts_with('#'))) {
      return Invalid(
          "line {} must be read, write or admin, and then a token of at least {} "
          "printable ASCII characters",
          number, kLeastTokenBytes);
    }
    if (std::ranges::contains(access.grants_, words[1], &Grant::token)) {
      return Invalid("line {} repeats an earlier token", number);
    }
    access.grants_.push_back({static_cast<Role>(role - kRoles), words[1]});
  }
  if (!access.has_tokens()) return Invalid("it has no tokens");
  return access;
}

absl::Status Access::Check(std::string_view header, Role needed) const {
  if (!has_tokens()) return absl::OkStatus();
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme)) {
    return absl::UnauthenticatedError("the server needs a bearer token");
  }
  const std::string_view token = header.substr(kScheme.size());
  for (const Grant& grant : grants_) {
    if (grant.token.size() != token.size() ||
        CRYPTO_memcmp(grant.token.data(), token.data(), token.size()) != 0) {
      continue;
    }
    if (grant.role >= needed) return absl::OkStatus();
    return Error(absl::StatusCode::kPermissionDenied,
                 "this call needs the {} role, but the token has {}",
                 kRoles[static_cast<int>(needed)], kRoles[static_cast<int>(grant.role)]);
  }
  return absl::UnauthenticatedError("the server does not know the token");
}

}  // namespace headcount::server
