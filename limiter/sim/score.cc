#include "limiter/sim/score.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <numeric>

#include "limiter/sim/call.h"

namespace limiter::sim {
namespace {

using std::chrono::seconds;

Duration Recovery(const Experiment& experiment, const Record& record,
                  Duration finish) {
  const std::vector<LimitChange>& changes = experiment.scenario.server.changes;
  if (changes.empty()) return Duration::zero();
  constexpr Duration kHalfSpan = seconds(15);
  const Duration change = changes.back().after;
  const double goal = 0.9 * TrueLimit(experiment, change);
  const RateCurve curve(experiment, record, RateCurve::Of::kAccepted);
  // A bucket that filled meanwhile allows a burst, so the rate must also last.
  const auto recovered = [&](Duration time) {
    const Duration later = time + seconds(120);
    return curve.PerMinute(time - kHalfSpan, time + kHalfSpan) >= goal &&
           (later > finish ||
            curve.PerMinute(later - seconds(60), later) >= goal);
  };
  Duration time = change;
  while (time < finish && !recovered(time)) time += seconds(1);
  return time - change;
}

}  // namespace

Score Measure(const Experiment& experiment, const Record& record,
              const Target& target) {
  Score score = {.too_large = static_cast<double>(record.too_large)};
  Duration finish = Duration::zero();
  std::vector<double> tokens(experiment.scenario.clients);
  for (const Record::Arrival& arrival : record.arrivals) {
    if (arrival.status == 429) ++score.refusals;
    if (arrival.status != 200) continue;
    ++score.served;
    finish = arrival.time;
    const Call& call = experiment.workload[arrival.request].call;
    tokens[arrival.client] +=
        static_cast<double>(call.input_tokens + call.output_tokens);
  }
  const auto requests = static_cast<double>(experiment.workload.size());
  score.lost = requests - score.served - score.too_large;
  score.refusal_rate = score.refusals / std::max(1.0, requests / 1000);

  const double earliest = std::max(1.0, ToSeconds(experiment.earliest));
  const Duration grace =
      target.grace +
      (target.grace_for_first_reply ? record.first_reply : seconds(0));
  score.finish = ToSeconds(finish);
  score.time = std::max(1.0, score.finish) / earliest;
  score.net_time = score.time - ToSeconds(grace) / earliest;
  score.recovery = ToSeconds(Recovery(experiment, record, finish));

  const double equal_share =
      std::accumulate(tokens.begin(), tokens.end(), 0.0) /
      experiment.scenario.clients;
  score.least_share =
      equal_share > 0 ? std::ranges::min(tokens) / equal_share : 1;
  return score;
}

Summary Summarize(const std::vector<Score>& scores) {
  Summary summary;
  std::vector<double> values(scores.size());
  for (const auto figure :
       {&Score::served, &Score::too_large, &Score::lost, &Score::refusals,
        &Score::refusal_rate, &Score::finish, &Score::time, &Score::net_time,
        &Score::recovery, &Score::least_share}) {
    std::ranges::transform(scores, values.begin(), figure);
    std::ranges::sort(values);
    summary.median.*figure = std::midpoint(values[(values.size() - 1) / 2],
                                           values[values.size() / 2]);
    const bool more_is_better =
        figure == &Score::served || figure == &Score::least_share;
    summary.worst.*figure = more_is_better ? values.front() : values.back();
  }
  return summary;
}

RateCurve::RateCurve(const Experiment& experiment, const Record& record,
                     Of calls)
    : points_(1) {
  const Unit unit = experiment.binding.unit;
  for (const Record::Arrival& arrival : record.arrivals) {
    if (calls == Of::kAccepted && arrival.status != 200) continue;
    const Request& request = experiment.workload[arrival.request];
    const double total = points_.back().total;
    // A request did not wait for quota before it was ready.
    if (request.ready > points_.back().time) {
      points_.push_back({request.ready, total});
    }
    const Charge charge =
        ChargeFor(request.call, unit, experiment.scenario.server);
    points_.push_back(
        {arrival.time, total + static_cast<double>(charge.in_the_end)});
  }
}

double RateCurve::PerMinute(Duration from, Duration to) const {
  return (TotalAt(to) - TotalAt(from)) * 60 / ToSeconds(to - from);
}

double RateCurve::TotalAt(Duration time) const {
  const auto next = std::ranges::upper_bound(points_, time, {}, &Point::time);
  if (next == points_.begin()) return 0;
  const Point& last = *(next - 1);
  if (next == points_.end()) return last.total;
  return std::lerp(
      last.total, next->total,
      ToSeconds(time - last.time) / ToSeconds(next->time - last.time));
}

double TrueLimit(const Experiment& experiment, Duration time) {
  double factor = 1;
  for (const LimitChange& change : experiment.scenario.server.changes) {
    if (change.after <= time) factor = change.factor;
  }
  const Quota quota = experiment.binding;
  return factor * static_cast<double>(quota.amount) * 60 /
         ToSeconds(quota.window);
}

}  // namespace limiter::sim
