#include "benchmarks/batch/jobs.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "limiter/batch/batcher.h"
#include "limiter/batch/plan.h"
#include "limiter/sim/random.h"
#include "limiter/sim/replay.h"

namespace limiter::bench {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kRequestsPerMinute = 500;
constexpr int64_t kTokensPerMinute = 450'000;

sim::Experiment ExperimentFor(const Trial& trial) {
  sim::ServerOptions server = sim::FindPreset(trial.provider).value();
  server.limits = {kRequestsPerMinute, kTokensPerMinute};
  // A bucket is used as one only once its profile or its headers say so.
  if (trial.provider == "bedrock")
    server.telling = sim::Telling::kOpenAiHeaders;
  return {.scenario = {.server = server}, .seed = trial.seed};
}

Options OptionsFor(const Trial& trial) {
  return {.requests_per_minute = kRequestsPerMinute,
          .tokens_per_minute = kTokensPerMinute,
          .provider = FindProvider(trial.provider).value()};
}

Cost CostOf(const sim::Request& request) {
  return {request.estimated_input_tokens, request.call.max_output_tokens};
}

std::vector<Cost> CostsOf(std::span<const sim::Request> requests) {
  std::vector<Cost> costs;
  for (const sim::Request& request : requests) costs.push_back(CostOf(request));
  return costs;
}

struct Waits {
  std::vector<Duration> interactive;
  Duration longest_background = Duration::zero();
};

// The first `backlog` requests of the workload go by `trial.sender`. The rest
// are interactive, and go as they become ready.
class Client final : public sim::Client {
 public:
  Client(sim::Port& port, const Trial& trial, const sim::Experiment& experiment,
         size_t backlog, Waits& waits)
      : port_(port),
        server_(experiment.scenario.server),
        backlog_(experiment.workload.data(), backlog),
        priority_(trial.sender == Sender::kFirstComeFirstServed
                      ? Priority::kInteractive
                      : Priority::kBackground),
        waits_(waits) {
    Options options = OptionsFor(trial);
    options.clock = port.clock();
    limiter_ = Limiter::Create(std::move(options)).value();
    if (trial.sender == Sender::kBatcher) {
      batcher_ = Batcher::Create(*limiter_, CostsOf(backlog_)).value();
    }
    AskSoon();
  }

  bool HasRoom() const override { return true; }

  void Take(const sim::Request& request) override {
    if (InBacklog(request)) return;
    limiter_->AcquireAsync(
        CostOf(request), {}, [this, &request](Admission admission) {
          waits_.interactive.push_back(Now() - Instant(request.ready));
          Send(request, std::move(admission));
        });
  }

 private:
  Instant Now() const { return port_.clock()->Now(); }
  bool InBacklog(const sim::Request& request) const {
    return &request < backlog_.data() + backlog_.size();
  }

  void AskSoon() {
    Duration& longest = waits_.longest_background;
    longest = std::max(longest, Now() - std::exchange(asked_, Now()));
    port_.clock()->Schedule(Now(),
                            [this] { batcher_ ? AskBatch() : AskOne(); });
  }

  void AskBatch() {
    batcher_->NextAsync({}, [this](const absl::StatusOr<Batch>& batch) {
      if (!batch.ok() || batch->empty()) return;
      for (const Ticket& ticket : *batch) {
        ticket.ClaimAsync({}, [this, index = ticket.index()](Admission permit) {
          Send(backlog_[index], std::move(permit));
        });
      }
      AskSoon();
    });
  }

  void AskOne() {
    if (next_ == backlog_.size()) return;
    limiter_->AcquireAsync(CostOf(backlog_[next_]), {.priority = priority_},
                           [this](Admission admission) {
                             Send(backlog_[next_++], std::move(admission));
                             AskSoon();
                           });
  }

  void Send(const sim::Request& request, Admission admission) {
    if (!admission.ok()) return port_.GiveUp(request);
    port_.Send(request, [this, &request, permit = *std::move(admission)](
                            const sim::Reply& reply) mutable {
      permit.Report(reply.status, sim::HeadersOf(reply, server_));
      if (permit) {
        return permit.Settle(
            {request.call.input_tokens, request.call.output_tokens});
      }
      limiter_->AcquireAsync(
          CostOf(request),
          {.priority = InBacklog(request) ? priority_ : Priority::kInteractive},
          [this, &request](Admission again) {
            Send(request, std::move(again));
          });
    });
  }

  sim::Port& port_;
  const sim::ServerOptions& server_;
  const std::span<const sim::Request> backlog_;
  const Priority priority_;  // Of the backlog.
  Waits& waits_;
  size_t next_ = 0;
  Instant asked_;
  std::optional<Batcher> batcher_;
  std::unique_ptr<Limiter> limiter_;  // Last: its end answers its waiters.
};

sim::Record Play(const Trial& trial, const sim::Experiment& experiment,
                 size_t backlog, Waits& waits) {
  return sim::Replay(experiment,
                     [&](sim::Port& port) {
                       return std::make_unique<Client>(port, trial, experiment,
                                                       backlog, waits);
                     })
      .value();
}

}  // namespace

