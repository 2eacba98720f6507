// Rules for the flags of both programs that CLI11 does not have by default.
#pragma once

#include <CLI/CLI.hpp>

namespace headcount {

// An empty value is most often a shell variable that was never set, and must not stand for "all".
// Numbers are decimal, where CLI11 would read 010 as 8. Call once all flags are added.
inline void MakeFlagsStrict(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option->get_items_expected_max() == 0) continue;
    const std::string type = option->get_type_name();
    if (type.starts_with("UINT") || type.starts_with("INT")) {
      option->transform([](std::string text) {
        if (text.starts_with("0x") || text.starts_with("0X") || text.starts_with("0o")) {
          throw CLI::ValidationError(text + " is not a decimal number");
        }
        while (text.size() > 1 && text[0] == '0' && std::isdigit(text[1]) != 0) text.erase(0, 1);
        return text;
      });
    }
    option->transform([](const std::string& text) {
      if (text.empty()) throw CLI::ValidationError("the value is empty");
      return text;
    });
  }
  for (CLI::App* command : app.get_subcommands(nullptr)) MakeFlagsStrict(*command);
}

}  // namespace headcount
