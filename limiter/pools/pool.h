// Internal: one entry in the table of pools, laid out for quick look-up.

#ifndef LIMITER_POOLS_POOL_H_
#define LIMITER_POOLS_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"
#include "limiter/limiter.h"
#include "limiter/pools/name.h"

namespace limiter::internal {

// A pool's name as it is looked up.
struct PoolId {
  // As Abseil's own views, since some builds hash std's by a slower way.
  size_t Hash() const {
    return absl::HashOf(absl::string_view(key.data(), key.size()),
                        absl::string_view(model.data(), model.size()),
                        absl::string_view(tenant.data(), tenant.size()));
  }
  PoolName Name() const {
    return {std::string(key), std::string(model), std::string(tenant)};
  }
  friend bool operator==(const PoolId&, const PoolId&) = default;

  std::string_view key;
  std::string_view model;
  std::string_view tenant;
};

inline constexpr int kShardBits = 8;
inline constexpr int64_t kShards = 1 << kShardBits;

// From the high bits, since a shard's set uses the low ones.
inline size_t ShardOf(size_t hash) {
  return hash >> (std::numeric_limits<size_t>::digits - kShardBits);
}

// Among many pools a look-up costs what its cache misses cost, so the name is
// packed beside the reference count.
class Pool {
 public:
  Pool(const PoolId& id, std::unique_ptr<Limiter> made)
      : limiter(std::move(made)),
        key_size_(id.key.size()),
        model_size_(id.model.size()) {
    for (const std::string_view part : {id.key, id.model, id.tenant}) {
      text_.insert(text_.end(), part.begin(), part.end());
    }
  }

  PoolId id() const {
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

// Hashes and compares pools and ids alike.
struct ByPoolId {
  using is_transparent = void;

  size_t operator()(const PoolId& id) const { return id.Hash(); }
  size_t operator()(const PoolPtr& pool) const { return pool->id().Hash(); }
  bool operator()(const PoolPtr& pool, const PoolId& id) const {
    return pool->id() == id;
  }
  bool operator()(const PoolPtr& a, const PoolPtr& b) const { return a == b; }
};

// Keeps what look-ups read on few pages, not spread among the limiters, which
// are fifty times larger. Thread-safe.
std::pmr::polymorphic_allocator<PoolPtr> PoolAllocator();

}  // namespace limiter::internal

#endif  // LIMITER_POOLS_POOL_H_
