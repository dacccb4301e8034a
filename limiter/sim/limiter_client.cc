#include "limiter/sim/limiter_client.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "limiter/headers/reader.h"
#include "limiter/limiter.h"

namespace limiter::sim {
namespace {

// How many calls wait in one limiter. Several limiters each hold few, so that
// the work goes to whichever is quickest and the shares show their fairness.
constexpr int kWaitingAlone = 64;
constexpr int kWaitingInCompany = 4;

constexpr Dimension ToDimension(Unit unit) {
  return kDimensions[static_cast<size_t>(unit)];
}
static_assert(ToDimension(Unit::kTokens) == Dimension::kTokens &&
              ToDimension(Unit::kOutputTokens) == Dimension::kOutputTokens);

class LimiterClient final : public Client {
 public:
  LimiterClient(Port& port, const Scenario& scenario,
                std::unique_ptr<Limiter> limiter)
      : port_(port), scenario_(scenario), limiter_(std::move(limiter)) {}

  bool HasRoom() const override {
    return waiting_ <
           (scenario_.clients == 1 ? kWaitingAlone : kWaitingInCompany);
  }

  void Take(const Request& request) override {
    ++waiting_;
    limiter_->AcquireAsync(
        {.input_tokens = request.estimated_input_tokens,
         .max_output_tokens = request.call.max_output_tokens},
        {}, [this, &request](Admission admission) {
          --waiting_;
          if (admission.ok()) {
            port_.Send(request,
                       [this, &request, permit = std::move(*admission)](
                           const Reply& reply) mutable {
                         Finish(request, permit, reply);
                       });
          } else {
            port_.GiveUp(request);
          }
          port_.AskForWork();
        });
  }

  std::optional<double> LimitOn(Unit unit) const override {
    std::optional<double> lowest;
    for (const LimitStats& stats : limiter_->GetStats().limits) {
      if (stats.limit.dimension != ToDimension(unit)) continue;
      const double rate = static_cast<double>(stats.limit.amount) * 60 /
                          ToSeconds(stats.limit.window);
      lowest = std::min(rate, lowest.value_or(rate));
    }
    return lowest;
  }

  std::string State() const override {
    const Stats stats = limiter_->GetStats();
    std::string text;
    for (const LimitStats& each : stats.limits) {
      const bool bucket = each.limit.enforcement == Enforcement::kBucket;
      absl::StrAppendFormat(
          &text, "%d of %s (%s%s), ", each.available, ToString(each.limit),
          each.learned ? "learned " : "", bucket ? "bucket" : "window");
    }
    absl::StrAppendFormat(&text, "%d in flight, %d cuts, paused for %.1f s",
                          stats.in_flight, stats.rate_cuts,
                          ToSeconds(stats.paused_for));
    return text;
  }

 private:
  void Finish(const Request& request, Permit& permit, const Reply& reply) {
    Signal signal = ReadHeaders(
        reply.status, HeadersOf(reply, scenario_.server), limiter_->provider());
    const Call& call = request.call;
    // The usage, and these two classes, are what a body would have told.
    if (reply.verdict == Reply::Verdict::kAccepted) {
      signal.usage = {call.input_tokens, call.output_tokens,
                      call.cached_input_tokens};
    } else if (reply.verdict == Reply::Verdict::kTooLarge) {
      signal.reply_class = ReplyClass::kTooLarge;
    } else if (reply.verdict == Reply::Verdict::kDailyQuota) {
      signal.reply_class = ReplyClass::kDailyQuota;
    }
    permit.Report(signal);
    if (reply.verdict == Reply::Verdict::kTooLarge) {
      port_.GiveUp(request);
    } else if (reply.verdict != Reply::Verdict::kAccepted) {
      Take(request);
    }
  }

  Port& port_;
  const Scenario& scenario_;
  int waiting_ = 0;
  std::unique_ptr<Limiter> limiter_;  // Last: its end answers its waiters.
};

}  // namespace

absl::StatusOr<Provider> FindProfile(std::string_view name) {
  if (name == Provider().name) return Provider();
  return FindProvider(name);
}

absl::StatusOr<Record> ReplayLimiter(const Experiment& experiment,
                                     const Provider& profile,
                                     const Watch& watch) {
  const auto make = [&](Port& port) -> absl::StatusOr<std::unique_ptr<Client>> {
    Options options = {.provider = profile, .clock = port.clock()};
    for (const Quota& quota : List(experiment.scenario.given)) {
      options.limits.push_back(
          {ToDimension(quota.unit), quota.amount, quota.window});
    }
    absl::StatusOr<std::unique_ptr<Limiter>> limiter =
        Limiter::Create(std::move(options));
    if (!limiter.ok()) return limiter.status();
    return std::make_unique<LimiterClient>(port, experiment.scenario,
                                           *std::move(limiter));
  };
  return Replay(experiment, make, watch);
}

}  // namespace limiter::sim
