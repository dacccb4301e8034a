#include "limiter/pools.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <limits>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"

namespace limiter {
namespace {

constexpr int kShardBits = 8;
constexpr int64_t kShards = 1 << kShardBits;

// A pool's name as it is looked up.
struct Id {
  // As Abseil's own views, since some builds hash std's by a slower way.
  size_t Hash() const {
    return absl::HashOf(absl::string_view(key.data(), key.size()),
                        absl::string_view(model.data(), model.size()),
                        absl::string_view(tenant.data(), tenant.size()));
  }
  PoolName Name() const {
    return {std::string(key), std::string(model), std::string(tenant)};
  }
  friend bool operator==(const Id&, const Id&) = default;

  std::string_view key;
  std::string_view model;
  std::string_view tenant;
};

// From the high bits, since a shard's set uses the low ones.
size_t ShardOf(size_t hash) {
  return hash >> (std::numeric_limits<size_t>::digits - kShardBits);
}

// Among many pools a look-up costs what its cache misses cost, so the name is
// packed beside the reference count.
class Pool {
 public:
  Pool(const Id& id, std::unique_ptr<Limiter> made)
      : limiter(std::move(made)),
        key_size_(id.key.size()),
        model_size_(id.model.size()) {
    for (const std::string_view part : {id.key, id.model, id.tenant}) {
      text_.insert(text_.end(), part.begin(), part.end());
    }
  }

  Id id() const {
    const char* const model = text_.data() + key_size_;
    const char* const tenant = model + model_size_;
    return {{text_.data(), model}, {model, tenant}, {tenant, text_.end()}};
  }

  // Whether it was used since the last sweep. A flag spares look-ups the clock.
  // The shard's lock orders it wherever that matters.
  std::atomic<bool> used = true;
  const std::unique_ptr<Limiter> limiter;

 private:
  const size_t key_size_;
  const size_t model_size_;
  absl::InlinedVector<char, 64> text_;
};

using PoolPtr = std::shared_ptr<Pool>;

// Keeps what look-ups read on few pages, not spread among the limiters, which
// are fifty times larger. The standard's synchronized resource would keep
// chunks for each thread that ever made a pool.
class DenseMemory final : public std::pmr::unsynchronized_pool_resource {
 public:
  // Never destroyed, since a pool may outlive its table.
  static std::pmr::polymorphic_allocator<PoolPtr> Allocator() {
    static auto* const memory = new DenseMemory;
    return memory;
  }

 private:
  DenseMemory()
      : unsynchronized_pool_resource(
            {.max_blocks_per_chunk = 0, .largest_required_pool_block = 1 << 15},
            std::pmr::new_delete_resource()) {}

  void* do_allocate(size_t bytes, size_t alignment) override {
    const std::lock_guard lock(mutex_);
    return unsynchronized_pool_resource::do_allocate(bytes, alignment);
  }
  void do_deallocate(void* block, size_t bytes, size_t alignment) override {
    const std::lock_guard lock(mutex_);
    unsynchronized_pool_resource::do_deallocate(block, bytes, alignment);
  }

  std::mutex mutex_;
};

std::shared_ptr<Limiter> Use(const PoolPtr& pool) {
  pool->used.store(true, std::memory_order_relaxed);
  return {pool, pool->limiter.get()};
}

// Hashes and compares pools and ids alike.
struct ById {
  using is_transparent = void;

  size_t operator()(const Id& id) const { return id.Hash(); }
  size_t operator()(const PoolPtr& pool) const { return pool->id().Hash(); }
  bool operator()(const PoolPtr& pool, const Id& id) const {
    return pool->id() == id;
  }
  bool operator()(const PoolPtr& a, const PoolPtr& b) const { return a == b; }
};

// Threads that keep asking for one pool would fight over its shard's lock and
// its reference count. So each lane of threads keeps, for each shard, a handle
// with a count of its own. Look-ups skip a lane that is busy.
class HotPools {
 public:
  // Whether the lane's last look-up in the shard had this hash too. It takes no
  // lock, so look-ups that wander over many pools pay nothing for the handles.
  bool Repeats(size_t hash) {
    std::atomic<size_t>& last = OwnLane().last_hashes[ShardOf(hash)];
    if (last.load(std::memory_order_relaxed) == hash) return true;
    last.store(hash, std::memory_order_relaxed);
    return false;
  }

  // Null if the lane has no handle on it.
  std::shared_ptr<Limiter> Find(const Id& id, size_t shard) {
    Lane& lane = OwnLane();
    const std::unique_lock lock(lane.mutex, std::try_to_lock);
    if (!lock) return nullptr;
    const std::shared_ptr<Handle>& handle = lane.handles[shard];
    if (!handle || handle->pool->id() != id) return nullptr;
    return {handle, handle->pool->limiter.get()};
  }

  void Keep(const PoolPtr& pool, size_t shard) {
    Lane& lane = OwnLane();
    if (const std::unique_lock lock(lane.mutex, std::try_to_lock); lock) {
      lane.handles[shard] = std::make_shared<Handle>(Handle{pool});
    }
  }

  void Forget(size_t shard) {
    for (Lane& lane : lanes_) {
      const std::lock_guard lock(lane.mutex);
      lane.handles[shard] = nullptr;
    }
  }

 private:
  struct alignas(64) Handle {
    PoolPtr pool;
  };
  struct alignas(64) Lane {
    std::mutex mutex;
    std::array<std::atomic<size_t>, kShards> last_hashes{};
    std::array<std::shared_ptr<Handle>, kShards> handles;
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

  [[gnu::flatten]] absl::StatusOr<std::shared_ptr<Limiter>> Get(
      std::string_view key, std::string_view model, std::string_view tenant) {
    const Id id = {key, GroupOf(model, options_.groups), tenant};
    const size_t hash = id.Hash();
    const size_t index = ShardOf(hash);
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
    absl::flat_hash_set<PoolPtr, ById, ById,
                        std::pmr::polymorphic_allocator<PoolPtr>>
        pools{DenseMemory::Allocator()};
    std::optional<Clock::Timer> sweep;
  };

  [[gnu::noinline]] absl::StatusOr<std::shared_ptr<Limiter>> Add(const Id& id,
                                                                 Shard& shard) {
    const PoolName name = id.Name();
    absl::StatusOr<std::unique_ptr<Limiter>> limiter = MakeLimiter(name);
    if (!limiter.ok()) return About(name, limiter.status());
    const auto pool = std::allocate_shared<Pool>(DenseMemory::Allocator(), id,
                                                 *std::move(limiter));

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
