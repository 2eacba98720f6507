#include "server/http/bodies.h"

#include <snappy.h>

#include "absl/strings/ascii.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "input/decompression.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

constexpr size_t kInflatedBytes = size_t{256} << 10;  // At a time.

absl::Status CheckInflated(size_t bytes) {
  if (bytes <= kMaxMessageBytes) return absl::OkStatus();
  return Error(absl::StatusCode::kOutOfRange, "a body has at most {} once it is inflated",
               FormatBytes(kMaxMessageBytes));
}

}  // namespace

Bodies::Bodies(uint64_t memory_limit) : most_held_(MaxWaitingBytes(memory_limit)) {}

absl::Status Bodies::Body::Charge(size_t bytes) {
  charged_ += bytes;
  if (bodies_.held_.fetch_add(bytes) + bytes <= bodies_.most_held_) return absl::OkStatus();
  text = std::string();
  bodies_.held_ -= std::exchange(charged_, 0);
  return absl::UnavailableError("too many bodies are waiting");
}

absl::Status Bodies::Body::Read(HttpRequest& request) {
  constexpr std::string_view kKnown[] = {"", "identity", "gzip", "x-gzip", "zstd", "snappy"};
  const std::string encoding = absl::AsciiStrToLower(request.Header("Content-Encoding"));
  if (!std::ranges::contains(kKnown, encoding)) {
    return Error(absl::StatusCode::kUnimplemented,
                 "the Content-Encoding {} is none of gzip, zstd and snappy", Quoted(encoding));
  }
  HEADCOUNT_TRY(request.ReadBody(kMaxMessageBytes, [&](std::string_view piece) {
    text += piece;
    return Charge(piece.size());
  }));
  if (encoding == "snappy") HEADCOUNT_TRY(UndoSnappy());
  return Inflate();
}

absl::Status Bodies::Body::UndoSnappy() {
  size_t bytes = 0;
  std::string inflated;
  if (snappy::GetUncompressedLength(text.data(), text.size(), &bytes)) {
    HEADCOUNT_TRY(CheckInflated(bytes));
    HEADCOUNT_TRY(Charge(bytes));
  }
  if (!snappy::Uncompress(text.data(), text.size(), &inflated)) {
    return Invalid("the body is not one whole block of Snappy");
  }
  text = std::move(inflated);
  return absl::OkStatus();
}

absl::Status Bodies::Body::Inflate() {
  const input::File file = input::FileInMemory("the body", text);
  HEADCOUNT_ASSIGN(const auto source, input::OpenText(file, nullptr));
  if (!source->is_compressed()) return absl::OkStatus();
  std::string inflated;
  for (size_t bytes = 1; bytes > 0;) {
    const size_t before = inflated.size();
    inflated.resize(before + kInflatedBytes);
    const absl::StatusOr<size_t> read = source->Read(std::span(inflated).subspan(before));
    if (!read.ok()) return Invalid("{}", Message(read.status()));
    bytes = *read;
    inflated.resize(before + bytes);
    HEADCOUNT_TRY(CheckInflated(inflated.size()));
    HEADCOUNT_TRY(Charge(bytes));
  }
  text = std::move(inflated);
  // The reader would inflate it again, with no bound.
  const input::File inner = input::FileInMemory("the body", text);
  HEADCOUNT_ASSIGN(const auto again, input::OpenText(inner, nullptr));
  return again->is_compressed() ? Invalid("the body is compressed twice") : absl::OkStatus();
}

}  // namespace headcount::server