sim::Trace ReadTrace(std::string_view name) {
  std::ostringstream text;
  text
      << std::ifstream(LIMITER_TRACES "/" + std::string(name) + ".csv").rdbuf();
  return sim::ParseTrace(text.str()).value();
}

ChatResult RunChatBesideBacklog(const Trial& trial, const sim::Trace& chat,
                                const sim::Trace& backlog) {
  sim::Experiment experiment = ExperimentFor(trial);
  const sim::ServerOptions& server = experiment.scenario.server;
  sim::Workload& workload = experiment.workload;
  workload = sim::MakeWorkload(backlog, server, {.quota = trial.length + 2min},
                               trial.seed)
                 .value();
  const size_t background = workload.size();
  const sim::Workload interactive =
      sim::MakeWorkload(chat, server,
                        {.quota = trial.length * 3 / 10, .timed = true},
                        trial.seed)
          .value();
  const double stretch =
      ToSeconds(trial.length) / ToSeconds(interactive.back().ready);
  for (sim::Request request : interactive) {
    request.ready = FromSeconds(ToSeconds(request.ready) * stretch);
    workload.push_back(request);
  }

  Waits waits;
  ChatResult result = {};
  sim::QuotaUse use(server);
  for (const auto& arrival :
       Play(trial, experiment, background, waits).arrivals) {
    if (arrival.status != 200) {
      ++result.throttled;
    } else if (arrival.time >= 1min && arrival.time < trial.length) {
      use.Add(workload[arrival.request].call);
    }
  }
  std::ranges::sort(waits.interactive);
  result.p99_wait = waits.interactive[waits.interactive.size() * 99 / 100];
  result.longest_background_wait = waits.longest_background;
  result.quota_used =
      ToSeconds(use.tightest()) / ToSeconds(trial.length - 1min);
  return result;
}

BacklogResult RunSortedBacklog(const Trial& trial, const sim::Trace& trace) {
  sim::Experiment experiment = ExperimentFor(trial);
  const sim::ServerOptions& server = experiment.scenario.server;
  sim::Workload& workload = experiment.workload;
  const double minutes = ToSeconds(trial.length) / 60;

  // Either limit may be the tighter one, by up to a fifth.
  sim::Random random(trial.seed, sim::Random::Use::kTraffic);
  const double long_part = random.Uniform(0.65, 1.05);
  workload = sim::MakeWorkload(trace, server,
                               {.quota = FromSeconds(60 * minutes * long_part)},
                               trial.seed)
                 .value();
  sim::Trace tiny(static_cast<size_t>(minutes * kRequestsPerMinute) -
                  workload.size());
  for (sim::TraceRow& row : tiny) {
    row.input_tokens = std::lround(random.Uniform(20, 150));
    row.output_tokens = std::lround(random.Uniform(5, 64));
  }
  const sim::Workload tiny_requests =
      sim::MakeWorkload(tiny, server, {.max_output_tokens = 64}, trial.seed)
          .value();
  workload.insert(workload.end(), tiny_requests.begin(), tiny_requests.end());
  std::ranges::sort(workload, {}, [](const sim::Request& request) {
    return std::pair(request.estimated_input_tokens, request.call.reply_time);
  });
  if (trial.seed % 2 == 1) std::ranges::reverse(workload);

  Waits waits;
  BacklogResult result;
  sim::QuotaUse use(server);
  int64_t output =
      0;  // Of the long requests; the tiny ones are near their cap.
  int64_t long_requests = 0;
  for (const sim::Request& request : workload) {
    use.Add(request.call);
    if (request.call.max_output_tokens == 64) continue;
    output += request.call.output_tokens;
    ++long_requests;
  }
  // The first minute's quota is there from the start.
  const double bound = ToSeconds(use.tightest() - 1min);
  const sim::Record record = Play(trial, experiment, workload.size(), waits);
  result.throttled = std::ranges::count_if(
      record.arrivals, [](const auto& each) { return each.status != 200; });
  const bool all_served =
      std::ssize(record.arrivals) - result.throttled == std::ssize(workload);
  result.time =
      all_served ? ToSeconds(record.arrivals.back().time) / bound : INFINITY;
  const BatchPlan plan =
      PlanBatches(OptionsFor(trial), CostsOf(workload),
                  {.keep_order = trial.sender != Sender::kBatcher},
                  output / long_requests)
          .value();
  result.planned = ToSeconds(plan.finish) / bound;
  return result;
}

}  // namespace limiter::bench
