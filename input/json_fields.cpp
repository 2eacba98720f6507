// simdjson's On-Demand interface gives a number's text as it was written.
#include "input/json_fields.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/status.h"
#include "common/text.h"
#include "input/digits.h"
#include "input/header.h"
#include "simdjson.h"

namespace headcount::input {
namespace {

namespace json = simdjson::ondemand;

// Names are remembered only to be listed in a message.
constexpr size_t kMostNamesKept = 20;
constexpr std::string_view kBadValue =
    "the value is not valid JSON; text needs quotes, a missing value is null, and NaN needs --null "
    "NaN";

// The library's loop over an object gives each member as a result within a result, and copying
// those takes a quarter of the time of a row. This takes the same steps without them.
class Members : private json::object {
 public:
  explicit Members(const json::object& object) : json::object(object) {}

  // visit(raw_json_string name, value) may leave the value unread.
  [[gnu::always_inline]] simdjson::error_code ForEach(auto visit) {
    for (bool has_more = iter.is_open(); has_more;) {
      json::raw_json_string name;
      SIMDJSON_TRY(iter.field_key().get(name));
      SIMDJSON_TRY(iter.field_value());
      SIMDJSON_TRY(visit(name, Value(iter.child())));
      SIMDJSON_TRY(iter.skip_child());
      SIMDJSON_TRY(iter.has_next_field().get(has_more));
    }
    return simdjson::SUCCESS;
  }
  simdjson::error_code Unescape(json::raw_json_string name, std::string_view& to) {
    return iter.json_iter().unescape(name, false).get(to);
  }

 private:
  struct Value : json::value {
    explicit Value(const json::value_iterator& at) : json::value(at) {}
  };
};

class SimdJsonFields final : public JsonFields {
 public:
  SimdJsonFields(const Layout& layout, bool checks_columns)
      : layout_(layout),
        wanted_(layout.wanted),
        unseen_(checks_columns ? layout.Required() : std::vector<std::string>()),
        is_seen_(wanted_.size()),
        matches_(wanted_.size()) {
    for (size_t byte = 0; byte < initials_.size(); ++byte) {
      initials_[byte] = std::ranges::any_of(wanted_, [&](const std::string& wanted) {
        return MayMatch(static_cast<char>(byte), wanted[0]);
      });
    }
  }

  bool HasAllColumns() const override { return unseen_.empty(); }
  bool Has(size_t field) const override { return is_seen_[field] != 0; }

  absl::Status CheckColumns(std::string_view source,
                            std::span<const std::string> columns) const override {
    std::vector<std::string> missing;
    for (const std::string& column : columns) {
      if (std::ranges::find(unseen_, column) != unseen_.end()) missing.push_back(column);
    }
    if (missing.empty() || !any_object_) return absl::OkStatus();
    return Invalid(
        "{} has no row with the field {}{}. If it is meant to be missing, give it as null in the "
        "first row",
        source, ListNames(missing), names_.empty() ? "" : "; its rows have " + ListNames(names_));
  }

  bool Read(std::string_view text, Row& row) override {
    row_ = &row;
    row.fault.reset();
    std::ranges::fill(row.fields, std::string_view());
    std::ranges::fill(matches_, Match::kNone);
    const simdjson::error_code error = ReadDocument(text);
    if (error == simdjson::SUCCESS) {
      any_object_ = true;
      if (row.fault) row.fault->has_other_fields = true;
    } else if (error == simdjson::UTF8_ERROR) {
      row.fault = {"", "the text is not UTF-8, as JSON must be; save it as UTF-8"};
    } else if (!row.fault) {
      row.fault = {"", fmt::format("{} is not one whole, valid JSON object{}", Quoted(text),
                                   layout_.format == Format::kJsonLines
                                       ? "; JSON Lines has one on each line, with no comma after it"
                                       : "")};
    }
    return error == simdjson::SUCCESS;
  }

 private:
  simdjson::error_code ReadDocument(std::string_view text) {
    static_assert(simdjson::SIMDJSON_PADDING <= LineReader::kPadding);
    json::document document;
    SIMDJSON_TRY(parser_.iterate(text.data(), text.size(), text.size() + LineReader::kPadding)
                     .get(document));
    json::object object;
    SIMDJSON_TRY(document.get_object().get(object));
    SIMDJSON_TRY(ReadObject(object, {}));
    const bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    return at_end ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
  }

  // `prefix` is the object's path, such as "user.".
  [[gnu::always_inline]] simdjson::error_code ReadObject(json::object& object,
                                                         std::string_view prefix) {
    std::string path;
    Members members(object);
    return members.ForEach(
        [&] [[gnu::always_inline]] (json::raw_json_string raw, json::value value) {
          // The text has been checked, so the name ends with a quote.
          const char* end = raw.raw();
          while (*end != '"' && *end != '\\') ++end;
          std::string_view name(raw.raw(), end);
          if (*end == '\\') SIMDJSON_TRY(members.Unescape(raw, name));
          if (!prefix.empty()) name = path.assign(prefix).append(name);
          if (!IsOfInterest(name) || ReadMember(name, value) == simdjson::SUCCESS) {
            return simdjson::SUCCESS;
          }
          if (!row_->fault) row_->fault = {std::string(name), std::string(kBadValue)};
          return simdjson::TAPE_ERROR;
        });
  }

