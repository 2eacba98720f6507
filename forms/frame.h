// The fields that the rows of all queries have.
#pragma once

#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"
#include "forms/answers.h"

namespace headcount::forms {

class Frame {
 public:
  using Kind = Field::Kind;

  explicit Frame(const Context& context)
      : context_(context), zone_(LoadZone(context.arguments.zone).value_or(absl::UTCTimeZone())) {}

  template <typename Response>
  void Note(const Response& response) {
    if (response.has_info()) info_ = response.info();
  }
  const v1::ResultInfo& info() const { return info_; }

  // A row of the reply's shape with nothing in it.
  template <typename Given>
  Given Blank() const {
    Given given;
    while (given.group_size() < info_.by_size()) given.add_group();
    if (!context_.arguments.every.empty()) given.mutable_start();
    return given;
  }

  template <typename Given>
  Row Begin(const Given& given) const {
    Row row;
    row.reserve(given.group_size() + 10);
    for (int d = 0; d < given.group_size(); ++d) {
      const v1::Label& label = given.group(d);
      Field& field = row.emplace_back(Field{.name = info_.by(d).name(), .is_label = true});
      if (label.value_case() == v1::Label::VALUE_NOT_SET) continue;
      field.kind = label.has_number() ? Kind::kId : Kind::kText;
      field.text =
          label.has_number() ? std::to_string(label.number()) : label.text() + label.binary();
    }
    if constexpr (requires { given.start(); }) {
      if (given.has_start()) row.push_back({"start", Kind::kCode, Time(given.start())});
    }
    return row;
  }

  // A table gets it from ShowRange instead.
  void AddRange(Row& row) const {
    if (context_.output.is_table() || !shows_range()) return;
    row.push_back(info_.has_start() ? Field{"from", Kind::kCode, Time(info_.start())}
                                    : Field{"from"});
    row.push_back(info_.has_end() ? Field{"to", Kind::kCode, Time(info_.end())} : Field{"to"});
  }

  template <typename Given>
  void End(const Given& given, Row& row) const {
    AddRange(row);
    std::vector<const char*> marks;
    // A person knows that a range with no end reaches the present.
    if (given.open() && (info_.has_end() || !context_.output.is_table())) marks.push_back("open");
    if (given.past_retention()) marks.push_back("past_retention");
    if constexpr (requires { given.incomplete_totals(); }) {
      if (given.incomplete_totals()) marks.push_back("incomplete_totals");
    }
    row.push_back({"notes", Kind::kMarks, absl::StrJoin(marks, " ")});
  }

  void ShowRange() const {
    Output& output = context_.output;
    if (info_.has_start() && info_.has_end()) {
      if (!output.is_decorated() && !shows_range()) return;
      output.AddLine(fmt::format("\nFrom {} to {}", Time(info_.start()), Time(info_.end())));
    } else if (shows_range() && info_.has_start()) {
      output.AddLine(fmt::format("\nFrom {} on", Time(info_.start())));
    } else if (shows_range() && info_.has_end()) {
      output.AddLine(fmt::format("\nUp to {}", Time(info_.end())));
    }
  }

  std::string Time(const google::protobuf::Timestamp& time) const {
    const bool is_utc = zone_ == absl::UTCTimeZone();
    return absl::FormatTime(is_utc ? "%E4Y-%m-%dT%H:%M:%SZ" : "%E4Y-%m-%dT%H:%M:%S%Ez",
                            absl::FromUnixSeconds(time.seconds()), zone_);
  }

 private:
  // Whether the range is not as it was typed.
  bool shows_range() const {
    const Arguments& given = context_.arguments;
    const bool steps_both = given.steps_both || given.command == "cohorts";
    return !given.selection.snap.empty() || !given.selection.last.empty() ||
           !given.b.last.empty() || (steps_both && !given.a.last.empty());
  }

  const Context& context_;
  const absl::TimeZone zone_;
  v1::ResultInfo info_;
};

}  // namespace headcount::forms
