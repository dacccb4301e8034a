// Looking a pool up, beside the usual map behind one mutex.

#include <cstdint>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "limiter/pools/pools.h"

namespace limiter {
namespace {

constexpr int64_t kKeys = 100'000;
constexpr char kModel[] = "gpt-4o";

struct Fixture {
  Fixture() {
    for (int64_t i = 0; i < kKeys; ++i) {
      keys.push_back(PoolKey::Digest(absl::StrCat(i)));
    }
    // In separate passes, so that the baseline's keys lie close together.
    for (const PoolKey& key : keys) map[key.label()] = nullptr;
    for (const PoolKey& key : keys) {
      map[key.label()] = pools->Get(key, kModel).value();
    }
  }

  std::vector<PoolKey> keys;
  std::unique_ptr<Pools> pools = Pools::Create({.options = [](const PoolName&) {
                                   return Options{.requests_per_minute = 500,
                                                  .tokens_per_minute = 450'000};
                                 }}).value();
  // By key alone, which spares it the model.
  absl::flat_hash_map<std::string, std::shared_ptr<Limiter>> map;
  std::mutex mutex;
};

Fixture& TheFixture() {
  static Fixture* const fixture = new Fixture;
  return *fixture;
}

// Looks up keys at random from among the first `state.range(0)`.
template <typename LookUp>
void Run(benchmark::State& state, LookUp look_up) {
  Fixture& fixture = TheFixture();
  std::minstd_rand random(state.thread_index() + 1);
  const auto count = static_cast<uint32_t>(state.range(0));
  for (auto _ : state) {
    const PoolKey& key = fixture.keys[static_cast<uint32_t>(random()) % count];
    benchmark::DoNotOptimize(look_up(fixture, key));
  }
}

void PoolsGet(benchmark::State& state) {
  Run(state,
      [](Fixture& f, const PoolKey& key) { return f.pools->Get(key, kModel); });
}

void MapBehindMutex(benchmark::State& state) {
  Run(state, [](Fixture& f, const PoolKey& key) {
    const std::lock_guard lock(f.mutex);
    return f.map.find(key.label())->second;
  });
}

void Digest(benchmark::State& state) {
  const std::string key(51, 'k');
  for (auto _ : state) benchmark::DoNotOptimize(PoolKey::Digest(key));
}

void KeysAndThreads(benchmark::internal::Benchmark* each) {
  each->ArgName("keys")->Arg(kKeys)->Arg(1);
  each->Threads(1)->Threads(2)->Threads(8)->UseRealTime();
}

BENCHMARK(PoolsGet)->Apply(KeysAndThreads);
BENCHMARK(MapBehindMutex)->Apply(KeysAndThreads);
BENCHMARK(Digest);

}  // namespace
}  // namespace limiter
