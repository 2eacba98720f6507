#include "server/monitoring/labels.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

namespace headcount::server {

std::vector<std::string> LabelNames(std::span<const Dimension> dimensions) {
  constexpr std::string_view kTaken[] = {"by", "counter", "group",    "instance", "job",
                                         "le", "over",    "quantile", "query"};
  std::vector<std::string> names;
  for (const Dimension& dimension : dimensions) {
    std::string name = dimension.name;
    std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    for (;; name += '_') {
      if (std::ranges::contains(kTaken, name) || absl::ascii_isdigit(name[0]) ||
          name.starts_with("__")) {
        name.insert(0, "dimension_");
      }
      if (!std::ranges::contains(names, name)) break;
    }
    names.push_back(name);
  }
  return names;
}

std::string LabelValue(LabelView label) {
  if (const auto* number = std::get_if<int64_t>(&label)) return std::to_string(*number);
  const auto* text = std::get_if<std::string_view>(&label);
  if (text == nullptr) return "";
  return IsUtf8(*text) ? std::string(*text)
                       : Printable(absl::StrReplaceAll(*text, {{"\\", "\\\\"}}));
}

}  // namespace headcount::server
