#include "limiter/pools/pools.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "limiter/pools/hot_pools.h"
#include "limiter/pools/pool.h"

namespace limiter {
namespace {

using internal::kShards;
using internal::PoolId;
using internal::PoolPtr;

std::shared_ptr<Limiter> Use(const PoolPtr& pool) {
  pool->used.store(true, std::memory_order_relaxed);
  return {pool, pool->limiter.get()};
}

// Whether a new limiter would allow no more than this one does.
bool IsAtRest(const Stats& stats) {
  return stats.in_flight == 0 && stats.waiting == 0 && !stats.stopped &&
         stats.paused_for == Duration::zero() &&
         std::ranges::all_of(stats.limits, [](const LimitStats& each) {
           return each.available >= each.limit.capacity();
         });
}

std::string_view GroupOf(std::string_view model,
                         const std::vector<ModelGroup>& groups) {
  for (const ModelGroup& group : groups) {
    for (const std::string_view listed : group.models) {
      if (listed.ends_with('*')
              ? model.starts_with(listed.substr(0, listed.size() - 1))
              : model == listed) {
        return group.name;
      }
    }
  }
  return model;
}

absl::Status About(const PoolName& name, const absl::Status& status) {
  return {status.code(), absl::StrCat("pool ", absl::CHexEscape(ToString(name)),
                                      ": ", status.message())};
}

}  // namespace

// Shards, each with a reader-writer lock and, while it has pools, a timer that
// sweeps it. No limiter is made, asked or destroyed under a shard's lock.
class Pools::Table : public std::enable_shared_from_this<Table> {
 public:
  explicit Table(PoolOptions options) : options_(std::move(options)) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() {
    for (const Shard& shard : shards_) {
      if (shard.sweep) options_.clock->Cancel(*shard.sweep);
    }
  }

  [[gnu::flatten]] absl::StatusOr<std::shared_ptr<Limiter>> Get(
      std::string_view key, std::string_view model, std::string_view tenant) {
    const PoolId id = {key, GroupOf(model, options_.groups), tenant};
    const size_t hash = id.Hash();
    const size_t index = internal::ShardOf(hash);
    const bool hot = hot_.Repeats(hash);
    if (hot) {
      if (auto limiter = hot_.Find(id, index)) return limiter;
    }
    Shard& shard = shards_[index];
    std::shared_lock lock(shard.mutex);
    const auto found = shard.pools.find(id);
    if (found == shard.pools.end()) {
      lock.unlock();
      return Add(id, shard);
    }
    if (hot) hot_.Keep(*found, index);
    return Use(*found);
  }

  void ForEach(absl::FunctionRef<void(const PoolName&, const Stats&)> visit) {
    for (Shard& shard : shards_) {
      std::shared_lock lock(shard.mutex);
      const std::vector<PoolPtr> pools(shard.pools.begin(), shard.pools.end());
      lock.unlock();
      for (const PoolPtr& pool : pools) {
        visit(pool->id().Name(), pool->limiter->GetStats());
      }
    }
  }

  int64_t size() const { return size_.load(); }

 private:
  struct alignas(64) Shard {
    std::shared_mutex mutex;
    absl::flat_hash_set<PoolPtr, internal::ByPoolId, internal::ByPoolId,
                        std::pmr::polymorphic_allocator<PoolPtr>>
        pools{internal::PoolAllocator()};
    std::optional<Clock::Timer> sweep;
  };

  [[gnu::noinline]] absl::StatusOr<std::shared_ptr<Limiter>> Add(
      const PoolId& id, Shard& shard) {
    const PoolName name = id.Name();
    absl::StatusOr<std::unique_ptr<Limiter>> limiter = MakeLimiter(name);
    if (!limiter.ok()) return About(name, limiter.status());
    const auto pool = std::allocate_shared<internal::Pool>(
        internal::PoolAllocator(), id, *std::move(limiter));

    const std::lock_guard lock(shard.mutex);
    const auto found = shard.pools.find(id);
    if (found != shard.pools.end()) return Use(*found);  // Another was first.
    if (size_.fetch_add(1) >= options_.max_pools) {
      size_.fetch_sub(1);
      return About(name,
                   absl::ResourceExhaustedError(absl::StrCat(
                       "max_pools is ", options_.max_pools, ", all in use")));
    }
    shard.pools.insert(pool);
    // First sweeps are staggered, so as not to hold the clock's thread long.
    if (!shard.sweep) {
      SweepAfter(options_.idle / kShards * (&shard - shards_.data()), shard);
    }
    return Use(pool);
  }

