// The strategies that the limiter is compared with.

#ifndef LIMITER_SIM_RIVALS_H_
#define LIMITER_SIM_RIVALS_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/clock.h"
#include "limiter/sim/experiment.h"
#include "limiter/sim/pacer.h"
#include "limiter/sim/replay.h"

namespace limiter::sim {

// Each has a pool of workers. A refused one sleeps for Retry-After or a
// jittered backoff that doubles from half a second, whichever is longer, and
// never stops trying. They differ in the pacer that workers queue for.
enum class Rival : uint8_t { kBackoff, kStaticBucket, kHalving, kCubic };

inline constexpr std::array kRivals = {Rival::kBackoff, Rival::kStaticBucket,
                                       Rival::kHalving, Rival::kCubic};

// "backoff", "static bucket", "halving" or "CUBIC".
std::string_view Name(Rival rival);

struct Setting {
  Rival rival = Rival::kBackoff;
  int workers = 128;  // Over all clients.
  Duration longest_backoff = std::chrono::seconds(8);
  BucketSetting bucket = {};

  friend bool operator==(const Setting&, const Setting&) = default;
};

// The settings worth trying. None for a static bucket that is given no limits.
std::vector<Setting> Grid(Rival rival, const Scenario& scenario);

// What sets `setting` apart in its grid.
std::string Describe(const Setting& setting);

Record ReplayRival(const Experiment& experiment, const Setting& setting);

}  // namespace limiter::sim

#endif  // LIMITER_SIM_RIVALS_H_
