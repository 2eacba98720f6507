// The server's log, on standard error.
#pragma once

#include <string>

namespace headcount::server {

// `format` is text or json, and `level` one of spdlog's names.
void SetUpLogging(const std::string& format, const std::string& level);

}  // namespace headcount::server
