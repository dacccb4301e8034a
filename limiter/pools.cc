#include "limiter/pools.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <limits>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace limiter {
namespace {

constexpr int kShardBits = 8;
constexpr int64_t kShards = 1 << kShardBits;

// A pool's name as it is looked up.
struct Id {
  Id(std::string_view key_label, std::string_view model_name,
     std::string_view tenant_label)
      : hash(absl::HashOf(key_label, model_name, tenant_label)),
        key(key_label),
        model(model_name),
        tenant(tenant_label) {}

  // From the high bits, since a shard's set uses the low ones.
  size_t shard() const {
    return hash >> (std::numeric_limits<size_t>::digits - kShardBits);
  }
  friend bool operator==(const Id&, const Id&) = default;

  size_t hash;
  std::string_view key;
  std::string_view model;
  std::string_view tenant;
};

struct Pool {
  Pool(PoolName pool_name, std::unique_ptr<Limiter> made)
      : limiter(std::move(made)), name(std::move(pool_name)) {}

  // Whether it was used since the last sweep. A flag spares look-ups the clock.
  // The shard's lock orders it wherever that matters.
  std::atomic<bool> used = true;
  const std::unique_ptr<Limiter> limiter;
  const PoolName name;
  const Id id = {name.key, name.model, name.tenant};
};

using PoolPtr = std::shared_ptr<Pool>;

std::shared_ptr<Limiter> Use(const PoolPtr& pool) {
  pool->used.store(true, std::memory_order_relaxed);
  return {pool, pool->limiter.get()};
}

// Hashes and compares pools and ids alike.
struct ById {
  using is_transparent = void;

  static Id Of(const Id& id) { return id; }
  static Id Of(const PoolPtr& pool) { return pool->id; }
  size_t operator()(const auto& a) const { return Of(a).hash; }
  bool operator()(const auto& a, const auto& b) const { return Of(a) == Of(b); }
};

// Threads that keep asking for one pool would fight over its shard's lock and
// its reference count. So each lane of threads keeps, for each shard, a handle
// with a count of its own. Look-ups skip a lane that is busy.
class HotPools {
 public:
  // Null if the lane has no handle on it.
  std::shared_ptr<Limiter> Find(const Id& id) {
    Lane& lane = OwnLane();
    const std::unique_lock lock(lane.mutex, std::try_to_lock);
    if (!lock) return nullptr;
    const auto& [hash, handle] = lane.slots[id.shard()];
    if (hash != id.hash || !handle || handle->pool->id != id) return nullptr;
    return {handle, handle->pool->limiter.get()};
  }

  // Use(), which keeps a handle on a pool that is offered twice in a row.
  std::shared_ptr<Limiter> Offer(const PoolPtr& pool) {
    Lane& lane = OwnLane();
    if (const std::unique_lock lock(lane.mutex, std::try_to_lock); lock) {
      auto& [hash, handle] = lane.slots[pool->id.shard()];
      const bool again = std::exchange(hash, pool->id.hash) == pool->id.hash;
      handle = again ? std::make_shared<Handle>(Handle{pool}) : nullptr;
    }
    return Use(pool);
  }

  void Forget(size_t shard) {
    for (Lane& lane : lanes_) {
      const std::lock_guard lock(lane.mutex);
      lane.slots[shard] = {};
    }
  }

 private:
  struct alignas(64) Handle {
    PoolPtr pool;
  };
  struct alignas(64) Lane {
    std::mutex mutex;
    std::array<std::pair<size_t, std::shared_ptr<Handle>>, kShards> slots;
  };

  Lane& OwnLane() {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t number = threads++;
    return lanes_[number % lanes_.size()];
  }

  std::array<Lane, 32> lanes_;
};

// Whether a new limiter would allow no more than this one does.
bool IsAtRest(const Stats& stats) {
  return stats.in_flight == 0 && stats.waiting == 0 && !stats.stopped &&
         stats.paused_for == Duration::zero() &&
         std::ranges::all_of(stats.limits, [](const LimitStats& each) {
           return each.available >=
                  each.limit.burst.value_or(each.limit.amount);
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

std::string ToString(const PoolName& name) {
  const auto escape = [](const std::string& label) {
    return absl::StrReplaceAll(label,
                               {{"%", "%25"}, {"/", "%2F"}, {"@", "%40"}});
  };
  return absl::StrCat(escape(name.tenant), name.tenant.empty() ? "" : "@",
                      escape(name.key), "/", name.model);
}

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

  absl::StatusOr<std::shared_ptr<Limiter>> Get(std::string_view key,
                                               std::string_view model,
                                               std::string_view tenant) {
    const Id id(key, GroupOf(model, options_.groups), tenant);
    if (auto limiter = hot_.Find(id)) return limiter;
    Shard& shard = shards_[id.shard()];
    std::shared_lock lock(shard.mutex);
    const auto found = shard.pools.find(id);
    if (found != shard.pools.end()) return hot_.Offer(*found);
    lock.unlock();
    return Add(id, shard);
  }

  void ForEach(absl::FunctionRef<void(const PoolName&, const Stats&)> visit) {
    for (Shard& shard : shards_) {
      std::shared_lock lock(shard.mutex);
      const std::vector<PoolPtr> pools(shard.pools.begin(), shard.pools.end());
      lock.unlock();
      for (const PoolPtr& pool : pools) {
        visit(pool->name, pool->limiter->GetStats());
      }
    }
  }

  int64_t size() const { return size_.load(); }

 private:
  struct alignas(64) Shard {
    std::shared_mutex mutex;
    absl::flat_hash_set<PoolPtr, ById, ById> pools;
    std::optional<Clock::Timer> sweep;
  };

  absl::StatusOr<std::shared_ptr<Limiter>> Add(const Id& id, Shard& shard) {
    const PoolName name = {std::string(id.key), std::string(id.model),
                           std::string(id.tenant)};
    absl::StatusOr<std::unique_ptr<Limiter>> limiter = MakeLimiter(name);
    if (!limiter.ok()) return About(name, limiter.status());
    // The name is copied, which tends to put its text beside the pool.
    const auto pool = std::make_shared<Pool>(name, *std::move(limiter));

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
    // First sweeps are staggered, so that the clock's thread is never held
    // long.
    if (!shard.sweep) {
      SweepAfter(options_.idle / kShards * static_cast<int64_t>(id.shard()),
                 shard);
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
  HotPools hot_;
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
