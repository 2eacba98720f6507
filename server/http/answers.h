// The routes that are commands: they list, create, describe and ask.
#pragma once

#include "forms/output.h"
#include "server/http/listener.h"
#include "server/node.h"

namespace headcount::server {

bool IsQuery(std::string_view command);

// A long answer is streamed.
absl::StatusOr<HttpReply> RunCommand(Node& node, HttpRequest& request, const std::string& command,
                                     std::vector<std::string> counters);

// "json" or "csv": the parameter if it is given, or else what the request accepts.
std::string OutputFormat(const std::string& given, const HttpRequest& request);
HttpReply RecordReply(const forms::Row& record, const std::string& format);

}  // namespace headcount::server
