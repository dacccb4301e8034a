// The little JSON that a job needs, with values left as they were written.

#ifndef LIMITER_JOB_JSON_H_
#define LIMITER_JOB_JSON_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace limiter::job {

// The members of an object, as views of the text that was parsed. Their values
// are delimited but not checked.
class JsonObject {
 public:
  // InvalidArgument, with the cause and none of `text`, unless `text` is one
  // object and nothing more.
  static absl::StatusOr<JsonObject> Parse(std::string_view text);

  // The bytes of the member's value; empty if there is no such member.
  std::string_view Raw(std::string_view name) const;
  // Each is nullopt if the member is missing or of another type.
  std::optional<std::string> String(std::string_view name) const;
  std::optional<int64_t> Integer(std::string_view name) const;
  std::optional<JsonObject> Object(std::string_view name) const;

 private:
  std::vector<std::pair<std::string, std::string_view>> members_;
};

// Whether any JSON parser would accept `text`.
bool IsJson(std::string_view text);

bool IsUtf8(std::string_view text);

// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string Quote(std::string_view text);

}  // namespace limiter::job

#endif  // LIMITER_JOB_JSON_H_