  absl::StatusOr<std::unique_ptr<Limiter>> MakeLimiter(
      const PoolName& name) const {
    const bool shared = name.tenant.empty();
    const auto& configure = shared ? options_.options : options_.tenant_options;
    if (!shared && !configure) {
      return absl::FailedPreconditionError("tenant_options is not set");
    }
    absl::StatusOr<Options> options = configure ? configure(name) : Options();
    if (!options.ok()) return options.status();
    options->clock = options_.clock;
    options->ramp_up &= shared;
    return Limiter::Create(*std::move(options));
  }

  // Requires the shard's lock.
  void SweepAfter(Duration delay, Shard& shard) {
    Clock& clock = *options_.clock;
    shard.sweep = clock.Schedule(After(clock.Now(), delay),
                                 [weak = weak_from_this(), &shard] {
                                   if (const auto table = weak.lock())
                                     table->Sweep(shard);
                                 });
  }

  void Sweep(Shard& shard) {
    hot_.Forget(&shard - shards_.data());  // A handle would count as a holder.
    std::vector<PoolPtr> idle;
    std::unique_lock lock(shard.mutex);
    for (const PoolPtr& pool : shard.pools) {
      const bool held = pool.use_count() > 1;
      if (!pool->used.exchange(held) && !held) idle.push_back(pool);
    }
    lock.unlock();
    for (const PoolPtr& pool : idle) {
      if (!IsAtRest(pool->limiter->GetStats())) pool->used = true;
    }
    // Nobody held these, so whoever has had one since has marked it.
    lock.lock();
    for (const PoolPtr& pool : idle) {
      if (!pool->used) size_ -= static_cast<int64_t>(shard.pools.erase(pool));
    }
    shard.sweep.reset();
    if (!shard.pools.empty()) SweepAfter(options_.idle, shard);
  }

  const PoolOptions options_;
  std::array<Shard, kShards> shards_;
  internal::HotPools hot_;
  std::atomic<int64_t> size_ = 0;
};

absl::StatusOr<std::unique_ptr<Pools>> Pools::Create(PoolOptions options) {
  if (options.idle < std::chrono::milliseconds(1)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "idle is ", ToSeconds(options.idle), " s; it must be 1 ms or more"));
  }
  if (options.max_pools < 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "max_pools is ", options.max_pools, "; it must be 1 or more"));
  }
  if (options.clock == nullptr) {
    return absl::InvalidArgumentError("clock is null");
  }
  return std::unique_ptr<Pools>(
      new Pools(std::make_shared<Table>(std::move(options))));
}

Pools::~Pools() = default;

absl::StatusOr<std::shared_ptr<Limiter>> Pools::Get(const PoolKey& key,
                                                    std::string_view model) {
  return table_->Get(key.label(), model, "");
}

absl::StatusOr<TenantLimiter> Pools::Get(const PoolKey& key,
                                         std::string_view model,
                                         const PoolKey& tenant) {
  if (tenant.label().empty()) {
    return absl::InvalidArgumentError("the tenant's label is empty");
  }
  auto shared = Get(key, model);
  if (!shared.ok()) return shared.status();
  auto own = table_->Get(key.label(), model, tenant.label());
  if (!own.ok()) return own.status();
  return TenantLimiter(*std::move(own), *std::move(shared));
}

void Pools::ForEach(
    absl::FunctionRef<void(const PoolName&, const Stats&)> visit) const {
  table_->ForEach(visit);
}

int64_t Pools::size() const { return table_->size(); }

}  // namespace limiter
