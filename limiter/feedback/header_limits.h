// Every limit that the server has told us of.

#ifndef LIMITER_FEEDBACK_HEADER_LIMITS_H_
#define LIMITER_FEEDBACK_HEADER_LIMITS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "limiter/bucket/books.h"
#include "limiter/bucket/call.h"
#include "limiter/clock.h"
#include "limiter/feedback/history.h"
#include "limiter/feedback/mirror.h"
#include "limiter/limits.h"
#include "limiter/provider.h"
#include "limiter/signal.h"

namespace limiter::internal {

// Keeps a Mirror for up to two windows of each dimension.
class HeaderLimits {
 public:
  struct Reply {
    const Call& call;
    const PerDimension<LimitReport>& limits;
    bool refused = false;
    Duration hint = Duration::zero();
  };

  struct Findings {
    bool any = false;
    // How much more each per-minute limit had than we thought.
    Amounts rise = {};
    // For a refused call, the limits that had too little for it.
    PerDimension<Mirror*> lacking = {};
  };

  HeaderLimits(const Provider& provider, Mirror::Setting setting)
      : enforcement_(provider.enforcement),
        token_rounding_(provider.token_rounding),
        setting_(setting) {}

  // A reply that a later call's has overtaken is ignored.
  Findings Read(const Reply& reply, std::span<const Limit> given,
                const Books& books, const History& history);

  // A limit that an error message states.
  void OnStated(const Limit& limit, Instant now);

  // Whether limits on `window` are known to refill continuously.
  bool Refills(Duration window) const;

  std::vector<Mirror>& mirrors() { return mirrors_; }
  const std::vector<Mirror>& mirrors() const { return mirrors_; }

  // Of the latest-sent call whose headers were read.
  Stamp latest() const { return latest_; }

 private:
  int64_t Rounding(Dimension dimension) const {
    return dimension == Dimension::kRequests ? 1 : token_rounding_;
  }
  bool Has(Dimension dimension) const;
  Mirror& Identify(Dimension dimension, const Reply& reply,
                   std::span<const Limit> given, Instant now);
  Mirror& FindOrAdd(Dimension dimension, Duration window, int64_t amount);

  Enforcement enforcement_;
  int64_t token_rounding_;
  Mirror::Setting setting_;
  std::vector<Mirror> mirrors_;
  Stamp latest_;
};

}  // namespace limiter::internal

#endif  // LIMITER_FEEDBACK_HEADER_LIMITS_H_
