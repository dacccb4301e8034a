// The facts that an error states in words.

#ifndef LIMITER_HEADERS_PROSE_H_
#define LIMITER_HEADERS_PROSE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/clock.h"
#include "limiter/headers/error.h"
#include "limiter/limits.h"

namespace limiter::internal {

// Takes a sentence from `message`, and returns it without the advice that it
// may end in: "upgrade for a higher daily limit" states no fact about the call.
std::string_view TakeStatement(std::string_view& message);

// The codes of an upstream error that a gateway quotes as JSON, one a line.
std::string QuotedCodes(std::string_view message);

struct StatedWait {
  std::string_view text;  // As written.
  Duration duration;
};

// The duration after "try again in" or the like: "2m59.56s" or "a minute", but
// nothing so vague as "a few seconds".
std::optional<StatedWait> FindWait(std::string_view message);

// The window and the dimension of the limit that was hit. The first mention
// counts, since later ones tend to describe a plan that is for sale; but a
// sentence that says that a limit was reached comes before those that do not.
std::optional<Duration> NamedWindow(const ErrorReport& error);
std::optional<Dimension> NamedDimension(const ErrorReport& error);

// The size of the limit that was hit.
std::optional<int64_t> NamedAmount(const ErrorReport& error);

// True for "Limit 30000, Requested 41250".
bool AsksForMoreThanLimit(std::string_view message);

}  // namespace limiter::internal

#endif  // LIMITER_HEADERS_PROSE_H_
