// A program of its own, since it replaces operator new.

#include <cstddef>
#include <cstdlib>
#include <new>
#include <thread>

#include "gtest/gtest.h"
#include "limiter/limiter.h"

namespace {
thread_local int allocations = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  void* const memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace limiter {
namespace {

TEST(AllocationTest, WithNobodyWaitingNoCallAllocates) {
  auto gate = Limiter::Create({.requests_per_minute = 1'000'000,
                               .tokens_per_minute = 1'000'000'000})
                  .value();
  ASSERT_GT(allocations, 0);
  int admitted = 0;
  int made = -1;
  // On a new thread, so that its first call counts too.
  std::thread([&] {
    const Cost cost = {.input_tokens = 1'200, .max_output_tokens = 300};
    for (int i = 0; i < 10'000; ++i) {
      Admission tried = gate->TryAcquire(cost);
      Admission waited = gate->Acquire(cost);
      admitted += tried.ok() && waited.ok() ? 1 : 0;
      tried->Cancel();
      waited->Settle({.input_tokens = 1'000 + i % 500, .output_tokens = 95});
      admitted += gate->TryAcquire({.input_tokens = kMaxTokens}).ok() ? 1 : 0;
    }
    made = allocations;
  }).join();
  EXPECT_EQ(admitted, 10'000);
  EXPECT_EQ(made, 0);
}

}  // namespace
}  // namespace limiter