  // Rules out most fields by their first letter.
  bool IsOfInterest(std::string_view name) const {
    return name.empty() || !unseen_.empty() || initials_[static_cast<uint8_t>(name[0])];
  }

  [[gnu::always_inline]] simdjson::error_code ReadMember(std::string_view name,
                                                         json::value& value) {
    if (!unseen_.empty()) Remember(name);
    // NaN and Infinity have no type, which matters only in a field that is read.
    json::json_type type{};
    if (value.type().get(type) != simdjson::SUCCESS) type = json::json_type::null;
    const bool is_nested = type == json::json_type::object || type == json::json_type::array;
    std::optional<std::string_view> text;  // A value can be read only once.
    for (size_t i = 0; i < wanted_.size(); ++i) {
      const Match match = MatchName(name, wanted_[i]);
      if (match == Match::kNone || match < matches_[i]) continue;
      is_seen_[i] = 1;
      if (const bool is_twice = std::exchange(matches_[i], match) == match; is_twice || is_nested) {
        Refuse(wanted_[i], is_twice, type);
        continue;
      }
      if (!text && ReadScalar(value, type, text.emplace()) != simdjson::SUCCESS) {
        return simdjson::TAPE_ERROR;
      }
      row_->fields[i] = *text;
    }
    return is_nested ? ReadNested(name, value, type) : simdjson::SUCCESS;
  }

  [[gnu::cold]] void Refuse(const std::string& field, bool is_twice, json::json_type type) {
    if (is_twice) {
      row_->fault = {field, "the row has this field twice; remove one"};
    } else if (type == json::json_type::object) {
      row_->fault = {field, fmt::format("this is an object; name a field within it, as in {}",
                                        Quoted(field + ".id"))};
    } else {
      row_->fault = {
          field,
          fmt::format(
              "this is an array; write a row for each of its elements, or name one, as in {}",
              Quoted(field + "[0]"))};
    }
  }

  // The items of an array are named as in "items[0]".
  [[gnu::noinline]] simdjson::error_code ReadNested(std::string_view name, json::value value,
                                                    json::json_type type) {
    if (!LeadsToWanted(name, type == json::json_type::array ? '[' : '.')) return simdjson::SUCCESS;
    if (type == json::json_type::object) {
      json::object inner;
      SIMDJSON_TRY(value.get_object().get(inner));
      return ReadObject(inner, std::string(name) + '.');
    }
    json::array items;
    SIMDJSON_TRY(value.get_array().get(items));
    size_t index = 0;
    for (auto item : items) {
      SIMDJSON_TRY(item.get(value));
      SIMDJSON_TRY(ReadMember(fmt::format("{}[{}]", name, index++), value));
    }
    return simdjson::SUCCESS;
  }

  [[gnu::always_inline]] simdjson::error_code ReadScalar(json::value& value, json::json_type type,
                                                         std::string_view& text) const {
    if (type == json::json_type::string) {
      SIMDJSON_TRY(value.get_string().get(text));
    } else {
      text = value.raw_json_token();
      while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
    }
    if (layout_.IsGivenNull(text)) {
      text = {};
      return simdjson::SUCCESS;
    }
    if (type == json::json_type::string) return simdjson::SUCCESS;
    if (type == json::json_type::number) {
      int64_t number = 0;
      const bool is_plain = ParseDigits(text, number) && !(text[0] == '0' && text.size() > 1);
      return is_plain ? simdjson::SUCCESS : value.get_double().error();  // Only as a check.
    }
    if (type == json::json_type::boolean) return value.get_bool().error();
    return std::exchange(text, {}) == "null" ? simdjson::SUCCESS : simdjson::N_ATOM_ERROR;
  }

  bool LeadsToWanted(std::string_view name, char next) const {
    return std::ranges::any_of(wanted_, [=](std::string_view wanted) {
      return wanted.size() > name.size() && wanted[name.size()] == next &&
             MatchName(name, wanted.substr(0, name.size())) != Match::kNone;
    });
  }

  [[gnu::cold]] void Remember(std::string_view name) {
    std::erase_if(unseen_, [name](const std::string& wanted) {
      return MatchName(name, wanted) != Match::kNone;
    });
    if (names_.size() < kMostNamesKept && name.size() <= kMaxNameBytes &&
        std::ranges::find(names_, name) == names_.end()) {
      names_.emplace_back(name);
    }
  }

  const Layout& layout_;
  const std::vector<std::string>& wanted_;
  std::vector<std::string> unseen_;  // Of the required ones.
  std::vector<uint8_t> is_seen_;     // For each wanted one.
  std::vector<std::string> names_;
  std::vector<Match> matches_;  // How well this row has matched each wanted name so far.
  std::array<bool, 256> initials_{};
  bool any_object_ = false;

  json::parser parser_;
  Row* row_ = nullptr;
};

}  // namespace

std::unique_ptr<JsonFields> JsonFields::Create(const Layout& layout, bool checks_columns) {
  return std::make_unique<SimdJsonFields>(layout, checks_columns);
}

}  // namespace headcount::input
