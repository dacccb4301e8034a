#include "limiter/job/models.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "limiter/job/text.h"
#include "limiter/stats.h"

namespace limiter::job {
namespace {

// The combined limit, or else those on input and output together.
int64_t TokensPerMinute(const Stats& stats) {
  PerDimension<int64_t> least;
  for (const LimitStats& entry : stats.limits) {
    if (entry.limit.window != std::chrono::minutes(1)) continue;
    int64_t& amount = least[entry.limit.dimension];
    if (amount == 0 || entry.limit.amount < amount) amount = entry.limit.amount;
  }
  return least.tokens > 0 ? least.tokens
                          : least.input_tokens + least.output_tokens;
}

Pause PauseOf(const Stats& stats, absl::Time now) {
  const bool daily =
      stats.stopped && stats.stopped->reason == Refusal::Reason::kDailyQuota;
  // A wait of hours opens the breaker too. A real spend cap is not kept, since
  // the user may raise it at any time.
  const bool asked = stats.stopped &&
                     stats.replies[ReplyClass::kSpendCap] == 0 &&
                     stats.replies[ReplyClass::kRateLimited] > 0;
  const Duration wait = daily || asked ? stats.stopped->wait : stats.paused_for;
  if (wait <= Duration::zero()) return {};
  return {.until = now + absl::FromChrono(wait), .daily = daily};
}

}  // namespace

Models::Models(Options options, Sharing sharing, Pauses pauses)
    : options_(std::move(options)),
      sharing_(std::move(sharing)),
      pauses_(std::move(pauses)) {}

absl::StatusOr<std::shared_ptr<Limiter>> Models::LimiterOf(
    const std::string& model) {
  const std::string name = PoolOf(limiters_, model);
  if (const auto found = limiters_.find(name); found != limiters_.end()) {
    return found->second;
  }
  Options options = options_;
  options.source = sharing_(name);
  absl::StatusOr<std::unique_ptr<Limiter>> made = Limiter::Create(options);
  if (!made.ok()) return made.status();
  return limiters_[name] = *std::move(made);
}

Duration Models::PausedFor(const std::string& model, absl::Time now) const {
  const std::optional<Pause> pause = pauses_.Find(model, now);
  return pause ? absl::ToChronoNanoseconds(pause->until - now)
               : Duration::zero();
}

Models::Survey Models::Look(absl::Time now) {
  Survey survey;
  for (const auto& [model, limiter] : limiters_) {
    const Stats stats = limiter->GetStats();
    survey.tokens_per_minute =
        std::min(kMaxAmount, survey.tokens_per_minute + TokensPerMinute(stats));
    survey.in_flight += stats.in_flight;
    if (stats.shared) survey.link.Update(stats.shared->link);
    pauses_.Extend(model, PauseOf(stats, now));
    const std::optional<Pause> pause = pauses_.Find(model, now);
    if (!pause) continue;
    survey.paused_for = std::max(survey.paused_for, PausedFor(model, now));
    if (const std::optional<std::string> why = pause->TooLong(now)) {
      survey.stop = *why + " (model " + Shown(model) + ")";
      if (!pauses_.path().empty()) {
        *survey.stop += "; to try sooner, delete " + pauses_.path();
      }
    }
  }
  pauses_.Save(now);
  return survey;
}

}  // namespace limiter::job
