// A shared quota against a Redis on loopback: what admission costs, how soon a
// pause spreads, and what a number of processes costs Redis.

#include <benchmark/benchmark.h>
#include <hiredis/hiredis.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "limiter/limiter.h"
#include "limiter/redis/connection.h"
#include "tests/redis/server.h"

namespace limiter::redis {
namespace {

using namespace std::chrono_literals;

constexpr Cost kCost = {.input_tokens = 100, .max_output_tokens = 20};
constexpr int64_t kPlenty = 1'000'000'000'000;

Instant Now() { return std::chrono::steady_clock::now(); }

// Each has a connection of its own, as a process would.
std::vector<std::unique_ptr<Limiter>> Join(const Server& server, int64_t count,
                                           int64_t requests_per_minute,
                                           const char* profile = "openai") {
  std::vector<std::unique_ptr<Limiter>> gates(count);
  for (auto& gate : gates) {
    gate =
        Limiter::Create(
            {.requests_per_minute = requests_per_minute,
             .tokens_per_minute = kPlenty,
             .provider = FindProvider(profile).value(),
             .ramp_up = false,
             .source = Connection::Open(server.url()).value().Share("quota")})
            .value();
  }
  return gates;
}

// Its time includes every wait for a lease.
void Leased(benchmark::State& state, const char* profile) {
  const Server server;
  const auto gates = Join(server, 1, kPlenty, profile);
  for ([[maybe_unused]] auto _ : state) {
    if (!gates[0]->Acquire(kCost).ok()) state.SkipWithError("refused");
  }
}
BENCHMARK_CAPTURE(Leased, bucket, "openai")->UseRealTime();
BENCHMARK_CAPTURE(Leased, window, "gemini")->UseRealTime();

// The usual design, at its cheapest: one limit, in one key, and no settlement.
void ScriptPerRequest(benchmark::State& state) {
  Server server;
  const std::string hash = server.Run({"SCRIPT", "LOAD", R"(
      local time = redis.call('TIME')
      local now = time[1] * 1e6 + time[2]
      local full_at = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + ARGV[1]
      if full_at - now > 6e7 then return 0 end
      redis.call('SET', KEYS[1], full_at)
      return 1)"})[0];
  redisContext* const context = redisConnect("127.0.0.1", server.port());
  for ([[maybe_unused]] auto _ : state) {
    auto* const reply = static_cast<redisReply*>(
        redisCommand(context, "EVALSHA %s 1 quota 1", hash.c_str()));
    if (reply == nullptr || reply->integer != 1) state.SkipWithError("refused");
    freeReplyObject(reply);
  }
  redisFree(context);
}
BENCHMARK(ScriptPerRequest)->UseRealTime();

// From a 429 in one process until the last of seven idle others is paused.
void PauseSpreads(benchmark::State& state) {
  const Server server;
  const auto gates = Join(server, 8, kPlenty);
  std::vector<Admission> permits;
  while (std::ssize(permits) < state.max_iterations)
    permits.push_back(gates[0]->Acquire(kCost));
  Duration pause = 0s;
  Duration slowest = 0s;
  for ([[maybe_unused]] auto _ : state) {
    std::this_thread::sleep_for(20ms);
    const Instant start = Now();
    permits.back()->Throttled(pause += 10s);
    permits.pop_back();
    for (const auto& gate : gates) {
      while (gate->GetStats().paused_for < pause - 5s)
        std::this_thread::sleep_for(100us);
    }
    slowest = std::max(slowest, Now() - start);
    state.SetIterationTime(ToSeconds(Now() - start));
  }
  state.counters["slowest_ms"] = 1000 * ToSeconds(slowest);
}
BENCHMARK(PauseSpreads)
    ->Iterations(100)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

// The number after `name` in the server's INFO.
double Info(Server& server, const std::string& name) {
  const std::string info = server.Run({"INFO", "all"})[0];
  return std::stod(info.substr(info.find(name) + name.size()));
}

enum class Traffic : uint8_t {
  kIdle,
  kBusy,       // Each makes 20 calls a second, inside the limit.
  kSaturated,  // Each always has a call waiting for 30,000 a minute.
};

void RedisLoad(benchmark::State& state, Traffic traffic) {
  Server server;
  const bool saturated = traffic == Traffic::kSaturated;
  const auto gates = Join(server, state.range(0), saturated ? 30'000 : kPlenty);
  std::vector<std::jthread> callers;
  for (const auto& gate : gates) {
    if (traffic == Traffic::kIdle) break;
    callers.emplace_back([&](const std::stop_token& stop) {
      while (gate->Acquire(kCost, {.stop = stop}).ok()) {
        if (!saturated) std::this_thread::sleep_for(50ms);
      }
    });
  }
  std::this_thread::sleep_for(2s);  // Until the first burst is over.

  const auto read = [&] {
    return std::pair(
        Info(server, "cmdstat_evalsha:calls="),
        Info(server, "used_cpu_sys:") + Info(server, "used_cpu_user:"));
  };
  const auto [scripts_before, cpu_before] = read();
  for ([[maybe_unused]] auto _ : state) std::this_thread::sleep_for(3s);
  const auto [scripts, cpu] = read();
  state.counters["scripts"] = {scripts - scripts_before,
                               benchmark::Counter::kIsRate};
  state.counters["redis_cores"] = {cpu - cpu_before,
                                   benchmark::Counter::kIsRate};
}

void ByProcesses(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("processes")->Arg(1)->Arg(8)->Arg(64)->Arg(200);
  benchmark->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}
BENCHMARK_CAPTURE(RedisLoad, idle, Traffic::kIdle)->Apply(ByProcesses);
BENCHMARK_CAPTURE(RedisLoad, busy, Traffic::kBusy)->Apply(ByProcesses);
BENCHMARK_CAPTURE(RedisLoad, saturated, Traffic::kSaturated)
    ->Apply(ByProcesses);

}  // namespace
}  // namespace limiter::redis
