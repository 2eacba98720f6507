#include "server/catalog/changes.h"

#include "absl/strings/ascii.h"
#include "common/id.h"
#include "common/status.h"
#include "engine/datasketches.h"
#include "server/catalog/expiry.h"
#include "server/catalog/merging.h"
#include "server/catalog/rollups.h"
#include "server/convert.h"
#include "server/limits.h"

namespace headcount::server {
namespace {

using internal::Change;

// Each reads its sources anew.
constexpr int kMergeTries = 3;

absl::Status CheckRetention(int64_t seconds, const Schema& schema) {
  if (seconds != 0 && !schema.windowed()) return Invalid("retain: it needs a window");
  if (seconds < 0 || seconds > kMaxRetainSeconds) {
    return Invalid("retain: it must be from 0 to {}", FormatSeconds(kMaxRetainSeconds));
  }
  if (seconds != 0 && seconds < schema.window_seconds) {
    return Invalid(
        "retain: {} is less than one window of {}; m is minutes, and six months are 183d",
        FormatSeconds(seconds), FormatSeconds(schema.window_seconds));
  }
  return absl::OkStatus();
}

// Empty if the reply is not to be remembered.
std::string ReplyKey(const Change& change) {
  if (change.request_id().empty()) return "";
  return fmt::format("{}:{}", static_cast<int>(change.request_case()), change.request_id());
}

// One change on its way into a record.
class Changer {
 public:
  Changer(Catalog& catalog, const Change& change) : catalog_(catalog), change_(change) {}

  absl::StatusOr<internal::Reply> Run(Compactor& compactor, const Interrupted& interrupted) {
    std::unique_lock room(catalog_.room_mutex(), std::defer_lock);
    if (absl::Status writable = catalog_.Writable(); !writable.ok()) {
      const bool frees_room = change_.has_drop() || change_.has_erase() || change_.has_alter();
      if (!frees_room || catalog_.log() == nullptr) return writable;
      room.lock();
      HEADCOUNT_TRY(catalog_.BeginFreeingRoom());
    }
    // Reading cells can take long, and ingest goes on meanwhile.
    std::optional<MergePlan> plan;
    if (change_.has_merge()) {
      basis_.read_at = catalog_.version();
      HEADCOUNT_ASSIGN(plan, PlanMerge(catalog_, compactor, change_.merge(), now_, interrupted));
    }
    if (change_.has_erase()) HEADCOUNT_TRY(Delete(change_.erase()));
    const std::lock_guard lock(catalog_.order());
    HEADCOUNT_TRY(plan ? Merge(*plan) : Dispatch());
    reply_.set_key(ReplyKey(change_));
    reply_.set_time(now_);
    HEADCOUNT_TRY(catalog_.Commit(record_, cargo_, basis_));
    return reply_;
  }

 private:
  absl::Status Dispatch() {
    switch (change_.request_case()) {
      case Change::kCreate:
        return Create(change_.create());
      case Change::kAlter:
        return Alter(change_.alter());
      case Change::kDrop:
        record_.set_drop(true);
        return Touch(change_.drop().name(), change_.drop().incarnation());
      case Change::kErase:
        return CheckErased();
      case Change::kImportSketch:
        return Import(change_.import_sketch());
      default:
        return absl::UnimplementedError("this release does not know that kind of change");
    }
  }

  // A roll-up may have advanced since the cells were read.
  absl::Status CheckErased() const {
    if (!record_.has_erase() || counter_ == nullptr) return absl::OkStatus();
    HEADCOUNT_ASSIGN(const Selection erased, FromProto(record_.erase(), 0, 0));
    return counter_->table->windows()->CheckRange(erased.range);
  }

  // Makes an existing counter the one that the record is about.
  absl::Status Touch(const std::string& name, uint64_t incarnation) {
    HEADCOUNT_ASSIGN(counter_, catalog_.Find(name, incarnation));
    record_.set_incarnation(counter_->incarnation);
    return absl::OkStatus();
  }

