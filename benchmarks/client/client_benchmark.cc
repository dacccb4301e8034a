// Calls a second through the client, to a server in this process that answers
// on loopback. "client_cpu_us" is the client thread's CPU time for each call.

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <chrono>
#include <cstdint>
#include <ctime>
#include <functional>

#include "limiter/client/client.h"
#include "limiter/limiter.h"
#include "limiter/sandbox/sandbox.h"

namespace limiter {
namespace {

constexpr int64_t kCalls = 50'000;

double ThreadCpuSeconds() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return ToSeconds(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
}

void Calls(benchmark::State& state) {
  const int64_t in_flight = state.range(0);
  const std::chrono::milliseconds reply_time(state.range(1));
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  sandbox::SandboxOptions options;
  options.fastest_reply = reply_time / 2;
  options.slowest_reply = reply_time;
  const auto server = sandbox::Sandbox::Start(options).value();
  const auto client =
      Client::Create({.base_url = server->url(),
                      .limiter = Limiter::Create({.ramp_up = false}).value()})
          .value();
  const Request request = {.path = "/v1/chat/completions",
                           .body = R"({"model": "m", "max_tokens": 16,
      "messages": [{"role": "user", "content": "Name three rivers."}]})"};

  double cpu_seconds = 0;
  for ([[maybe_unused]] auto _ : state) {
    // Each reply starts the next call. Only the client's thread counts them.
    int64_t left = kCalls;
    int64_t failed = 0;
    std::function<void(const Response&)> next = [&](const Response& response) {
      failed += !response.ok();
      if (--left >= in_flight) client->PostAsync(request, std::ref(next));
      if (left == 0) cpu_seconds = ThreadCpuSeconds();
    };
    for (int64_t i = 0; i < in_flight; ++i) {
      client->PostAsync(request, std::ref(next));
    }
    client->WaitUntilIdle();
    if (failed > 0) state.SkipWithError("some calls failed");
  }
  state.SetItemsProcessed(kCalls);
  state.counters["client_cpu_us"] = 1e6 * cpu_seconds / kCalls;
}

BENCHMARK(Calls)
    ->ArgNames({"in_flight", "reply_ms"})
    ->Args({1, 0})
    ->Args({64, 0})
    ->Args({1000, 0})
    ->Args({5000, 200})
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace limiter
