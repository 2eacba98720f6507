// The catalog's tables, and the statements on them. Each statement is a whole transaction, and one
// that writes has next to no reply. So a server that stalls holds no lock.
#include <mutex>

#include "common/status.h"
#include "server/cluster/commit_store.h"
#include "server/cluster/postgres_connection.h"

namespace headcount::server {
namespace {

// Segments are packed already, so compressing them would only take time.
constexpr char kCreate[] = R"(
DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('headcount'));
  CREATE TABLE IF NOT EXISTS headcount_cluster (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    id bigint NOT NULL,
    format bigint NOT NULL,
    head bigint NOT NULL DEFAULT 0,
    head_id bigint NOT NULL DEFAULT 0,
    previous_id bigint NOT NULL DEFAULT 0);
  IF NOT EXISTS (SELECT FROM headcount_cluster) THEN
    CREATE TABLE headcount_commits (
      number bigint PRIMARY KEY,
      id bigint NOT NULL,
      previous_id bigint NOT NULL,
      body bytea NOT NULL);
    CREATE TABLE headcount_checkpoint (
      one boolean PRIMARY KEY DEFAULT true CHECK (one),
      number bigint NOT NULL,
      body bytea NOT NULL);
    ALTER TABLE headcount_commits ALTER body SET STORAGE EXTERNAL;
    ALTER TABLE headcount_checkpoint ALTER body SET STORAGE EXTERNAL;
    INSERT INTO headcount_checkpoint (number, body) VALUES (0, '');
    INSERT INTO headcount_cluster (id, format) VALUES ({}, {});
  END IF;
END $$)";

constexpr char kRead[] = R"(
SELECT c.id, c.format, c.head, c.head_id, (SELECT number FROM headcount_checkpoint),
       (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
       n.number, n.id, n.previous_id, n.body
FROM headcount_cluster c
LEFT JOIN (SELECT * FROM headcount_commits WHERE number > $1 ORDER BY number LIMIT 128) n ON true
WHERE NOT pg_is_in_recovery()
ORDER BY n.number)";

// The lock on the one row lasts until the commit is visible, so numbers appear in order.
constexpr char kAppend[] = R"(
WITH next AS (
  UPDATE headcount_cluster SET head = head + 1, previous_id = head_id, head_id = $3
  WHERE id = $1 AND head >= $2 AND format = $5
  RETURNING head, previous_id)
INSERT INTO headcount_commits SELECT head, $3, previous_id, $4 FROM next
RETURNING CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END)";

constexpr char kWriteCheckpoint[] = R"(
UPDATE headcount_checkpoint SET number = $2, body = $3
WHERE number < $2
  AND EXISTS (SELECT FROM headcount_cluster WHERE id = $1 AND head >= $2 AND format = $4))";

constexpr char kTrim[] = R"(
DELETE FROM headcount_commits WHERE number <= least($1, (SELECT number FROM headcount_checkpoint)))";

class Postgres : public CommitStore {
 public:
  explicit Postgres(std::string connection) : connection_(std::move(connection)) {}

  // It looks first, so that a user who may not create tables can use those that exist.
  absl::Status Prepare(uint64_t cluster) override {
    absl::Status found = Read(INT64_MAX).status();
    if (!absl::IsNotFound(found)) return found;
    return Run(fmt::format(kCreate, static_cast<int64_t>(cluster), kCatalogFormat).c_str(), {})
        .status();
  }

  absl::StatusOr<CatalogView> Read(uint64_t after) override {
    HEADCOUNT_ASSIGN(const PostgresRows rows, Run(kRead, {after}));
    if (rows.size() == 0) return absl::UnavailableError("PostgreSQL: it is a standby");
    CatalogView view{rows.Number(0, 0), static_cast<int>(rows.Number(0, 1)),
                     rows.Number(0, 2), rows.Number(0, 3),
                     rows.Number(0, 4), static_cast<int64_t>(rows.Number(0, 5))};
    for (int row = 0; row < rows.size() && rows.Number(row, 6) != 0; ++row) {
      view.commits.push_back({rows.Number(row, 6), rows.Number(row, 7), rows.Number(row, 8),
                              std::string(rows.Bytes(row, 9))});
    }
    return view;
  }

  absl::Status Append(Writer writer, uint64_t id, std::string_view body) override {
    return Run(kAppend, {writer.cluster, writer.seen, id, body, uint64_t{kCatalogFormat}}).status();
  }

  absl::StatusOr<std::string> ReadCheckpoint() override {
    HEADCOUNT_ASSIGN(const PostgresRows rows, Run("SELECT body FROM headcount_checkpoint", {}));
    return std::string(rows.size() == 0 ? "" : rows.Bytes(0, 0));
  }

  absl::Status WriteCheckpoint(Writer writer, std::string_view body) override {
    return Run(kWriteCheckpoint, {writer.cluster, writer.seen, body, uint64_t{kCatalogFormat}})
        .status();
  }

  absl::Status Trim(uint64_t through) override { return Run(kTrim, {through}).status(); }

 private:
  absl::StatusOr<PostgresConnection> Borrow() {
    for (const std::lock_guard lock(mutex_); !idle_.empty();) {
      PostgresConnection connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection.IsAlive()) return connection;
    }
    return PostgresConnection::Open(connection_);
  }

  absl::StatusOr<PostgresRows> Run(const char* statement,
                                   const std::vector<PostgresConnection::Parameter>& parameters) {
    HEADCOUNT_ASSIGN(PostgresConnection connection, Borrow());
    absl::StatusOr<PostgresRows> rows = connection.Run(statement, parameters);
    const std::lock_guard lock(mutex_);
    // The others may lead to a machine that is gone, and each would take seconds to show it.
    rows.ok() ? idle_.push_back(std::move(connection)) : idle_.clear();
    return rows;
  }

  const std::string connection_;
  std::mutex mutex_;
  std::vector<PostgresConnection> idle_;
};

using Settings = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

Settings Parse(const std::string& connection) {
  return {PQconninfoParse(connection.c_str(), nullptr), PQconninfoFree};
}

std::string_view Setting(const Settings& settings, std::string_view name) {
  for (const PQconninfoOption* one = settings.get(); one->keyword != nullptr; ++one) {
    if (one->keyword == name && one->val != nullptr) return one->val;
  }
  return "";
}

}  // namespace

absl::StatusOr<std::shared_ptr<CommitStore>> OpenPostgres(const std::string& connection) {
  // With a bare '@' or '/' in it, a part of a password passes for one of these, and errors would
  // then show it.
  const Settings settings = Parse(connection);
  if (settings == nullptr || Setting(settings, "host").contains('@') ||
      Setting(settings, "dbname").contains('@') ||
      Setting(settings, "port").find_first_not_of("0123456789,") != std::string_view::npos) {
    return Invalid(
        "--catalog takes postgresql://USER@HOST:PORT/DATABASE, with any special characters "
        "percent-encoded");
  }
  return std::make_shared<Postgres>(connection);
}

bool HasPassword(const std::string& connection) {
  const Settings settings = Parse(connection);
  return settings != nullptr &&
         !(Setting(settings, "password").empty() && Setting(settings, "sslpassword").empty());
}

}  // namespace headcount::server
