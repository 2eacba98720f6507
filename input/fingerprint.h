// A checksum of an input and of the options that give its rows their meaning.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "input/byte_source.h"
#include "input/reader.h"
#include "input/row_parser.h"

namespace headcount::input {

// Servers keep fingerprints, so a change to what goes in makes older runs impossible to resume.
class Fingerprint {
 public:
  explicit Fingerprint(const Options& options);

  // Takes in a file's format and, if it is regular, all its bytes.
  absl::Status AddFile(const File& file, Format format, const Heartbeat& heartbeat);
  void Add(std::string_view bytes);

  // 32 hexadecimal digits.
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace headcount::input
