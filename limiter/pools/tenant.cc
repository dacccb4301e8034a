#include "limiter/pools/tenant.h"

#include "limiter/queue/deadline.h"

namespace limiter {

TenantPermit::TenantPermit(Permit own, Admission shared,
                           std::shared_ptr<const Limiter> limiter)
    : own_(std::move(own)),
      shared_(std::move(shared)),
      limiter_(std::move(limiter)) {
  if (!ok()) own_.Cancel();
}

void TenantPermit::Report(const Signal& signal) {
  if (!ok()) return;
  shared_->Report(signal);
  if (signal.reply_class == ReplyClass::kOk) {
    Signal own = signal;
    own.limits = {};
    own_.Report(own);
  } else if (signal.status / 100 == 2 ||
             signal.reply_class == ReplyClass::kRetryableError) {
    own_ = Permit();  // The server may have worked on it.
  } else {
    own_.Cancel();
  }
}

void TenantPermit::Settle(const Usage& usage) {
  if (ok()) shared_->Settle(usage);
  own_.Settle(usage);
}

void TenantPermit::Cancel() {
  if (ok()) shared_->Cancel();
  own_.Cancel();
}

TenantPermit TenantLimiter::Acquire(const Cost& cost, const Wait& wait) const {
  const Wait both = internal::FromNow(wait, own_->clock());
  Admission own = own_->Acquire(cost, both);
  if (!own.ok()) return TenantPermit(own.refusal());
  return {*std::move(own), shared_->Acquire(cost, both), shared_};
}

TenantPermit TenantLimiter::TryAcquire(const Cost& cost,
                                       Priority priority) const {
  Admission own = own_->TryAcquire(cost, priority);
  if (!own.ok()) return TenantPermit(own.refusal());
  return {*std::move(own), shared_->TryAcquire(cost, priority), shared_};
}

void TenantLimiter::AcquireAsync(
    const Cost& cost, const Wait& wait,
    absl::AnyInvocable<void(TenantPermit)> done) const {
  const Wait both = internal::FromNow(wait, own_->clock());
  own_->AcquireAsync(
      cost, both,
      [self = *this, cost, both,
       done = std::move(done)](Admission own) mutable {
        if (!own.ok()) return done(TenantPermit(own.refusal()));
        self.shared_->AcquireAsync(
            cost, both,
            [limiter = self.shared_, permit = *std::move(own),
             done = std::move(done)](Admission shared) mutable {
              done({std::move(permit), std::move(shared), std::move(limiter)});
            });
      });
}

}  // namespace limiter