  absl::Status Found(const std::string& name, const Schema& schema) {
    const auto is_allowed = [](char c) {
      return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
    };
    if (name.empty() || name.size() > kMaxNameBytes || name[0] == '-' || name[0] == '.' ||
        !std::ranges::all_of(name, is_allowed)) {
      return Invalid(
          "name: {} must be 1 to {} letters, digits, '_', '-' and '.', not starting with '-' or "
          "'.'",
          Quoted(name), kMaxNameBytes);
    }
    if (catalog_.counter_count() >= kMaxCounters) {
      return Error(absl::StatusCode::kResourceExhausted, "a server holds at most {} counters",
                   kMaxCounters);
    }
    basis_.creates = true;
    record_.set_incarnation(NewId());
    settings().set_name(name);
    settings().set_incarnation(record_.incarnation());
    *settings().mutable_schema() = ToProto(schema);
    return absl::OkStatus();
  }

  v1::Counter& settings() { return *record_.mutable_counter()->mutable_counter(); }

  absl::Status Create(const v1::CreateCounterRequest& request) {
    HEADCOUNT_ASSIGN(Schema schema, FromProto(request.schema()));
    HEADCOUNT_TRY(CheckRetention(request.retain_seconds(), schema));
    if (const auto existing = catalog_.Find(request.name()); existing.ok()) {
      *reply_.mutable_counter() = Describe(**existing);
      const Schema earlier = (*existing)->schema().Earlier(schema.dimensions.size());
      schema.added_dimensions = earlier.added_dimensions;
      if (earlier == schema) return absl::OkStatus();
      return Error(absl::StatusCode::kAlreadyExists, "the counter {} exists with another schema",
                   Quoted(request.name()));
    }
    HEADCOUNT_TRY(Found(request.name(), schema));
    settings().set_retain_seconds(request.retain_seconds());
    settings().set_memory_limit(request.memory_limit());
    settings().set_disk_limit(request.has_disk_limit() ? request.disk_limit()
                                                       : request.memory_limit());
    settings().set_rollup_time_zone(request.rollup_time_zone());
    HEADCOUNT_TRY(AddRollups(request.rollups(), settings()));
    HEADCOUNT_TRY(CheckRollups(settings(), now_));
    AdvanceRollups(now_, *record_.mutable_counter());
    AdvanceRetention(now_, *record_.mutable_counter());
    *reply_.mutable_counter() = settings();
    return absl::OkStatus();
  }

  absl::Status Alter(const v1::AlterCounterRequest& request) {
    HEADCOUNT_TRY(Touch(request.name(), request.incarnation()));
    *record_.mutable_counter() = Stored(*counter_);
    if (request.has_retain_seconds()) {
      HEADCOUNT_TRY(CheckRetention(request.retain_seconds(), counter_->schema()));
      settings().set_retain_seconds(request.retain_seconds());
    }
    HEADCOUNT_TRY(AlterRollups(request));
    // Settings that are only applied again must not act on a wrong clock.
    if (counter_->retain_seconds == 0 || settings().retain_seconds() < counter_->retain_seconds) {
      AdvanceRetention(now_, *record_.mutable_counter());
    }
    HEADCOUNT_TRY(AddDimensions(request));
    if (request.has_memory_limit()) {
      settings().set_memory_limit(request.memory_limit());
      if (counter_->disk_limit == counter_->memory_limit) {
        settings().set_disk_limit(request.memory_limit());
      }
    }
    if (request.has_disk_limit()) settings().set_disk_limit(request.disk_limit());
    *reply_.mutable_counter() = settings();
    *reply_.mutable_counter()->mutable_usage() = Describe(*counter_).usage();
    return absl::OkStatus();
  }

  absl::Status AlterRollups(const v1::AlterCounterRequest& request) {
    const v1::Counter before = settings();
    if (request.has_rollup_time_zone()) {
      const auto named = [](const std::string& zone) { return zone.empty() ? "UTC" : zone; };
      if (!before.rollups().empty() &&
          named(request.rollup_time_zone()) != named(before.rollup_time_zone())) {
        return Invalid("rollup_time_zone: it is fixed, since windows have been rolled up in {}",
                       named(before.rollup_time_zone()));
      }
      settings().set_rollup_time_zone(request.rollup_time_zone());
    }
    if (request.stop_rollups()) StopRollups(settings());
    HEADCOUNT_TRY(AddRollups(request.rollups(), settings()));
    HEADCOUNT_TRY(CheckRollups(settings(), now_));
    const auto is_known = [&](const v1::Rollup& rule) {
      return std::ranges::any_of(before.rollups(), [&](const v1::Rollup& old) {
        return old.window() == rule.window() && old.after_seconds() == rule.after_seconds();
      });
    };
    if (!std::ranges::all_of(request.rollups(), is_known)) {
      AdvanceRollups(now_, *record_.mutable_counter());
    }
    return absl::OkStatus();
  }

