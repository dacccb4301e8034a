#include "limiter/estimate/prefix_cache.h"

#include <algorithm>
#include <cstddef>

namespace limiter::internal {
namespace {

constexpr size_t kEntries = 1 << 14;

}  // namespace

double PrefixCache::Predict(absl::Span<const Prefix> prefixes,
                            Instant now) const {
  double tokens = 0;
  if (entries_.empty()) return tokens;
  for (const Prefix& prefix : prefixes) {
    const Entry& entry = entries_[prefix.hash % kEntries];
    if (entry.Holds(prefix, now)) tokens = std::max(tokens, entry.tokens);
  }
  return tokens;
}

void PrefixCache::Learn(absl::Span<const Prefix> prefixes, double tokens_read,
                        Instant now) {
  if (prefixes.empty()) return;
  entries_.resize(kEntries);
  const bool has_marks =
      std::any_of(prefixes.begin(), prefixes.end(),
                  [](auto& prefix) { return prefix.marked; });
  for (const Prefix& prefix : prefixes) {
    Entry& entry = entries_[prefix.hash % kEntries];
    const Instant expires = After(now, prefix.lifetime);
    // A provider that takes marks caches there and nowhere else. A mark is
    // believed once; from then on, only reported reads are.
    const bool known = entry.Holds(prefix, now);
    if (known || (!has_marks && tokens_read > 0)) {
      entry = {prefix.hash, std::min(prefix.tokens, tokens_read), expires};
    } else if (prefix.marked) {
      entry = {prefix.hash, prefix.tokens, expires};
    }
  }
}

}  // namespace limiter::internal
