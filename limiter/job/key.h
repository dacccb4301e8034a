// Which key a job's calls carry, and keeping it out of what the job writes.

#ifndef LIMITER_JOB_KEY_H_
#define LIMITER_JOB_KEY_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "limiter/job/result.h"

namespace limiter::job {

// The value of `variable` if one is named, or else of the variable that belongs
// to the owner of `origin`; empty if it has none. An error if that is not set.
absl::StatusOr<std::string> ChooseKey(
    std::string_view origin, const std::string& variable,
    absl::FunctionRef<const char*(const char*)> getenv);

// Replaces `key` wherever the server echoed it. Local servers are given keys
// like "test", so in a successful reply a key that may be a word is left alone.
void Redact(const std::string& key, Result& result);

}  // namespace limiter::job

#endif  // LIMITER_JOB_KEY_H_
