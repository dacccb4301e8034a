// Where a row is sent.

#ifndef LIMITER_JOB_URL_H_
#define LIMITER_JOB_URL_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace limiter::job {

// A job's URL. Errors never quote its query or user name.
class Url {
 public:
  static absl::StatusOr<Url> Parse(std::string_view text);

  // The scheme, host and port, which no row can change.
  const std::string& origin() const { return origin_; }

  // The path and query for a row's `path`, which is empty or valid. What the
  // URL already ends with, be it the API's version or the whole path, is not
  // repeated, and both queries are kept.
  std::string Target(std::string_view path) const;

 private:
  std::string origin_;
  std::string path_;
  std::string query_;
};

// InvalidArgument unless `path` can only lead below the URL it is joined to.
absl::Status ValidatePath(std::string_view path);

}  // namespace limiter::job

#endif  // LIMITER_JOB_URL_H_
