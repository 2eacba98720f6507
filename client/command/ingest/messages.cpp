#include "client/command/ingest/messages.h"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "common/status.h"
#include "common/text.h"

namespace headcount::command {
namespace {

constexpr auto kQuiet = std::chrono::seconds(10);
// So many bad messages, and no good one, cast doubt on flags that have worked before.
constexpr uint64_t kDoubtfulRun = 100;

absl::Status CannotWrite() {
  return absl::ErrnoToStatus(errno, "cannot write the file of --bad-rows");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Messages>> Messages::Create(const input::Options& options,
                                                           std::string topic,
                                                           const std::string& bad_rows_file) {
  if (options.key_columns.empty()) return Invalid("name the key's field with --key");
  std::unique_ptr<Messages> messages(new Messages(options, std::move(topic)));
  input::Layout& layout = messages->layout_;
  HEADCOUNT_ASSIGN(static_cast<input::Mapping&>(layout), input::Mapping::Of(options));
  layout.format = input::Format::kJsonMessages;
  layout.nulls = options.nulls;
  HEADCOUNT_ASSIGN(messages->empty_, input::BatchBuilder::Create(options, layout));
  messages->json_ = input::JsonFields::Create(layout, /*checks_columns=*/true);
  messages->row_.fields.resize(layout.wanted.size());
  if (bad_rows_file.empty()) return messages;
  // It holds users' data.
  const int file = open(bad_rows_file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return CannotWrite();
  messages->bad_rows_.reset(fdopen(file, "a"));
  // Each line is then one write, so copies can share the file.
  std::setvbuf(messages->bad_rows_.get(), nullptr, _IONBF, 0);
  return messages;
}

bool Messages::Add(const input::Topic::Message& message, input::BatchBuilder& batch) {
  if (!message.value) {
    ++counts_.tombstones;
    return false;
  }
  padded_.assign(*message.value).append(input::LineReader::kPadding, ' ');
  json_->Read({padded_.data(), message.value->size()}, row_);
  if (batch.LeavesOut(row_)) {
    ++counts_.filtered;
    return false;
  }
  const std::optional<input::Fault> fault = batch.Add(row_, message.time);
  fault ? Report(message, *fault) : void(++counts_.read);
  return !fault;
}

void Messages::Report(const input::Topic::Message& message, const input::Fault& fault) {
  const std::string error =
      Message(Describe(fault, fmt::format("{}, partition {}", topic_, message.partition),
                       {"offset", message.offset, message.offset}));
  if (++counts_.bad <= kReportedBadRows || SteadyClock::now() >= quiet_until_) {
    quiet_until_ = SteadyClock::now() + kQuiet;
    Say("skipped " + error);
  }
  if (bad_rows_ == nullptr) return;
  nlohmann::ordered_json line = {{"topic", topic_},
                                 {"partition", message.partition},
                                 {"offset", message.offset},
                                 {"error", Printable(error)}};
  if (IsUtf8(*message.value)) {
    line["message"] = *message.value;
  } else {
    line["message_base64"] = absl::Base64Escape(*message.value);
  }
  const std::string text = line.dump(-1, ' ', /*ensure_ascii=*/true) + "\n";
  if (std::fputs(text.c_str(), bad_rows_.get()) == EOF) writing_.Update(CannotWrite());
  has_unsynced_bad_rows_ = true;
}

absl::Status Messages::CheckFields() {
  const std::string source = "the topic " + Quoted(topic_) + " so far";
  if (!layout_.key_else || !json_->Has(*layout_.key_else)) {
    HEADCOUNT_TRY(json_->CheckColumns(source, options_.key_columns));
  }
  const absl::Status others = json_->CheckColumns(source, layout_.wanted);
  if (!others.ok()) Say("warning: " + Message(others));
  return absl::OkStatus();
}

absl::StatusOr<bool> Messages::MayPass(bool is_first_run) {
  // A pipe cannot be synced.
  if (std::exchange(has_unsynced_bad_rows_, false) && fsync(fileno(bad_rows_.get())) != 0 &&
      errno != EINVAL) {
    writing_.Update(CannotWrite());
  }
  HEADCOUNT_TRY(writing_);
  if (counts_.read > 0) {
    if (!has_checked_fields_) HEADCOUNT_TRY(CheckFields());
    return has_checked_fields_ = true;
  }
  const auto is_unseen = [&](const auto& filter) { return !json_->Has(filter.field); };
  const bool is_doubtful = counts_.filtered > 0 ? std::ranges::any_of(layout_.filters, is_unseen)
                                                : counts_.bad >= (is_first_run ? 1 : kDoubtfulRun);
  if (is_doubtful && !std::exchange(has_held_back_, true)) {
    Say(
        fmt::format("every message so far {}. In case the flags are wrong, none is passed for good "
                    "until one can be counted",
                    counts_.filtered > 0 ? "lacks a field that --only names" : "is bad"));
  }
  return !is_doubtful;
}

}  // namespace headcount::command
