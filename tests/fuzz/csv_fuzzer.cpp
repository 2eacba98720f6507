// Any text splits into rows that cover each of its lines once, and whose fields come from them.
#include <cstdlib>

#include "input/csv_splitter.h"
#include "tests/input/text_source.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headcount::input;
  if (size == 0) return 0;
  LineReader lines = LinesOf({reinterpret_cast<const char*>(data) + 1, size - 1}, 1 + data[0] / 4);
  CsvSplitter splitter({.byte = (data[0] & 1) != 0 ? '\t' : ',', .padded = (data[0] & 2) != 0});
  for (uint64_t line = 0; lines.NextRow(); line = lines.last_line()) {
    if (lines.first_line() != line + 1) std::abort();
    if (splitter.Split(lines) != CsvSplitter::Result::kRow) {
      if (lines.last_line() != lines.first_line()) std::abort();
      continue;
    }
    std::string_view rest = lines.row();
    for (size_t i = 0; i < splitter.size(); ++i) {
      for (const char byte : splitter.field(i)) {
        if (rest.find(byte) == std::string_view::npos) std::abort();
        rest.remove_prefix(rest.find(byte) + 1);
      }
    }
  }
  return 0;
}
