// A regular expression in RE2's syntax, which must match the whole of a label.
#pragma once

#include <memory>
#include <optional>

#include "engine/label.h"

namespace re2 {
class RE2;
}

namespace headcount {

// Threads that share one slow each other down, so each should make its own.
class Pattern {
 public:
  static absl::Status Check(const std::string& text);
  // The text must have passed Check.
  explicit Pattern(const std::string& text, bool sees_null = false);
  // One that shares nothing with this.
  Pattern Clone() const { return Pattern(text(), sees_null_); }

  const std::string& text() const;
  // An int is matched in decimal. The null label is the empty text if it is seen at all.
  bool Matches(LabelView label) const;
  // No string before the first or after the second matches.
  std::optional<std::pair<std::string, std::string>> Bounds() const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
  bool sees_null_;
};

}  // namespace headcount
