// A checksum of an input and of the options that give its rows their meaning.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "input/file.h"
#include "input/options.h"

namespace headcount::input {

// Servers keep fingerprints, so a change to what goes in makes older runs impossible to resume.
class Fingerprint {
 public:
  explicit Fingerprint(const Options& options);

  void Add(std::string_view bytes);

  // 32 hexadecimal digits.
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// 32 hexadecimal digits.
std::string Digest(std::string_view bytes);

// For each file, what stands for all its bytes. Nothing for a pipe.
absl::StatusOr<std::vector<std::string>> DigestsOf(std::span<const File> files,
                                                   const Options& options);

}  // namespace headcount::input
