// What the provider's prompt cache is believed to hold.

#ifndef LIMITER_ESTIMATE_PREFIX_CACHE_H_
#define LIMITER_ESTIMATE_PREFIX_CACHE_H_

#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "limiter/clock.h"

namespace limiter::internal {

// The shortest that Anthropic and OpenAI keep an unused prefix.
inline constexpr Duration kCacheLifetime = std::chrono::minutes(5);

// The start of a prompt.
struct Prefix {
  uint64_t hash = 0;
  double tokens = 0;
  bool marked = false;  // The request asks for it to be cached.
  Duration lifetime = kCacheLifetime;
};

// Of fixed size: a prefix may displace another. Not thread-safe.
class PrefixCache {
 public:
  // How many tokens a prompt with these prefixes should read from the cache.
  double Predict(absl::Span<const Prefix> prefixes, Instant now) const;

  // Notes that such a prompt was served, and read `tokens_read`.
  void Learn(absl::Span<const Prefix> prefixes, double tokens_read,
             Instant now);

 private:
  struct Entry {
    bool Holds(const Prefix& prefix, Instant now) const {
      return hash == prefix.hash && now < expires;
    }

    uint64_t hash = 0;
    double tokens = 0;
    Instant expires = {};
  };

  std::vector<Entry> entries_;  // Empty until a long prompt has been served.
};

}  // namespace limiter::internal

#endif  // LIMITER_ESTIMATE_PREFIX_CACHE_H_
