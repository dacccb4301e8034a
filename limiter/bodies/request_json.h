// Parses a request body, or says where it stops being JSON.

#ifndef LIMITER_BODIES_REQUEST_JSON_H_
#define LIMITER_BODIES_REQUEST_JSON_H_

#include <simdjson.h>

#include <initializer_list>
#include <string_view>

#include "absl/status/statusor.h"

namespace limiter::internal {

using Json = simdjson::dom::element;

// The result lives in `parser`. A lone surrogate is read as U+FFFD, and a
// number beyond 64 bits as 9e18. An error gives a line and a column, and quotes
// nothing.
absl::StatusOr<Json> ParseRequest(std::string_view body,
                                  simdjson::dom::parser& parser);

// Requires an object.
inline simdjson::dom::object MembersOf(Json object) {
  return object.get_object().value_unsafe();
}

// The first of these members of `object` that is a string, or else "".
std::string_view StringAt(Json object,
                          std::initializer_list<std::string_view> keys);

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REQUEST_JSON_H_
