#include "limiter/pools/pool.h"

#include <mutex>

namespace limiter::internal {
namespace {

// The standard's synchronized resource would keep chunks for each thread that
// ever made a pool.
class DenseMemory final : public std::pmr::unsynchronized_pool_resource {
 public:
  DenseMemory()
      : unsynchronized_pool_resource(
            {.max_blocks_per_chunk = 0, .largest_required_pool_block = 1 << 15},
            std::pmr::new_delete_resource()) {}

 private:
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

}  // namespace

std::pmr::polymorphic_allocator<PoolPtr> PoolAllocator() {
  // Never destroyed, since a pool may outlive its table.
  static auto* const memory = new DenseMemory;
  return memory;
}

}  // namespace limiter::internal
