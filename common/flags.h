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
        const size_t digits = text.find_first_not_of("0123456789");
        // A size may have a unit after its digits.
        if (digits == 0 || (digits == 1 && text[0] == '0' && text.size() > 2 &&
                            std::isalpha(text[1]) != 0 && std::isxdigit(text[2]) != 0)) {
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

// CLI11 would give `--flag=` the next word as its value.
template <class Words>
void RefuseEmptyAssignments(const Words& words) {
  for (const std::string_view word : words) {
    if (word == "--") return;
    if (word.starts_with("--") && word.ends_with('=') &&
        word.find_first_of(" =") == word.size() - 1) {
      throw CLI::ValidationError(std::string(word), "the value is empty");
    }
  }
}

}  // namespace headcount
