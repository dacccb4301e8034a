// Internal: a short cut to the pools that a thread keeps asking for.

#ifndef LIMITER_POOLS_HOT_POOLS_H_
#define LIMITER_POOLS_HOT_POOLS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include "limiter/limiter.h"
#include "limiter/pools/pool.h"

namespace limiter::internal {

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
  std::shared_ptr<Limiter> Find(const PoolId& id, size_t shard) {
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

}  // namespace limiter::internal

#endif  // LIMITER_POOLS_HOT_POOLS_H_
