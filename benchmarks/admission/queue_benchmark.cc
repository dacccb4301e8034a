// The slow path: a saturated queue, and how late its waiters wake.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <random>
#include <stop_token>
#include <vector>

#include "benchmark/benchmark.h"
#include "limiter/limiter.h"
#include "limiter/manual_clock.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<Limiter> OneCallEvery(Duration gap,
                                      std::shared_ptr<Clock> clock) {
  auto gate =
      Limiter::Create(
          {.limits = {{Dimension::kRequests, 1, gap, Enforcement::kBucket}},
           .ramp_up = false,
           .clock = std::move(clock)})
          .value();
  benchmark::DoNotOptimize(gate->TryAcquire({}).ok());
  return gate;
}

// One call joins the queue and one is admitted from it.
void JoinAndLeave(benchmark::State& state) {
  const auto clock = std::make_shared<ManualClock>();
  const auto gate = OneCallEvery(1ms, clock);
  const auto join = [&] {
    gate->AcquireAsync({}, {.timeout = 1h}, [](Admission) {});
  };
  for (int64_t i = 0; i < state.range(0); ++i) join();
  for (auto _ : state) {
    join();
    clock->RunNext();
  }
}
BENCHMARK(JoinAndLeave)->RangeMultiplier(10)->Range(10, 100'000);

// One call joins the queue and a random one is cancelled.
void JoinAndCancel(benchmark::State& state) {
  const auto clock = std::make_shared<ManualClock>();
  const auto gate = OneCallEvery(1ms, clock);
  const auto join = [&](const std::stop_source& stop) {
    gate->AcquireAsync({}, {.timeout = 1h, .stop = stop.get_token()},
                       [](Admission) {});
  };
  std::vector<std::stop_source> stops(state.range(0));
  for (const std::stop_source& stop : stops) join(stop);
  std::minstd_rand random;
  for (auto _ : state) {
    std::stop_source& stop = stops[random() % stops.size()];
    stop.request_stop();
    clock->Advance(0s);
    join(stop = std::stop_source());
  }
}
BENCHMARK(JoinAndCancel)->RangeMultiplier(10)->Range(10, 100'000);

// From the instant that a call fits to the return of Acquire().
void WakeUp(benchmark::State& state) {
  const auto gate = OneCallEvery(2ms, SteadyClock());
  std::vector<double> late;
  for (auto _ : state) {
    const Instant now = gate->clock().Now();
    const std::optional<Refusal> refusal = gate->Peek({});
    benchmark::DoNotOptimize(gate->Acquire({}).ok());
    const Instant due = now + (refusal ? refusal->wait : 0s);
    late.push_back(ToSeconds(gate->clock().Now() - due) * 1e6);
  }
  std::ranges::sort(late);
  state.counters["late_p50_us"] = late[late.size() / 2];
  state.counters["late_p99_us"] = late[late.size() * 99 / 100];
}
BENCHMARK(WakeUp)->Iterations(500)->UseRealTime();

}  // namespace
}  // namespace limiter
