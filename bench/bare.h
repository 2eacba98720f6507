// The ceiling: a gRPC server that copies each message once and acknowledges it, with Headcount's
// transport settings and none of its work.
#pragma once

#include <cstdint>
#include <string>

namespace headcount::suite {

// Never returns.
void ServeBare(const std::string& address);

// Bytes a second that such a server takes in messages of this size.
double BareStreamRate(size_t message_bytes, int connections);

// Calls a second from 256 callers, each call with one new int key or, with no counter, empty.
// `calls` gets how many were made.
double UnaryRate(const std::string& address, const std::string& counter, uint64_t& calls);
double BareUnaryRate();

}  // namespace headcount::suite
