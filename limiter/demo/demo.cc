#include "limiter/demo/demo.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <latch>
#include <memory>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "limiter/client/client.h"
#include "limiter/demo/backoff_client.h"
#include "limiter/limiter.h"
#include "limiter/sandbox/requests.h"
#include "limiter/sandbox/sandbox.h"
#include "limiter/sim/traffic.h"
#include "limiter/sim/workload.h"

namespace limiter::demo {
namespace {

using sandbox::Post;
using sandbox::Sandbox;
using sandbox::SandboxOptions;

// Threads that take a job's requests in order, and send each with a blocking
// call. Destroying it stops them.
class Senders {
 public:
  // Each thread calls `connect(index)` for a function that takes a Post and a
  // stop token, and returns whether it was served. It starts sending at `go`.
  Senders(const sim::Workload& job, std::latch& go, auto connect) {
    for (int index = 0; index < kThreads; ++index) {
      threads_.emplace_back([this, &job, &go, connect, index] {
        auto send = connect(index);
        const std::stop_token stop = stop_.get_token();
        go.wait();
        for (int64_t i = next_++; i < std::ssize(job) && !stop.stop_requested();
             i = next_++) {
          const sim::Call& call = job[static_cast<size_t>(i)].call;
          if (send(PostFor(sandbox::Dialect::kOpenAi, i + 1, call), stop))
            ++served_;
        }
        --running_;
      });
    }
  }
  ~Senders() { Stop(); }

  void Stop() { stop_.request_stop(); }
  bool done() const { return running_ == 0; }

  State::Side Progress(const Sandbox& server, Instant start) const {
    const sandbox::SandboxStats stats = server.stats();
    const Instant last = server.started() + stats.last_accepted;
    return {served_, stats.refused, std::max(last, start) - start,
            stats.input_tokens};
  }

 private:
  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> served_ = 0;
  std::atomic<int> running_ = kThreads;
  std::stop_source stop_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

// All that the limiter's side needs: the limits, and whose they are.
absl::StatusOr<std::unique_ptr<Client>> LimitedClient(
    const Sandbox& server, std::shared_ptr<Clock> clock) {
  auto limiter = Limiter::Create({.requests_per_minute = kRequestsPerMinute,
                                  .tokens_per_minute = kTokensPerMinute,
                                  .provider = *FindProvider("openai"),
                                  .clock = std::move(clock)});
  if (!limiter.ok()) return limiter.status();
  return Client::Create(
      {.base_url = server.url(), .limiter = *std::move(limiter)});
}

SandboxOptions ServerFor(const Options& demo) {
  const sim::WorkloadOptions usual;
  SandboxOptions options = *sandbox::PresetOptions("openai");
  options.server.limits = {.requests_per_minute = kRequestsPerMinute,
                           .tokens_per_minute = kTokensPerMinute};
  options.fastest_reply = usual.fastest_reply;
  options.slowest_reply = usual.slowest_reply;
  options.seed = demo.seed;
  options.clock = FastClock(demo.speed);
  return options;
}

}  // namespace

sim::Trace MixedTraffic(uint64_t seed) {
  sim::Trace mixed = GenerateTrace(sim::Traffic::kChat, seed);
  const sim::Trace code = GenerateTrace(sim::Traffic::kCode, seed);
  const sim::Trace large = GenerateTrace(sim::Traffic::kLongContext, seed);
  for (size_t i = 0; i < mixed.size(); ++i) {
    const sim::Trace& kind = i % 10 == 9 ? large : i % 3 == 2 ? code : mixed;
    mixed[i] = {mixed[i].arrival, kind[i].input_tokens, kind[i].output_tokens};
  }
  return mixed;
}

absl::StatusOr<State> Run(sim::Trace trace, const Options& options,
                          absl::FunctionRef<void(const State&)> progress) {
  State state;
  state.rows_left_out =
      static_cast<int64_t>(std::erase_if(trace, [](const sim::TraceRow& row) {
        return row.input_tokens > kTokensPerMinute;
      }));
  if (trace.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("every prompt in the trace is over the demo's limit of ",
                     kTokensPerMinute, " tokens a minute"));
  }
  const SandboxOptions server = ServerFor(options);
  const auto job = MakeWorkload(trace, server.server, {.quota = options.quota},
                                options.seed);
  if (!job.ok()) return job.status();
  state.requests = std::ssize(*job);
  state.earliest_possible = EarliestFinish(*job, server.server);
  for (const sim::Request& request : *job) {
    state.input_tokens += request.call.input_tokens;
    state.largest_prompt =
        std::max(state.largest_prompt, request.call.input_tokens);
  }

  const auto first = Sandbox::Start(server);
  if (!first.ok()) return first.status();
  const auto second = Sandbox::Start(server);
  if (!second.ok()) return second.status();
  const auto client = LimitedClient(**first, server.clock);
  if (!client.ok()) return client.status();
  progress(state);

  Clock& clock = *server.clock;
  std::latch go(1);
  Senders limited(*job, go, [&](int) {
    return [&](Post post, const std::stop_token& stop) {
      return (*client)
          ->Post({.path = std::move(post.path),
                  .body = std::move(post.body),
                  .stop = stop})
          .ok();
    };
  });
  Senders backing_off(*job, go, [&](int thread) {
    return [own = BackoffClient((*second)->url(), clock,
                                options.seed * kThreads + thread)](
               const Post& post, const std::stop_token& stop) mutable {
      return own.Send(post, stop);
    };
  });

  // Making threads is no part of the job, and the fast clock would magnify it.
  const Instant start = clock.Now();
  go.count_down();
  for (bool done = false; !done;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    done = limited.done() && backing_off.done();
    state.elapsed = clock.Now() - start;
    if (state.elapsed > options.cut_off) {
      limited.Stop();
      backing_off.Stop();
    }
    state.limiter = limited.Progress(**first, start);
    state.backoff = backing_off.Progress(**second, start);
    progress(state);
  }
  return state;
}

}  // namespace limiter::demo
