#include "input/row_source.h"

#include "common/status.h"
#include "common/text.h"

namespace headcount::input {

absl::Status Describe(const Fault& fault, std::string_view file, Where where) {
  std::string place = fmt::format("{}, {} {}", file, where.unit, where.first);
  if (where.last > where.first) place += fmt::format(" to {} {}", where.unit, where.last);
  if (!fault.column.empty()) place += ", column " + Quoted(fault.column);
  return Invalid("{}: {}", place, fault.reason);
}

std::vector<bool> RowSource::Seen() const {
  std::vector<bool> seen(row_.fields.size());
  for (size_t field = 0; field < row_.fields.size(); ++field) {
    seen[field] = layout_.given.contains(field) || Has(field);
  }
  return seen;
}

}  // namespace headcount::input
