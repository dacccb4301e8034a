#include "limiter/job/json.h"

#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace limiter::job {
namespace {

using simdjson::error_code;
namespace ondemand = simdjson::ondemand;

// Valid until the next call on this thread.
simdjson::simdjson_result<simdjson::dom::element> ParseStrictly(
    std::string_view text) {
  thread_local simdjson::dom::parser parser;
  return parser.parse(text.data(), text.size());
}

error_code GetRaw(ondemand::value value, std::string_view& raw) {
  ondemand::json_type type = {};
  if (const error_code error = value.type().get(type)) return error;
  if (type == ondemand::json_type::object) {
    ondemand::object object;
    const error_code error = value.get_object().get(object);
    return error ? error : object.raw_json().get(raw);
  }
  if (type == ondemand::json_type::array) {
    ondemand::array array;
    const error_code error = value.get_array().get(array);
    return error ? error : array.raw_json().get(raw);
  }
  raw = value.raw_json_token();
  return simdjson::SUCCESS;
}

absl::Status NotJson(error_code error) {
  return absl::InvalidArgumentError(
      absl::StrCat("not valid JSON: ",
                   absl::StripSuffix(simdjson::error_message(error), ".")));
}

}  // namespace

absl::StatusOr<JsonObject> JsonObject::Parse(std::string_view text) {
  if (!text.starts_with('{')) {
    return absl::InvalidArgumentError("not a JSON object");
  }
  thread_local ondemand::parser parser;
  const simdjson::padded_string padded(text);
  ondemand::document document;
  ondemand::object object;
  error_code error = parser.iterate(padded).get(document);
  if (!error) error = document.get_object().get(object);
  if (error) return NotJson(error);

  JsonObject result;
  for (auto field : object) {
    std::string_view name;
    ondemand::value value;
    std::string_view raw;
    error = field.unescaped_key().get(name);
    if (!error) error = field.value().get(value);
    if (!error) error = GetRaw(value, raw);
    if (error) return NotJson(error);
    // A value's span runs up to the next token, which may be included.
    const size_t size = raw.find_last_not_of(" \t\r\n,") + 1;
    result.members_.emplace_back(name,
                                 text.substr(raw.data() - padded.data(), size));
  }
  if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
    return absl::InvalidArgumentError("more follows the JSON object");
  }
  return result;
}

std::string_view JsonObject::Raw(std::string_view name) const {
  for (const auto& [member, raw] : members_) {
    if (member == name) return raw;
  }
  return {};
}

std::optional<std::string> JsonObject::String(std::string_view name) const {
  const std::string_view raw = Raw(name);
  std::string_view value;
  if (!raw.starts_with('"') || ParseStrictly(raw).get(value)) {
    return std::nullopt;
  }
  return std::string(value);
}

std::optional<int64_t> JsonObject::Integer(std::string_view name) const {
  int64_t value = 0;
  if (!absl::SimpleAtoi(std::string(Raw(name)), &value)) return std::nullopt;
  return value;
}

std::optional<JsonObject> JsonObject::Object(std::string_view name) const {
  absl::StatusOr<JsonObject> object = Parse(Raw(name));
  if (!object.ok()) return std::nullopt;
  return *std::move(object);
}

bool IsJson(std::string_view text) {
  return !text.empty() && !ParseStrictly(text).error();
}

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

std::string Quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/false,
                                   nlohmann::json::error_handler_t::replace);
}

}  // namespace limiter::job