  absl::Status AddDimensions(const v1::AlterCounterRequest& request) {
    Schema schema = counter_->schema();
    for (const v1::Dimension& given : request.add_dimensions()) {
      const Dimension dimension = FromProto(given);
      if (const absl::StatusOr<size_t> d = schema.Find(dimension.name); d.ok()) {
        if (schema.dimensions[*d] == dimension) continue;
        return Invalid("add_dimensions: the counter has {} with another type",
                       Quoted(dimension.name));
      }
      schema.dimensions.push_back(dimension);
      ++schema.added_dimensions;
      HEADCOUNT_TRY(schema.Check());
    }
    *settings().mutable_schema() = ToProto(schema);
    return absl::OkStatus();
  }

  absl::Status Delete(const v1::DeleteRequest& request) {
    HEADCOUNT_TRY(Touch(request.counter(), request.incarnation()));
    HEADCOUNT_ASSIGN(const Selection selection,
                     FromProto(request.selection(), counter_->schema().window_seconds, now_));
    if (selection.where.empty() && selection.range == Span()) {
      return Invalid("selection: a delete needs one; to remove everything, drop the counter");
    }
    HEADCOUNT_ASSIGN(const uint64_t cells, counter_->table->CountCells(selection));
    reply_.mutable_cells()->set_cells_removed(cells);
    if (cells > 0) *record_.mutable_erase() = ToProto(selection);
    return absl::OkStatus();
  }

  absl::Status Merge(MergePlan& plan) {
    const v1::MergeRequest& request = change_.merge();
    basis_.sources = plan.sources;
    counter_ = plan.target;
    if (plan.target != nullptr) {
      record_.set_incarnation(plan.target->incarnation);
    } else {
      HEADCOUNT_TRY(Found(request.target(), plan.cargo.table->schema()));
      *settings().mutable_rollups() = plan.model->counter().rollups();
      settings().set_rollup_time_zone(plan.model->counter().rollup_time_zone());
      SetWindows(WindowsOf(*plan.model), *record_.mutable_counter());
    }
    // A cluster refuses the commit instead.
    if (plan.target != nullptr && plan.target->writes != plan.checked_writes &&
        catalog_.cluster() == nullptr) {
      HEADCOUNT_TRY(CheckNoWindowShrinks(catalog_.engine(), plan));
    }
    if (request.replace()) *record_.mutable_erase() = ToProto(plan.selection);
    HEADCOUNT_TRY(CheckErased());
    reply_.mutable_cells()->set_cells_written(plan.cells_written);
    reply_.mutable_cells()->set_cells_removed(plan.cells_removed);
    reply_.mutable_cells()->set_windows_skipped(plan.windows_skipped);
    cargo_ = std::move(plan.cargo);
    return absl::OkStatus();
  }

