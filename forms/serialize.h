// A row as one line of JSON or of CSV. Neither can carry a control code to a terminal.
#pragma once

#include "forms/output.h"

namespace headcount::forms {

// Text that is not UTF-8 becomes {"base64":"..."}.
void AppendJson(const Row& row, std::string& to);
// A field that holds rows. Only JSON can show it.
Field JsonArray(std::string_view name, const std::vector<Row>& rows);

// Text that a spreadsheet would take for a formula gets an apostrophe in front.
void AppendCsvHeader(const Row& row, std::string& to);
void AppendCsv(const Row& row, std::string& to);

}  // namespace headcount::forms
