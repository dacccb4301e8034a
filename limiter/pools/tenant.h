// A tenant's own limit inside a shared one.

#ifndef LIMITER_POOLS_TENANT_H_
#define LIMITER_POOLS_TENANT_H_

#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "limiter/limiter.h"

namespace limiter {

// A permit of each limiter, or the refusal of one. The methods are those of
// Admission and Permit, and do nothing after a refusal.
class [[nodiscard]] TenantPermit {
 public:
  bool ok() const { return shared_.ok(); }
  absl::Status status() const { return shared_.status(); }
  // Requires !ok().
  const Refusal& refusal() const { return shared_.refusal(); }
  // Whether it was the tenant's own limiter that refused.
  bool refused_by_own_limit() const { return refused_by_own_limit_; }

  // A reply's headers and throttles describe the shared quota, so only that
  // limiter learns from them. The tenant pays nothing for a call turned away.
  void Report(const Signal& signal);
  template <typename Headers = HeaderPairs>
  void Report(int status, const Headers& headers) {
    if (ok()) Report(ReadHeaders(status, headers, limiter_->provider()));
  }

  void Settle(const Usage& usage);
  void Cancel();

 private:
  friend class TenantLimiter;

  explicit TenantPermit(const Refusal& own_refusal)
      : shared_(own_refusal), refused_by_own_limit_(true) {}
  // Gives `own` back if `shared` is a refusal.
  TenantPermit(Permit own, Admission shared,
               std::shared_ptr<const Limiter> limiter);

  Permit own_;
  Admission shared_;
  std::shared_ptr<const Limiter> limiter_;  // The shared one.
  bool refused_by_own_limit_ = false;
};

// Admits a call by both limiters or by neither. The tenant's is asked first, so
// a tenant who is over its limit holds no place in the shared queue. One Wait
// covers both. Thread-safe, and cheap to copy.
class TenantLimiter {
 public:
  // The two must use one clock.
  TenantLimiter(std::shared_ptr<Limiter> own, std::shared_ptr<Limiter> shared)
      : own_(std::move(own)), shared_(std::move(shared)) {}

  // Like those of Limiter.
  TenantPermit Acquire(const Cost& cost, const Wait& wait = {}) const;
  TenantPermit TryAcquire(const Cost& cost,
                          Priority priority = Priority::kInteractive) const;
  void AcquireAsync(const Cost& cost, const Wait& wait,
                    absl::AnyInvocable<void(TenantPermit)> done) const;

  Limiter& own() const { return *own_; }
  Limiter& shared() const { return *shared_; }

 private:
  std::shared_ptr<Limiter> own_;
  std::shared_ptr<Limiter> shared_;
};

}  // namespace limiter

#endif  // LIMITER_POOLS_TENANT_H_
