// Finds phrases in a server's prose and codes. ErrorRule gives the syntax.

#ifndef LIMITER_HEADERS_PATTERN_H_
#define LIMITER_HEADERS_PATTERN_H_

#include <cstddef>
#include <optional>
#include <string_view>

namespace limiter::internal {

struct Match {
  size_t begin = 0;
  size_t end = 0;
};

// The earliest of `phrases`, which are joined by `|`, at or after `from`.
// No phrase spans a line break.
std::optional<Match> FindPhrase(std::string_view text, std::string_view phrases,
                                size_t from = 0);

// Whether `text` has a phrase from each part of `pattern`. An empty pattern has
// no parts, so it matches anything.
bool Matches(std::string_view text, std::string_view pattern);

}  // namespace limiter::internal

#endif  // LIMITER_HEADERS_PATTERN_H_
