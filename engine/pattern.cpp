#include "engine/pattern.h"

#include <re2/re2.h>

#include "common/status.h"
#include "common/text.h"

namespace headcount {
namespace {

constexpr size_t kMaxPatternBytes = 4096;
constexpr int kBoundBytes = 128;

}  // namespace

absl::Status Pattern::Check(const std::string& text) {
  if (text.empty() || text.size() > kMaxPatternBytes) {
    return Invalid("match: a pattern has from 1 to {} bytes", kMaxPatternBytes);
  }
  const Pattern pattern(text);
  if (pattern.expression_->ok()) return absl::OkStatus();
  return Invalid("match: {} is no regular expression: {}{}", Quoted(text),
                 Quoted(pattern.expression_->error()),
                 text[0] == '*' ? "; for any text, write .*" : "");
}

Pattern::Pattern(const std::string& text, bool sees_null) : sees_null_(sees_null) {
  RE2::Options options(RE2::Quiet);
  options.set_dot_nl(true);
  options.set_never_capture(true);
  expression_ = std::make_shared<RE2>(text, options);
}

const std::string& Pattern::text() const { return expression_->pattern(); }

bool Pattern::Matches(LabelView label) const {
  if (const auto* number = std::get_if<int64_t>(&label)) {
    return RE2::FullMatch(std::to_string(*number), *expression_);
  }
  if (label.index() == 0) return sees_null_ && RE2::FullMatch("", *expression_);
  return RE2::FullMatch(std::get<std::string_view>(label), *expression_);
}

std::optional<std::pair<std::string, std::string>> Pattern::Bounds() const {
  // RE2 bounds the matches that end where the pattern is first content, unless it is anchored.
  const Pattern anchored("(?:" + text() + ")$");
  std::pair<std::string, std::string> bounds;
  if (!anchored.expression_->ok() ||
      !anchored.expression_->PossibleMatchRange(&bounds.first, &bounds.second, kBoundBytes)) {
    return std::nullopt;
  }
  return bounds;
}

}  // namespace headcount
