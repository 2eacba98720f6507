// One connection to PostgreSQL, whose statements end in good time even if it stops answering.
#pragma once

#include <libpq-fe.h>

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace headcount::server {

class PostgresRows {
 public:
  explicit PostgresRows(PGresult* result) : result_(result, PQclear) {}

  PGresult* get() const { return result_.get(); }
  int size() const { return PQntuples(get()); }
  // Of a bigint column. Null is 0.
  uint64_t Number(int row, int column) const;
  std::string_view Bytes(int row, int column) const;

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

class PostgresConnection {
 public:
  // A bigint, or a bytea.
  using Parameter = std::variant<uint64_t, std::string_view>;

  // PERMISSION_DENIED if a server got as far as asking for a password, and otherwise UNAVAILABLE.
  static absl::StatusOr<PostgresConnection> Open(const std::string& connection);

  // One statement, in a transaction of its own. NOT_FOUND if a table is missing. After any failure,
  // the connection is of no more use.
  absl::StatusOr<PostgresRows> Run(const char* statement, const std::vector<Parameter>& parameters);
  // False if the other end has closed it.
  bool IsAlive();

 private:
  explicit PostgresConnection(PGconn* connection) : connection_(connection, PQfinish) {}

  absl::Status Await(short events, int milliseconds);
  absl::Status Broken() const;

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

}  // namespace headcount::server
