// The situations in which the limiter must find the real capacity, each with
// its target.

#ifndef LIMITER_SIM_CASES_H_
#define LIMITER_SIM_CASES_H_

#include <chrono>
#include <string>
#include <vector>

#include "limiter/clock.h"
#include "limiter/sim/experiment.h"
#include "limiter/sim/score.h"

namespace limiter::sim {

inline constexpr Quotas kUsualLimits = {.requests_per_minute = 500,
                                        .tokens_per_minute = 450'000};
inline constexpr Duration kShortJob = std::chrono::minutes(3);
inline constexpr Duration kLongJob = std::chrono::hours(1);

struct Case {
  // Such as "headers/openai/none": the kind, then the server and what varies.
  std::string name = {};
  Scenario scenario = {};
  Target target = {};
  // The limiter is run once with each of these provider profiles.
  std::vector<std::string> profiles = {};

  std::string kind() const { return name.substr(0, name.find('/')); }
};

// For a job of this much quota. Those of a kind are adjacent.
std::vector<Case> Cases(Duration job);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_CASES_H_
