// Internal: where a Redis server is, and how to log in.

#ifndef LIMITER_REDIS_URL_H_
#define LIMITER_REDIS_URL_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace limiter::redis::internal {

struct Address {
  std::string host = {};  // A socket's path, if `port` is zero.
  int port = 6379;
  int database = 0;
  std::string user = {};
  std::string password = {};

  // Where it is, without the credentials.
  std::string ToString() const;
};

// An error says what is wrong but quotes nothing: in a malformed URL, any part
// may be the password.
absl::StatusOr<Address> ParseUrl(std::string_view url);

}  // namespace limiter::redis::internal

#endif  // LIMITER_REDIS_URL_H_