  absl::Status Import(const v1::ImportRequest& request) {
    HEADCOUNT_TRY(Touch(request.counter(), request.incarnation()));
    if (catalog_.reply_count() >= kMaxRememberedRequests && !change_.request_id().empty()) {
      return Error(absl::StatusCode::kResourceExhausted,
                   "request_id: a server remembers at most {} a day", kMaxRememberedRequests);
    }
    const Schema& schema = counter_->schema();
    HEADCOUNT_ASSIGN(Fragment fragment, FromDataSketch(request.sketch(), schema));
    for (const auto& [name, label] : request.labels()) HEADCOUNT_TRY(schema.Find(name).status());
    for (uint32_t d = 0; d < schema.dimensions.size(); ++d) {
      const Dimension& dimension = schema.dimensions[d];
      const auto given = request.labels().find(dimension.name);
      HEADCOUNT_ASSIGN(
          const Label label,
          Conform(given == request.labels().end() ? Label() : FromProto(given->second), dimension));
      int64_t& word = fragment.columns().key(0, d);
      word = dimension.type == LabelType::kInt ? kNullInt : 0;
      if (const auto* number = std::get_if<int64_t>(&label)) word = *number;
      if (const auto* text = std::get_if<std::string>(&label)) {
        fragment.labels[d].Add(*text);
        word = 1;
      }
    }
    if (request.has_time()) HEADCOUNT_TRY(CheckBoundary(0, schema.window_seconds, "time"));
    if (schema.windowed()) {
      HEADCOUNT_ASSIGN(const int64_t time,
                       request.has_time() ? SecondsOf(request.time(), "time") : now_);
      if (time < counter_->watermark || time > now_ + kFutureSeconds) {
        return Invalid("time: it is older than the counter's retention, or over a day ahead");
      }
      fragment.columns().key(0, schema.dimensions.size()) =
          FloorDivide(time, schema.window_seconds) * schema.window_seconds;
    }
    reply_.mutable_cells()->set_cells_written(fragment.cells);
    cargo_.fragments.push_back(std::move(fragment));
    cargo_.table = counter_->table;
    return absl::OkStatus();
  }

  Catalog& catalog_;
  const Change& change_;
  const int64_t now_ = catalog_.clock().Now();
  std::shared_ptr<Counter> counter_;
  internal::Record record_;
  Cargo cargo_;
  Basis basis_{.is_requested = true};
  internal::Reply& reply_ = *record_.add_replies();
};

}  // namespace

absl::StatusOr<internal::Reply> Changes::Submit(const Change& change,
                                                const Interrupted& interrupted) {
  if (change.request_id().size() > kMaxRequestIdBytes) {
    return Invalid("request_id: it has at most {} bytes", kMaxRequestIdBytes);
  }
  const auto submit = [&]() -> absl::StatusOr<internal::Reply> {
    if (auto reply = catalog_.FindReply(ReplyKey(change))) return *std::move(reply);
    // An import goes to the hot table, as a batch does.
    const auto imported = catalog_.Find(change.import_sketch().counter());
    if (imported.ok()) HEADCOUNT_TRY(flusher_.Admit(*imported));
    absl::StatusOr<internal::Reply> tried = Changer(catalog_, change).Run(compactor_, interrupted);
    if (imported.ok() && absl::IsResourceExhausted(tried.status()) &&
        catalog_.cluster() == nullptr && flusher_.MakeRoom(*imported).value_or(false)) {
      tried = Changer(catalog_, change).Run(compactor_, interrupted);
    }
    // Another server may have just done the same request, such as dropped the counter.
    if (auto reply = tried.ok() ? std::nullopt : catalog_.FindReply(ReplyKey(change))) {
      return *std::move(reply);
    }
    return tried;
  };
  // In a cluster the rules keep changes apart, and many can share one commit.
  std::unique_lock lock(mutex_, std::defer_lock);
  if (catalog_.cluster() == nullptr) lock.lock();
  HEADCOUNT_ASSIGN(internal::Reply reply,
                   change.has_merge() ? Redoing(submit, kMergeTries) : Redoing(submit));
  lock = {};  // So that many share one sync.
  HEADCOUNT_TRY(catalog_.AwaitDurable(interrupted));
  return reply;
}

absl::StatusOr<v1::Counter> Changes::Compact(const v1::CompactRequest& request,
                                             const Interrupted& interrupted) {
  HEADCOUNT_ASSIGN(const auto counter, catalog_.Find(request.name(), request.incarnation()));
  HEADCOUNT_TRY(catalog_.Writable());
  const auto age = [&] {
    const std::lock_guard lock(catalog_.order());
    if (counter->is_dropped) return absl::NotFoundError("the counter was dropped");
    internal::Record record = Naming(counter->incarnation);
    *record.mutable_counter() = Stored(*counter);

    const int64_t now = catalog_.clock().Now();
    AdvanceRollups(now, *record.mutable_counter());
    AdvanceRetention(now, *record.mutable_counter());
    return catalog_.Commit(record, {}, {.is_requested = true});
  };
  if (counter->Ages()) HEADCOUNT_TRY(Redoing(age));
  HEADCOUNT_TRY(flusher_.CompactFully(counter, interrupted));
  return Describe(*counter);
}

}  // namespace headcount::server
