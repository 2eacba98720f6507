#include "server/monitoring/logging.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "proto/transport.h"

namespace headcount::server {
namespace {

// The message on one line with no control codes, whatever a user or a peer put into it.
class SafeMessage : public spdlog::custom_flag_formatter {
 public:
  explicit SafeMessage(bool is_json) : is_json_(is_json) {}

  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& to) override {
    std::string text = Printable({message.payload.data(), message.payload.size()});
    if (is_json_) text = absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}});
    to.append(text.data(), text.data() + text.size());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<SafeMessage>(is_json_);
  }

 private:
  bool is_json_;
};

}  // namespace

void SetUpLogging(const std::string& format, const std::string& level) {
  const bool is_json = format == "json";
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<SafeMessage>('*', is_json)
      .set_pattern(is_json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":"%*"})"
                           : "%Y-%m-%dT%T.%eZ %l: %*");
  spdlog::set_default_logger(spdlog::stderr_logger_mt("headcountd"));
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(spdlog::level::from_str(level));
  DivertGrpcLog([](std::string_view message) { spdlog::warn("gRPC: {}", message); });
}

}  // namespace headcount::server
