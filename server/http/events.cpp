#include "server/http/events.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/status.h"
#include "forms/report.h"
#include "forms/requests.h"
#include "forms/serialize.h"
#include "input/fingerprint.h"
#include "server/http/answers.h"
#include "server/http/body_text.h"
#include "server/rpc/own_batch.h"

namespace headcount::server {
namespace {

constexpr char kMethod[] = "HttpEvents";
constexpr size_t kReportedBadRows = 20;

class Events {
 public:
  Events(Node& node, Bodies& bodies, HttpRequest& request)
      : node_(node), bodies_(bodies), request_(request), body_(bodies) {}

  absl::StatusOr<HttpReply> Take(const std::string& counter) {
    HEADCOUNT_ASSIGN(const forms::Arguments arguments,
                     forms::ParseParameters("ingest", request_.parameters));
    options_ = arguments.input;
    // Another server may just have added a dimension, whose labels would be lost.
    HEADCOUNT_TRY(node_.catalog.Refresh());
    HEADCOUNT_ASSIGN(const v1::Counter described, node_.Describe(counter, false, nullptr));
    HEADCOUNT_TRY(forms::FitToCounter(described.schema(), options_));
    HEADCOUNT_TRY(body_.Read(request_));

    v1::Batch head;
    head.set_counter(counter);
    head.set_value_decimals(described.schema().value_decimals());
    head.set_idempotency_key(IdempotencyKey());
    HEADCOUNT_TRY(Parse());
    forms::Report report;
    report.Add(progress_);
    v1::Ack ack;
    if (rows_.keys.rows > 0) {
      HEADCOUNT_ASSIGN(ack, IngestOwnBatch(node_, head, described.schema(), rows_));
    }
    report.counted = ack.counted();
    report.expired = ack.skipped_expired();
    report.future = ack.skipped_future();
    if (ack.repeat()) report.already_counted = rows_.keys.rows - report.expired - report.future;

    const std::string format = OutputFormat(arguments.output, request_);
    forms::Row record = report.Record(!options_.only.empty());
    record.push_back(forms::Field::Bool("repeat", ack.repeat()));
    if (!progress_.absent_fields.empty()) {
      record.push_back(
          forms::Field::Text("absent_fields", absl::StrJoin(progress_.absent_fields, ",")));
    }
    if (!bad_rows_.empty() && format == "json")
      record.push_back(forms::JsonArray("bad_rows", bad_rows_));
    return RecordReply(record, format);
  }

 private:
  // Without times, equal bodies are likely to be different events.
  std::string IdempotencyKey() const {
    std::string key = request_.Header("Idempotency-Key");
    if (!key.empty() || options_.time_column.empty()) return key;
    input::Fingerprint fingerprint(options_);
    fingerprint.Add(body_.text);
    return "body " + fingerprint.text();
  }

  absl::Status Parse() {
    bodies_.cores.acquire();
    const absl::Cleanup release = [&] { bodies_.cores.release(); };
    HEADCOUNT_ASSIGN(const BodyShape shape,
                     ShapeBody(body_.text, options_.format, request_.Header("Content-Type")));
    options_.format = shape.format;
    options_.threads = 1;
    options_.wants_one_batch = true;
    options_.may_lack_fields = true;  // A shipper's few rows may all lack an optional one.

    const auto worded = [&](const absl::Status& status) {
      std::string message = Message(status);
      constexpr std::string_view kLine = "the body, line ";
      if (shape.is_array && message.starts_with(kLine))
        message.replace(0, kLine.size(), "the body, item ");
      return message;
    };
    const auto keep = [&](const input::Rows& rows) {
      if (std::exchange(rows_, rows).keys.rows == 0) return absl::OkStatus();
      return absl::OutOfRangeError("the body's columns are too large; send smaller bodies");
    };
    const auto report = [&](const absl::Status& bad) {
      if (bad_rows_.size() < kReportedBadRows)
        bad_rows_.push_back({forms::Field::Text("error", worded(bad))});
    };
    const input::File file = input::FileInMemory("the body", body_.text);
    const absl::Status read =
        input::Read({&file, 1}, options_, {.on_rows = keep, .on_bad_row = report}, progress_);
    if (!read.ok()) return absl::IsOutOfRange(read) ? read : Invalid("{}", worded(read));
    return CheckKey();
  }

  // A misspelt one would count events and no keys.
  absl::Status CheckKey() const {
    const auto is_absent = [&](const std::string& field) {
      return progress_.absent_fields.contains(field);
    };
    const auto absent = std::ranges::find_if(options_.key_columns, is_absent);
    if (absent == options_.key_columns.end() || rows_.keys.rows == 0 || options_.skip_bad_rows ||
        (!options_.key_else.empty() && !is_absent(options_.key_else))) {
      return absl::OkStatus();
    }
    return Invalid(
        "the body has no row with the field {}. If it is meant to be missing, give it as null, or "
        "add skip-bad-rows",
        Quoted(*absent));
  }

  Node& node_;
  Bodies& bodies_;
  HttpRequest& request_;
  Bodies::Body body_;
  input::Options options_;
  input::Progress progress_;
  input::Rows rows_;
  std::vector<forms::Row> bad_rows_;
};

}  // namespace

absl::StatusOr<HttpReply> TakeEvents(Node& node, Bodies& bodies, HttpRequest& request,
                                     const std::string& counter) {
  HEADCOUNT_TRY(node.Authorize(kMethod, Role::kWrite, request.Header("Authorization")));
  const SteadyClock::time_point start = SteadyClock::now();
  absl::StatusOr<HttpReply> reply = Events(node, bodies, request).Take(counter);
  node.metrics.Method(kMethod).Observe(reply.status().code(), start);
  return reply;
}

}  // namespace headcount::server
