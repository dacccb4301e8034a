#include "limiter/job/row.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "limiter/job/url.h"

namespace limiter::job {
namespace {

// Providers allow 64 to 512.
constexpr size_t kMaxIdBytes = 4096;

// The id of a row of which only the start was read, if the id comes before the
// body, as writers put it.
std::string LeadingId(std::string_view start) {
  start = start.substr(0, kMaxIdBytes);
  const std::string bodiless =
      std::string(start.substr(0, start.find('{', 1))) + "0}";
  const absl::StatusOr<JsonObject> object = JsonObject::Parse(bodiless);
  return object.ok() ? CustomId(*object) : "";
}

// Fills in `row` from a batch row, or says what is wrong with it.
absl::Status Unwrap(const JsonObject& wrapper, Row& row) {
  row.id = CustomId(wrapper);
  if (row.id.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a batch row needs a custom_id: a string of up to ",
                     kMaxIdBytes, " bytes, or an integer"));
  }
  if (!wrapper.Raw("method").empty() &&
      !absl::EqualsIgnoreCase(wrapper.String("method").value_or(""), "POST")) {
    return absl::InvalidArgumentError("the method must be POST");
  }
  row.body = wrapper.Raw("body");
  if (row.body.empty()) {
    row.body = wrapper.Raw("params");
    row.path = "/v1/messages";
  }
  if (!row.body.starts_with('{')) {
    return absl::InvalidArgumentError(
        R"(a batch row needs an object under "body" or "params")");
  }
  if (wrapper.Raw("url").empty()) return absl::OkStatus();
  row.path = wrapper.String("url").value_or("");
  return ValidatePath(row.path);
}

bool IsBatchRow(const JsonObject& object) {
  const auto has = [&](std::string_view name) {
    return !object.Raw(name).empty();
  };
  return has("custom_id") || ((has("body") || has("params")) && !has("model"));
}

absl::Status Read(std::string_view text, Row& row) {
  absl::StatusOr<JsonObject> object = JsonObject::Parse(text);
  if (!object.ok()) return object.status();
  if (IsBatchRow(*object)) {
    if (absl::Status status = Unwrap(*object, row); !status.ok()) return status;
    object = JsonObject::Parse(row.body);
    if (!object.ok()) return object.status();
  } else {
    row.id = absl::StrCat("\"", row.line, "\"");
    row.body = text;
  }
  row.model = object->String("model").value_or("");
  return absl::OkStatus();
}

}  // namespace

Row ParseRow(const Line& line, bool bare_bodies) {
  Row row = {.line = line.number};
  if (bare_bodies) row.id = absl::StrCat("\"", line.number, "\"");
  if (line.too_long) {
    if (!bare_bodies) row.id = LeadingId(line.text);
    row.error = {"row_too_large", absl::StrCat("longer than the limit of ",
                                               kMaxRowBytes >> 20, " MB")};
  } else if (const absl::Status status = Read(line.text, row); !status.ok()) {
    row.error = {"invalid_row", std::string(status.message())};
  }
  return row;
}

std::string CustomId(const JsonObject& object) {
  if (const std::optional<std::string> id = object.String("custom_id")) {
    return id->empty() || id->size() > kMaxIdBytes ? "" : Quote(*id);
  }
  const std::optional<int64_t> id = object.Integer("custom_id");
  return id ? absl::StrCat(*id) : "";
}

uint64_t Digest(const Row& row) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](char byte) {
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  };
  for (const char byte : row.path + '\n') add(byte);
  bool quoted = false;
  bool escaped = false;
  for (const char byte : row.body) {
    if (quoted || !absl::ascii_isspace(byte)) add(byte);
    quoted ^= byte == '"' && !escaped;
    escaped = byte == '\\' && !escaped;
  }
  return hash;
}

}  // namespace limiter::job
