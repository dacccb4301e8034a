#include "limiter/sim/pacer.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "limiter/sim/call.h"
#include "limiter/sim/meter.h"

namespace limiter::sim {
namespace {

class BucketPacer final : public Pacer {
 public:
  BucketPacer(const Scenario& scenario, const BucketSetting& setting)
      : server_(scenario.server),
        growth_(setting.growth),
        share_(setting.share),
        ceiling_(setting.share) {
    std::vector<Quota> quotas = List(scenario.given);
    if (quotas.empty()) {
      quotas = List({.tokens_per_minute = 1'000'000});
      ceiling_ = HUGE_VAL;
    }
    for (const Quota& quota : quotas) {
      const Duration burst =
          quota.window > std::chrono::minutes(1) ? quota.window : setting.burst;
      meters_.emplace_back(quota, Counting::kBucket, burst, 0, now_)
          .Scale(share_);
    }
  }

  Duration TryToSend(const Request& request, Instant now) override {
    AdvanceTo(now);
    Duration wait = Duration::zero();
    for (const Meter& meter : meters_) {
      wait = std::max(wait, meter.TimeUntil(Estimate(request, meter)));
    }
    if (wait > Duration::zero()) return wait;
    for (Meter& meter : meters_) meter.Take(Estimate(request, meter));
    return wait;
  }

  void OnReply(const Request& request, bool accepted, Instant sent,
               Instant now) override {
    AdvanceTo(now);
    for (Meter& meter : meters_) {
      if (accepted) {
        meter.Take(static_cast<double>(
            ChargeFor(request.call, meter.quota().unit, server_).in_the_end));
      }
      meter.Refund(Estimate(request, meter), sent);
    }
    if (!accepted && growth_ > 0 && sent >= last_cut_) {
      last_cut_ = now;
      SetShare(std::max(kLeastShare, share_ / 2));
    }
  }

 private:
  static constexpr double kLeastShare = 0.01;

  double Estimate(const Request& request, const Meter& meter) const {
    Call call = request.call;
    call.input_tokens = request.estimated_input_tokens;
    return static_cast<double>(
        ChargeFor(call, meter.quota().unit, server_).on_arrival);
  }

  void AdvanceTo(Instant now) {
    for (Meter& meter : meters_) meter.AdvanceTo(now);
    if (growth_ > 0) {
      SetShare(std::min(ceiling_, share_ + growth_ * ToSeconds(now - now_)));
    }
    now_ = now;
  }

  void SetShare(double share) {
    share_ = share;
    for (Meter& meter : meters_) meter.Scale(share);
  }

  const ServerOptions& server_;
  std::vector<Meter> meters_;
  double growth_;
  double share_;
  double ceiling_;
  Instant now_;
  Instant last_cut_;
};

// Rates are in requests a second. Nothing is held back until the first 429.
class CubicPacer final : public Pacer {
 public:
  Duration TryToSend(const Request& /*request*/, Instant now) override {
    if (!throttled_) return Duration::zero();
    Refill(now);
    const Duration wait = FromSeconds((1 - level_) / rate_);
    if (wait == Duration::zero()) level_ -= 1;
    return wait;
  }

  void OnReply(const Request& /*request*/, bool accepted, Instant /*sent*/,
               Instant now) override {
    Measure(now);
    Refill(now);
    if (!accepted) {
      peak_ = throttled_ ? std::min(measured_, rate_) : measured_;
      last_throttle_ = now;
      throttled_ = true;
    }
    // The curve starts at kCut times the peak, and flattens as it passes it.
    const double past_peak = ToSeconds(now - last_throttle_) -
                             std::cbrt(peak_ * (1 - kCut) / kScale);
    const double curve = peak_ + kScale * past_peak * past_peak * past_peak;
    rate_ = std::max(kLeastRate, std::min(curve, 2 * measured_));
  }

 private:
  static constexpr double kCut = 0.7;
  static constexpr double kScale = 0.4;
  static constexpr double kLeastRate = 0.5;
  static constexpr double kSmoothing = 0.8;

  void Refill(Instant now) {
    level_ = std::min(std::max(1.0, rate_),
                      level_ + rate_ * ToSeconds(now - refilled_));
    refilled_ = now;
  }

  // Replies are counted in half seconds.
  void Measure(Instant now) {
    ++replies_;
    const double period = std::floor(ToSeconds(now - Instant()) * 2) / 2;
    if (period <= period_) return;
    measured_ = std::lerp(measured_, replies_ / (period - period_), kSmoothing);
    replies_ = 0;
    period_ = period;
  }

  bool throttled_ = false;
  double rate_ = kLeastRate;
  double level_ = 0;
  Instant refilled_;
  double peak_ = 0;
  Instant last_throttle_;
  double measured_ = 0;
  double period_ = 0;
  int replies_ = 0;
};

}  // namespace

std::unique_ptr<Pacer> MakeBucketPacer(const Scenario& scenario,
                                       const BucketSetting& setting) {
  return std::make_unique<BucketPacer>(scenario, setting);
}

std::unique_ptr<Pacer> MakeCubicPacer() {
  return std::make_unique<CubicPacer>();
}

}  // namespace limiter::sim
