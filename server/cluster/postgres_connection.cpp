#include "server/cluster/postgres_connection.h"

#include <endian.h>
#include <poll.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/column.h"
#include "common/status.h"

namespace headcount::server {
namespace {

constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr std::string_view kUndefinedTable = "42P01";
constexpr std::string_view kInsufficientPrivilege = "42501";
// How long it may stay silent, and a millisecond more for so many bytes of a statement.
constexpr int kPatienceMilliseconds = 5000;
constexpr size_t kBytesPerMillisecond = 5000;

absl::Status Failure(absl::StatusCode code, const char* message) {
  return Error(
      code, "PostgreSQL: {}",
      absl::StrJoin(absl::StrSplit(message, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " "));
}

}  // namespace

uint64_t PostgresRows::Number(int row, int column) const {
  const std::string_view bytes = Bytes(row, column);
  return bytes.size() == 8 ? be64toh(Column::Load<uint64_t>(bytes.data(), 0)) : 0;
}

std::string_view PostgresRows::Bytes(int row, int column) const {
  return {PQgetvalue(get(), row, column), static_cast<size_t>(PQgetlength(get(), row, column))};
}

absl::StatusOr<PostgresConnection> PostgresConnection::Open(const std::string& connection) {
  // What the string says overrides those before it. A standby would give stale answers.
  const char* names[] = {"connect_timeout", "fallback_application_name", "dbname",
                         "target_session_attrs", nullptr};
  const char* values[] = {"3", "headcountd", connection.c_str(), "read-write", nullptr};
  PostgresConnection opened(PQconnectdbParams(names, values, 1));
  PGconn* raw = opened.connection_.get();
  if (PQstatus(raw) != CONNECTION_OK || PQsetnonblocking(raw, 1) != 0) {
    const bool is_denied =
        PQconnectionUsedPassword(raw) != 0 || PQconnectionNeedsPassword(raw) != 0;
    return is_denied ? Failure(absl::StatusCode::kPermissionDenied, PQerrorMessage(raw))
                     : opened.Broken();
  }
  PQsetNoticeProcessor(raw, [](void* /*nobody*/, const char* /*notice*/) {}, nullptr);
  // A statement that waits for a lock does not notice that its connection has been given up.
  HEADCOUNT_TRY(opened.Run("SET lock_timeout = '4s'", {}).status());
  return opened;
}

absl::Status PostgresConnection::Broken() const {
  return Failure(absl::StatusCode::kUnavailable, PQerrorMessage(connection_.get()));
}

absl::Status PostgresConnection::Await(short events, int milliseconds) {
  pollfd socket{PQsocket(connection_.get()), events, 0};
  if (poll(&socket, 1, milliseconds) == 0) {
    return Failure(absl::StatusCode::kUnavailable, "it has stopped answering");
  }
  return PQconsumeInput(connection_.get()) != 0 ? absl::OkStatus() : Broken();
}

bool PostgresConnection::IsAlive() {
  // Between statements, it only speaks to say why it is closing.
  pollfd socket{PQsocket(connection_.get()), POLLIN, 0};
  return poll(&socket, 1, 0) == 0;
}

absl::StatusOr<PostgresRows> PostgresConnection::Run(const char* statement,
                                                     const std::vector<Parameter>& parameters) {
  std::vector<uint64_t> numbers(parameters.size());
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  int patience = kPatienceMilliseconds;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto* number = std::get_if<uint64_t>(&parameters[i]);
    if (number != nullptr) numbers[i] = htobe64(*number);
    const std::string_view bytes = number != nullptr
                                       ? std::string_view(Column::Bytes(&numbers[i]), 8)
                                       : std::get<std::string_view>(parameters[i]);
    types.push_back(number != nullptr ? kBigint : kBytea);
    values.push_back(bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
    patience += static_cast<int>(bytes.size() / kBytesPerMillisecond);
  }
  const std::vector<int> binary(parameters.size(), 1);

  PGconn* raw = connection_.get();
  if (PQsendQueryParams(raw, statement, static_cast<int>(parameters.size()), types.data(),
                        values.data(), lengths.data(), binary.data(), 1) == 0) {
    return Broken();
  }
  for (int left = PQflush(raw); left != 0; left = PQflush(raw)) {
    HEADCOUNT_TRY(left < 0 ? Broken() : Await(POLLIN | POLLOUT, patience));
  }
  // The transaction has committed only once there are no more results.
  PostgresRows rows(nullptr);
  while (true) {
    while (PQisBusy(raw) != 0) HEADCOUNT_TRY(Await(POLLIN, patience));
    PostgresRows next(PQgetResult(raw));
    if (next.get() == nullptr) return rows;
    const ExecStatusType status = PQresultStatus(next.get());
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
      const char* state = PQresultErrorField(next.get(), PG_DIAG_SQLSTATE);
      if (state == nullptr) return Broken();
      return Failure(state == kUndefinedTable          ? absl::StatusCode::kNotFound
                     : state == kInsufficientPrivilege ? absl::StatusCode::kPermissionDenied
                                                       : absl::StatusCode::kUnavailable,
                     PQresultErrorField(next.get(), PG_DIAG_MESSAGE_PRIMARY));
    }
    rows = std::move(next);
  }
}

}  // namespace headcount::server
