#include "limiter/sim/rivals.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "limiter/sim/random.h"

namespace limiter::sim {
namespace {

using std::chrono::seconds;

std::unique_ptr<Pacer> MakePacer(const Scenario& scenario,
                                 const Setting& setting) {
  if (setting.rival == Rival::kBackoff) return std::make_unique<Pacer>();
  if (setting.rival == Rival::kCubic) return MakeCubicPacer();
  return MakeBucketPacer(scenario, setting.bucket);
}

class WorkerPool final : public Client {
 public:
  WorkerPool(Port& port, const Scenario& scenario, const Setting& setting,
             Random& jitter)
      : port_(port),
        clock_(*port.clock()),
        telling_(scenario.server.telling),
        longest_backoff_(ToSeconds(setting.longest_backoff)),
        jitter_(jitter),
        pacer_(MakePacer(scenario, setting)),
        idle_(std::max(1, setting.workers / scenario.clients)) {}

  bool HasRoom() const override { return idle_ > 0; }

  void Take(const Request& request) override {
    --idle_;
    Enqueue({&request, 0});
  }

 private:
  struct Attempt {
    const Request* request = nullptr;
    int refusals = 0;
  };

  void Enqueue(Attempt attempt) {
    queue_.push_back(attempt);
    if (queue_.size() == 1) SendWhatIsDue();
  }

  void SendWhatIsDue() {
    if (timer_) clock_.Cancel(*std::exchange(timer_, std::nullopt));
    const Instant now = clock_.Now();
    for (; !queue_.empty(); queue_.pop_front()) {
      const Attempt attempt = queue_.front();
      const Duration wait = pacer_->TryToSend(*attempt.request, now);
      if (wait > Duration::zero()) {
        timer_ = clock_.Schedule(After(now, wait), [this] { SendWhatIsDue(); });
        return;
      }
      port_.Send(*attempt.request, [this, attempt, now](const Reply& reply) {
        Finish(attempt, now, reply);
      });
    }
  }

  void Finish(Attempt attempt, Instant sent, const Reply& reply) {
    const bool accepted = reply.verdict == Reply::Verdict::kAccepted;
    const bool too_large = reply.verdict == Reply::Verdict::kTooLarge;
    if (too_large) {
      port_.GiveUp(*attempt.request);
    } else {
      pacer_->OnReply(*attempt.request, accepted, sent, clock_.Now());
      SendWhatIsDue();
    }
    if (accepted || too_large) {
      ++idle_;
      port_.AskForWork();
      return;
    }
    const double backoff =
        std::min(longest_backoff_, std::ldexp(0.5, attempt.refusals++));
    const Duration sleep =
        std::max(FromSeconds(backoff * jitter_.Uniform(0.75, 1)),
                 RetryAfter(reply, telling_).value_or(seconds(0)));
    clock_.Schedule(After(clock_.Now(), sleep),
                    [this, attempt] { Enqueue(attempt); });
  }

  Port& port_;
  Clock& clock_;
  Telling telling_;
  double longest_backoff_;
  Random& jitter_;
  std::unique_ptr<Pacer> pacer_;
  int idle_;
  std::deque<Attempt> queue_;
  std::optional<Clock::Timer> timer_;
};

}  // namespace

std::string_view Name(Rival rival) {
  constexpr std::string_view kNames[] = {"backoff", "static bucket", "halving",
                                         "CUBIC"};
  return kNames[static_cast<size_t>(rival)];
}

std::vector<Setting> Grid(Rival rival, const Scenario& scenario) {
  std::vector<Setting> grid;
  if (rival == Rival::kHalving) {
    for (const double growth : {0.0005, 0.002, 0.008, 0.03}) {
      for (const int burst : {1, 15, 57}) {
        grid.push_back({.rival = rival, .bucket = {1, seconds(burst), growth}});
      }
    }
  } else if (rival != Rival::kStaticBucket) {
    for (const int workers : {8, 32, 128}) {
      for (const int longest : {8, 60}) {
        grid.push_back({rival, workers, seconds(longest)});
      }
    }
  } else if (!List(scenario.given).empty()) {
    for (const double share : {1.0, 0.95, 0.9}) {
      for (const int burst : {1, 50, 57}) {
        grid.push_back({.rival = rival, .bucket = {share, seconds(burst)}});
      }
    }
  }
  return grid;
}

std::string Describe(const Setting& setting) {
  const BucketSetting& bucket = setting.bucket;
  switch (setting.rival) {
    case Rival::kStaticBucket:
      return absl::StrFormat("%g%% of the limits, burst %g s",
                             bucket.share * 100, ToSeconds(bucket.burst));
    case Rival::kHalving:
      return absl::StrFormat("growth %g%% a second, burst %g s",
                             bucket.growth * 100, ToSeconds(bucket.burst));
    default:
      return absl::StrFormat("%d workers, backoff up to %g s", setting.workers,
                             ToSeconds(setting.longest_backoff));
  }
}

Record ReplayRival(const Experiment& experiment, const Setting& setting) {
  Random jitter(experiment.seed, Random::Use::kJitter);
  // Making a pool cannot fail.
  return *Replay(experiment,
                 [&](Port& port) -> absl::StatusOr<std::unique_ptr<Client>> {
                   return std::make_unique<WorkerPool>(
                       port, experiment.scenario, setting, jitter);
                 });
}

}  // namespace limiter::sim
