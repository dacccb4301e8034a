// The yardstick itself: replays, rivals, scores and verdicts.

#include "limiter/sim/replay.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "limiter/sim/contest.h"
#include "limiter/sim/plot.h"
#include "limiter/sim/rivals.h"
#include "limiter/sim/score.h"

namespace limiter::sim {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Words = std::vector<std::string>;

// Three minutes' quota of calls that each take one second's.
Experiment Uniform(std::string_view preset) {
  Scenario scenario = {
      .server = *FindPreset(preset),
      .given = {.tokens_per_minute = 60'000},
      .workload = {.quota = 3min, .max_output_tokens = 0, .estimate_error = 0}};
  scenario.server.limits = scenario.given;
  return *Prepare(scenario, {{0s, 1000, 0}}, /*seed=*/1);
}

// Every request is accepted, `gap` after the one before.
Record Evenly(const Experiment& experiment, Duration gap) {
  Record record;
  for (size_t i = 0; i < experiment.workload.size(); ++i) {
    record.arrivals.push_back({gap * (i + 1), i, 0, 200});
  }
  return record;
}

// Sends everything at once, and never again.
class Reckless final : public Client {
 public:
  explicit Reckless(Port& port) : port_(port) {}
  bool HasRoom() const override { return true; }
  void Take(const Request& request) override {
    port_.Send(request, [](const Reply&) {});
  }

 private:
  Port& port_;
};

TEST(ReplayTest, RequestsThatAClientForgetsAreLostAndLogged) {
  const Experiment experiment = Uniform("bare");
  std::ostringstream events;
  const auto make = [](Port& port) -> absl::StatusOr<std::unique_ptr<Client>> {
    return std::make_unique<Reckless>(port);
  };
  const Score score =
      Measure(experiment, *Replay(experiment, make, {.events = &events}), {});
  EXPECT_EQ(score.served, 60);
  EXPECT_EQ(score.refusals, 120);
  EXPECT_EQ(score.lost, 120);
  EXPECT_NE(events.str().find("429; left: "), std::string::npos);
}

TEST(RivalTest, NoneLosesARequestOrBeatsTheEarliestFinish) {
  for (const std::string_view preset : {"retry-after", "bare", "rolling"}) {
    const Experiment experiment = Uniform(preset);
    for (const Rival rival : kRivals) {
      for (const Setting& setting : Grid(rival, experiment.scenario)) {
        SCOPED_TRACE(testing::Message() << preset << ", " << Name(rival) << ", "
                                        << Describe(setting));
        const Score score =
            Measure(experiment, ReplayRival(experiment, setting), {});
        EXPECT_EQ(score.served, 180);
        EXPECT_GE(score.time, 1);
      }
    }
  }
}

TEST(RivalTest, BackoffNeverReturnsBeforeRetryAfter) {
  const Experiment experiment = Uniform("retry-after");
  const Record record = ReplayRival(experiment, {});
  std::vector<Duration> allowed(experiment.workload.size());
  for (const Record::Arrival& arrival : record.arrivals) {
    EXPECT_GE(arrival.time, allowed[arrival.request]);
    allowed[arrival.request] = arrival.time + 1s;
  }
  EXPECT_GT(record.arrivals.size(), 300);
}

TEST(RivalTest, StaticBucketThatKnowsEverythingIsNearlyPerfect) {
  const Experiment experiment = Uniform("bare");
  const Target target = {.time = 1.05};
  const Score score =
      Best(TryGrid(Rival::kStaticBucket, {&experiment, 1}, target), target)
          .summary.median;
  EXPECT_EQ(score.refusals, 0);
  EXPECT_LT(score.time, 1.05);
}

TEST(RivalTest, AdaptiveRivalsDrawFewerRefusalsThanPlainBackoff) {
  const Experiment experiment = Uniform("bare");
  const auto refusals = [&](const Setting& setting) {
    return Measure(experiment, ReplayRival(experiment, setting), {}).refusals;
  };
  const double backoff = refusals({.workers = 32});
  EXPECT_LT(refusals({.rival = Rival::kCubic, .workers = 32}), backoff / 2);
  EXPECT_LT(refusals({Rival::kHalving, 32, 8s, {3, 1s, 0.002}}), backoff / 2);
}

TEST(ScoreTest, TimeIsOverTheEarliestFinishWithAndWithoutGrace) {
  const Experiment experiment = Uniform("bare");
  Record record = Evenly(experiment, 1s);
  record.first_reply = 10s;
  const Score score = Measure(experiment, record,
                              {.grace = 20s, .grace_for_first_reply = true});
  EXPECT_NEAR(score.time, 180.0 / 120, 1e-6);
  EXPECT_NEAR(score.net_time, 150.0 / 120, 1e-6);
}

TEST(ScoreTest, RefusalsCountPerJobOrPerThousandWhicheverAllowsMore) {
  Experiment experiment = Uniform("bare");
  const Record record = {.arrivals = {8, {.status = 429}}};
  EXPECT_EQ(Measure(experiment, record, {}).refusal_rate, 8);
  experiment.workload.resize(4000);
  EXPECT_EQ(Measure(experiment, record, {}).refusal_rate, 2);
}

TEST(ScoreTest, RecoveryEndsWhenTheRateIsBackToNineTenths) {
  Experiment experiment = Uniform("bare");
  experiment.scenario.server.changes = {{0s, 0.5}, {40s, 1}};
  Record record = Evenly(experiment, 1s);
  for (Record::Arrival& arrival : record.arrivals) {
    arrival.time += std::min<Duration>(arrival.time, 50s);  // Half until 100 s.
  }
  // From 94 to 124 s, a fifth is at half the rate.
  EXPECT_NEAR(Measure(experiment, record, {}).recovery, 109 - 40, 1);
}

TEST(ScoreTest, ABurstIsNotARecovery) {
  Experiment experiment = Uniform("bare");
  experiment.scenario.server.changes = {{0s, 0.5}, {10s, 1}};
  Record record = Evenly(experiment, 2s);
  // Forty calls in the first second, and then half the rate until 280 s.
  for (Record::Arrival& arrival : record.arrivals) {
    arrival.time = std::max<Duration>(1s, arrival.time - 80s);
  }
  EXPECT_NEAR(Measure(experiment, record, {}).recovery, 280 - 10, 1);
}

TEST(ScoreTest, LeastShareIsOverAnEqualShare) {
  Experiment experiment = Uniform("bare");
  experiment.scenario.clients = 2;
  Record record = Evenly(experiment, 1s);
  for (size_t i = 0; i < 45; ++i) record.arrivals[i].client = 1;
  EXPECT_EQ(Measure(experiment, record, {}).least_share, 0.5);
}

TEST(ScoreTest, SummaryHasTheMedianAndTheWorstOfEachFigure) {
  const Summary summary = Summarize({{.time = 4, .least_share = 0.9},
                                     {.time = 1, .least_share = 0.2},
                                     {.time = 2, .least_share = 0.8},
                                     {.time = 9, .least_share = 1}});
  EXPECT_EQ(summary.median.time, 3);
  EXPECT_EQ(summary.worst.time, 9);
  EXPECT_EQ(summary.worst.least_share, 0.2);
}

TEST(VerdictTest, EveryPartOfATargetCanBeMissed) {
  const Target target = {.refusals = 8,
                         .time = 1.05,
                         .recovery = 60s,
                         .beats_rivals = true,
                         .fair = true};
  const Score at_the_bounds = {.refusal_rate = 8,
                               .time = 1.05,
                               .net_time = 1.05,
                               .recovery = 60,
                               .least_share = 0.5};
  const auto rival = [](double refusals, double time, double lost = 0) {
    return RivalResult{
        .summary = {{.refusal_rate = refusals, .time = time}, {.lost = lost}}};
  };
  EXPECT_EQ(Misses({at_the_bounds}, target,
                   {rival(32, 1), rival(0, 1.06), rival(0, 1, /*lost=*/1)}),
            Words());
  const Score beyond = {.refusal_rate = 8.5,
                        .time = 1.06,
                        .net_time = 1.06,
                        .recovery = 61,
                        .least_share = 0.49};
  EXPECT_EQ(Misses({beyond, {.lost = 1}}, target, {rival(32, 1)}),
            Words({"lost", "429s", "time", "recovery", "share", "rival"}));
}

TEST(PlotTest, ShowsTheLimitThatBinds) {
  for (const auto& [requests, title] :
       {std::pair(59, "Rate in requests"), std::pair(61, "Rate in tokens")}) {
    Scenario scenario = Uniform("bare").scenario;
    scenario.server.limits.requests_per_minute = requests;
    const Experiment experiment = *Prepare(scenario, {{0s, 1000, 0}}, 1);
    const std::string svg = Plot(experiment, Evenly(experiment, 1s), "", "");
    EXPECT_NE(svg.find(title), std::string::npos) << title;
  }
}

TEST(PlotTest, CaptionsStayTextAndRefusalsAreCounted) {
  const Experiment experiment = Uniform("bare");
  const Record record = {.arrivals = {3, {.status = 429}}};
  const std::string svg = Plot(experiment, record, "<script>", "a & b");
  for (const char* part : {"&lt;script&gt;", "a &amp; b", "429s (3 in all)"}) {
    EXPECT_NE(svg.find(part), std::string::npos) << part;
  }
  EXPECT_EQ(svg.find("nan"), std::string::npos);
}

}  // namespace
}  // namespace limiter::sim
