#include "limiter/job/result.h"

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "limiter/job/json.h"

namespace limiter::job {
namespace {

constexpr int kFormatVersion = 1;

struct EncodedBody {
  std::string json;
  const char* encoding;
};

EncodedBody Encode(const std::string& body) {
  if (IsJson(body)) {
    // In valid JSON a line end can only stand between tokens.
    return {absl::StrReplaceAll(body, {{"\n", ""}, {"\r", ""}}), "json"};
  }
  if (IsUtf8(body)) return {Quote(body), "text"};
  return {Quote(absl::Base64Escape(body)), "base64"};
}

}  // namespace

std::string Format(const Result& result) {
  std::string line(kResultPrefix);
  absl::StrAppend(&line, result.line, R"(","custom_id":)",
                  result.id.empty() ? "null" : result.id, R"(,"response":)");
  std::string encoding;
  if (result.status == 0) {
    line += "null";
  } else {
    const EncodedBody body = Encode(result.body);
    absl::StrAppend(&line, R"({"status_code":)", result.status,
                    R"(,"request_id":)", Quote(result.request_id),
                    R"(,"body":)", body.json, "}");
    encoding = absl::StrCat(R"(,"body_encoding":")", body.encoding, "\"");
  }
  if (result.error) {
    absl::StrAppend(
        &line, R"(,"error":{"code":)", Quote(result.error->code),
        R"(,"message":)",
        Quote(absl::StrCat("line ", result.line, ": ", result.error->message)),
        R"(,"line":)", result.line, "}");
  } else {
    line += R"(,"error":null)";
  }
  absl::StrAppend(&line, R"(,"limiter":{"version":)", kFormatVersion,
                  R"(,"digest":")", absl::Hex(result.digest, absl::kZeroPad16),
                  R"(","attempts":)", result.attempts,
                  R"(,"unknown_outcomes":)", result.unknown_outcomes, encoding,
                  "}}\n");
  return line;
}

absl::StatusOr<StoredResult> ParseResult(std::string_view line) {
  const absl::StatusOr<JsonObject> row = JsonObject::Parse(line);
  if (!row.ok()) return row.status();
  const JsonObject ours = row->Object("limiter").value_or(JsonObject());
  const int64_t version = ours.Integer("version").value_or(0);
  if (version > kFormatVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "written by a later release of limiter, in format ", version));
  }
  StoredResult stored = {.id = CustomId(*row),
                         .succeeded = row->Raw("error") == "null"};
  if (version != kFormatVersion || (stored.succeeded && stored.id.empty()) ||
      !absl::SimpleHexAtoi(ours.String("digest").value_or(""),
                           &stored.digest)) {
    return absl::FailedPreconditionError("not written by `limiter run`");
  }
  if (stored.succeeded) return stored;
  if (const std::optional<JsonObject> response = row->Object("response")) {
    stored.status =
        static_cast<int>(response->Integer("status_code").value_or(0));
  }
  return stored;
}

}  // namespace limiter::job
