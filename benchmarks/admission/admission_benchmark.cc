// The cost of one call through the public API, beside its peers.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "benchmark/benchmark.h"
#include "limiter/estimate/text.h"
#include "limiter/limiter.h"

#ifdef LIMITER_HAVE_FOLLY
#include "folly/TokenBucket.h"
#endif

namespace limiter {
namespace {

constexpr Cost kCost = {.input_tokens = 1'200, .max_output_tokens = 300};
constexpr Usage kUsage = {.input_tokens = 1'180, .output_tokens = 95};
constexpr std::string_view kPrompt =
    "Summarise the following support ticket in one sentence, and say which of "
    "our three teams should take it: billing, accounts or the API.";
constexpr int64_t kPlenty = 1'000'000'000'000'000;
constexpr int64_t kOneCall = 2'000;

// Each contender limits requests and tokens to `per_minute`. Its Call()
// reserves kCost and, if that is granted, settles at kUsage.

class Ours {
 public:
  explicit Ours(int64_t per_minute, Options options = {}) {
    options.requests_per_minute = options.tokens_per_minute = per_minute;
    gate_ = Limiter::Create(std::move(options)).value();
  }

  bool Call() {
    Admission permit = gate_->TryAcquire(kCost);
    if (permit.ok()) permit->Settle(kUsage);
    return permit.ok();
  }

 protected:
  std::unique_ptr<Limiter> gate_;
};

struct OursAsBuckets : Ours {
  explicit OursAsBuckets(int64_t per_minute)
      : Ours(per_minute, {.provider = {.enforcement = Enforcement::kBucket}}) {}
};

struct OursFourLimits : Ours {
  explicit OursFourLimits(int64_t per_minute)
      : Ours(per_minute, {.input_tokens_per_minute = per_minute,
                          .output_tokens_per_minute = per_minute}) {}
};

struct OursAcquire : Ours {
  using Ours::Ours;
  bool Call() {
    Admission permit = gate_->Acquire(kCost);
    if (permit.ok()) permit->Settle(kUsage);
    return permit.ok();
  }
};

struct OursAcquireAsync : Ours {
  using Ours::Ours;
  bool Call() {
    gate_->AcquireAsync(kCost, {}, [](Admission permit) {
      if (permit.ok()) permit->Settle(kUsage);
    });
    return true;
  }
};

// Each thread keeps this many calls in flight, and settles the oldest.
template <size_t kInFlight, typename Base = OursAsBuckets>
struct OursInFlight : Base {
  using Base::Base;
  bool Call() {
    thread_local std::vector<Permit> in_flight(kInFlight);
    thread_local size_t next = 0;
    Permit& oldest = in_flight[next++ % kInFlight];
    oldest.Settle(kUsage);
    Admission permit = this->gate_->TryAcquire(kCost);
    if (!permit.ok()) return false;
    oldest = *std::move(permit);
    return true;
  }
};

// All that a program does for one call: estimate, admit, read headers, settle.
struct OursWholeCall : Ours {
  using Ours::Ours;
  bool Call() {
    Admission permit = gate_->Acquire(
        {.input_tokens = EstimateTokens(kPrompt), .max_output_tokens = 300});
    permit->Report(200, {{"Content-Type", "application/json"},
                         {"Date", "Sat, 02 Jan 2027 12:00:30 GMT"},
                         {"x-ratelimit-limit-requests", "1000000000000"},
                         {"x-ratelimit-limit-tokens", "1000000000000"},
                         {"x-ratelimit-remaining-requests", "999999999999"},
                         {"x-ratelimit-remaining-tokens", "999999998500"},
                         {"x-ratelimit-reset-requests", "1ms"},
                         {"x-ratelimit-reset-tokens", "1ms"}});
    permit->Settle({.input_tokens = 27, .output_tokens = 95});
    return true;
  }
};

constexpr double kReserved = kCost.input_tokens + kCost.max_output_tokens;
constexpr double kUnused =
    kReserved - kUsage.input_tokens - kUsage.output_tokens;

#ifdef LIMITER_HAVE_FOLLY
class Folly {
 public:
  explicit Folly(int64_t per_minute)
      : requests_(static_cast<double>(per_minute) / 60,
                  static_cast<double>(per_minute)),
        tokens_(requests_.rate(), requests_.burst()) {}

  bool Call() {
    const double now = folly::TokenBucket::defaultClockNow();
    // Tokens first, so that a refusal writes nothing.
    if (!tokens_.consume(kReserved, now)) return false;
    const bool granted = requests_.consume(1, now);
    tokens_.returnTokens(granted ? kUnused : kReserved);
    return granted;
  }

 private:
  folly::TokenBucket requests_;
  folly::TokenBucket tokens_;
};
#endif

class Mutex {
 public:
  explicit Mutex(int64_t per_minute)
      : limit_(static_cast<double>(per_minute)) {}

  bool Call() {
    const Instant now = std::chrono::steady_clock::now();
    {
      const std::lock_guard lock(mutex_);
      const double refill =
          std::max(ToSeconds(now - time_), 0.0) * (limit_ / 60);
      time_ = std::max(time_, now);
      requests_ = std::min(requests_ + refill, limit_);
      tokens_ = std::min(tokens_ + refill, limit_);
      if (requests_ < 1 || tokens_ < kReserved) return false;
      requests_ -= 1;
      tokens_ -= kReserved;
    }
    const std::lock_guard lock(mutex_);
    tokens_ = std::min(tokens_ + kUnused, limit_);
    return true;
  }

 private:
  const double limit_;
  std::mutex mutex_;
  Instant time_ = std::chrono::steady_clock::now();
  double requests_ = limit_;
  double tokens_ = limit_;
};

// Times are wall time over all threads' calls.
template <typename Contender, bool kGranted>
void Run(benchmark::State& state) {
  static std::unique_ptr<Contender> shared;
  if (state.thread_index() == 0) {
    shared = std::make_unique<Contender>(kGranted ? kPlenty : kOneCall);
    while (!kGranted && shared->Call()) {
    }
  }
  int64_t granted = 0;
  for (auto _ : state) granted += shared->Call() ? 1 : 0;
  if (kGranted ? granted != state.iterations() : granted > 1) {
    state.SkipWithError("the limit was not as the benchmark needs it");
  }
}

template <typename Contender>
void Grant(benchmark::State& state) {
  Run<Contender, true>(state);
}

template <typename Contender>
void Refuse(benchmark::State& state) {
  Run<Contender, false>(state);
}

// Each sample includes one reading of the clock.
template <typename Contender>
void Latency(benchmark::State& state) {
  static Contender shared(kPlenty);
  std::vector<double> samples;
  samples.reserve(state.max_iterations);
  for (auto _ : state) {
    const Instant start = std::chrono::steady_clock::now();
    benchmark::DoNotOptimize(shared.Call());
    samples.push_back(ToSeconds(std::chrono::steady_clock::now() - start) *
                      1e9);
  }
  std::ranges::sort(samples);
  constexpr auto kMean = benchmark::Counter::kAvgThreads;
  state.counters["p50_ns"] = {samples[samples.size() / 2], kMean};
  state.counters["p99_ns"] = {samples[samples.size() * 99 / 100], kMean};
}

void Threads(benchmark::internal::Benchmark* run) {
  run->Threads(1)->Threads(2)->Threads(8)->UseRealTime();
}

void Sampled(benchmark::internal::Benchmark* run) {
  Threads(run->Iterations(500'000));
}

BENCHMARK(Grant<Ours>)->Apply(Threads);
BENCHMARK(Grant<OursAsBuckets>)->Apply(Threads);
BENCHMARK(Grant<OursFourLimits>)->Apply(Threads);
BENCHMARK(Grant<OursAcquire>)->Apply(Threads);
BENCHMARK(Grant<OursAcquireAsync>)->Apply(Threads);
BENCHMARK(Grant<OursInFlight<1'000, Ours>>)->Apply(Threads);
BENCHMARK(Grant<OursInFlight<1'000>>)->Apply(Threads);
BENCHMARK(Grant<OursInFlight<100'000>>)->Apply(Threads);
BENCHMARK(Grant<OursWholeCall>)->Apply(Threads);
BENCHMARK(Grant<Mutex>)->Apply(Threads);
BENCHMARK(Refuse<Ours>)->Apply(Threads);
BENCHMARK(Refuse<OursAsBuckets>)->Apply(Threads);
BENCHMARK(Refuse<Mutex>)->Apply(Threads);
BENCHMARK(Latency<Ours>)->Apply(Sampled);
BENCHMARK(Latency<Mutex>)->Apply(Sampled);
#ifdef LIMITER_HAVE_FOLLY
BENCHMARK(Grant<Folly>)->Apply(Threads);
BENCHMARK(Refuse<Folly>)->Apply(Threads);
BENCHMARK(Latency<Folly>)->Apply(Sampled);
#endif

}  // namespace
}  // namespace limiter
