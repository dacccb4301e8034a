// Limiters by key and model, made on first use and evicted when idle.
//
//   auto pools = limiter::Pools::Create({.options = [](const PoolName& pool) {
//     return limiter::Options{.tokens_per_minute = QuotaOf(pool.model)};
//   }});
//
//   auto gate = (*pools)->Get(limiter::PoolKey::Digest(api_key), "gpt-4o");
//   limiter::Admission permit = (*gate)->Acquire(cost);

#ifndef LIMITER_POOLS_POOLS_H_
#define LIMITER_POOLS_POOLS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "limiter/limiter.h"
#include "limiter/pools/key.h"
#include "limiter/pools/name.h"
#include "limiter/pools/tenant.h"

namespace limiter {

// Models that draw on one quota.
struct ModelGroup {
  std::string name = {};
  std::vector<std::string> models = {};  // A final `*` allows any ending.
};

struct PoolOptions {
  // Gives a new limiter its options. It runs under no lock, on the thread that
  // looks the pool up, and may run more than once for a pool.
  using Configure = std::function<absl::StatusOr<Options>(const PoolName&)>;

  // If absent, each pool learns its limits from the replies.
  Configure options = nullptr;
  // For a tenant's own limiter, on which Options::ramp_up is turned off.
  Configure tenant_options = nullptr;
  // A model belongs to the first group that lists it, if any.
  std::vector<ModelGroup> groups = {};

  // A pool is evicted once it has been idle for one to two times this long. It
  // is not idle while it is held, paused or stopped, while calls wait or are in
  // flight, or until every limit has recovered in full.
  Duration idle = std::chrono::minutes(10);
  int64_t max_pools = 250'000;  // Tenants included; about 6 KB each.

  // Takes the place of each Options::clock.
  std::shared_ptr<Clock> clock = SteadyClock();
};

// Thread-safe. Look-ups of pools that exist do not wait for one another.
class Pools {
 public:
  // InvalidArgument, naming the value, if an option is out of range.
  static absl::StatusOr<std::unique_ptr<Pools>> Create(
      PoolOptions options = {});

  Pools(const Pools&) = delete;
  Pools& operator=(const Pools&) = delete;
  // Limiters that are still held go on working; the others shut down.
  ~Pools();

  // The limiter of a pool. An error names the pool, and is that of its options,
  // or ResourceExhausted if there are `max_pools` already.
  absl::StatusOr<std::shared_ptr<Limiter>> Get(const PoolKey& key,
                                               std::string_view model);

  // The same limiter, behind the one that `tenant` has in that pool.
  absl::StatusOr<TenantLimiter> Get(const PoolKey& key, std::string_view model,
                                    const PoolKey& tenant);

  // Visits every limiter, in no order and under no lock. That is not a use.
  void ForEach(
      absl::FunctionRef<void(const PoolName&, const Stats&)> visit) const;

  int64_t size() const;

 private:
  class Table;

  explicit Pools(std::shared_ptr<Table> table) : table_(std::move(table)) {}

  const std::shared_ptr<Table> table_;
};

}  // namespace limiter

#endif  // LIMITER_POOLS_POOLS_H_
