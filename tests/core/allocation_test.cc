// A program of its own, since it replaces operator new.

#include <malloc.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <new>
#include <thread>

#include "gtest/gtest.h"
#include "tests/core/rig.h"

namespace {
thread_local int allocations = 0;
thread_local int64_t live_bytes = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  void* const memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  live_bytes += static_cast<int64_t>(malloc_usable_size(memory));
  return memory;
}
void operator delete(void* memory) noexcept {
  live_bytes -= static_cast<int64_t>(malloc_usable_size(memory));
  std::free(memory);
}
void operator delete(void* memory, size_t) noexcept { operator delete(memory); }

namespace limiter::test {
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

// A backlog for thirty days, at a rate that is no whole number of nanoseconds.
TEST(AllocationTest, AMonthBringsNoDriftAndNoGrowth) {
  constexpr int64_t kPerHour = 7'001;
  for (const bool throttles : {false, true}) {
    Rig rig(Exact({.limits = {{Dimension::kTokens, kPerHour, 1h,
                               Enforcement::kBucket}}}));
    int64_t calls = 0;
    int64_t tokens = 0;
    std::function<void(Admission)> send = [&](Admission permit) {
      if (!permit.ok()) return;
      if (++calls % 97 == 0 && throttles) {
        permit->Throttled(3s);
      } else {
        permit->Report({.limits = {.requests = {1'000, 999, 60ms}}});
        permit->Settle({.input_tokens = 100});
        tokens += 100;
      }
      rig->AcquireAsync({.input_tokens = 130}, {}, send);
    };
    rig->AcquireAsync({.input_tokens = 130}, {}, send);
    rig.At(3 * 24h);
    const int64_t early_bytes = live_bytes;
    rig.At(30 * 24h);
    EXPECT_LE(live_bytes, early_bytes + 1'024);

    const int64_t quota = (30 * 24 + 1) * kPerHour;
    if (throttles) {
      EXPECT_LE(tokens, quota);
      EXPECT_GE(tokens, quota * 9 / 10);
    } else {
      EXPECT_EQ(tokens + rig.Available(), quota);
    }
    rig->Shutdown();
  }
}

}  // namespace
}  // namespace limiter::test
