// The atomic type of the lock-free code. It has a header to itself so that the
// interleaving checker can put its own first on the include path.

#ifndef LIMITER_BUCKET_ATOMIC_H_
#define LIMITER_BUCKET_ATOMIC_H_

#include <atomic>
#include <cstdint>

namespace limiter::internal {

template <typename T>
using Atomic = std::atomic<T>;

static_assert(Atomic<uint64_t>::is_always_lock_free);

// Stays off the contended cache line for a moment after losing a race. Letting
// the winner run several operations in a row is faster for both.
inline void BackOff(int losses) {
  for (int i = 32 << (losses < 2 ? losses : 2); i > 0; --i) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_ATOMIC_H_
