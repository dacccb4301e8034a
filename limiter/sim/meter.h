// The provider's account of one limit.

#ifndef LIMITER_SIM_METER_H_
#define LIMITER_SIM_METER_H_

#include <deque>

#include "limiter/clock.h"
#include "limiter/sim/server_options.h"

namespace limiter::sim {

// Everything happens at the time of the latest AdvanceTo().
class Meter {
 public:
  // A bucket holds what refills in `burst`. A fixed window is `phase` of the
  // way through at `start`.
  Meter(Quota quota, Counting counting, Duration burst, double phase,
        Instant start);

  // Requires that `now` never decreases.
  void AdvanceTo(Instant now);

  // Always succeeds, if need be by leaving less than nothing.
  void Take(double amount);
  // Gives back part of what was taken at `taken`, unless its window is over.
  void Refund(double amount, Instant taken);
  // Makes the limit `factor` times the quota.
  void Scale(double factor);

  // Until `amount` is left, or all of the capacity, if nothing else happens.
  Duration TimeUntil(double amount) const;

  const Quota& quota() const { return quota_; }
  double limit() const { return limit_; }
  double capacity() const { return capacity_; }
  double left() const { return capacity_ - used_; }

 private:
  struct Entry {
    Instant time;
    double amount = 0;
  };

  Quota quota_;
  Counting counting_;
  Duration burst_;
  Instant now_;
  double limit_ = 0;
  double capacity_ = 0;
  double used_ = 0;
  Instant window_end_;         // Of a fixed window.
  std::deque<Entry> entries_;  // Of a rolling window, one for each instant.
};

}  // namespace limiter::sim

#endif  // LIMITER_SIM_METER_H_
