#include "limiter/sim/traffic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "limiter/sim/random.h"

namespace limiter::sim {
namespace {

using Quantiles = std::array<double, 9>;

constexpr Quantiles kShares = {0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99, 1};

struct Sizes {
  Quantiles input, output;
};

// By Traffic.
constexpr Sizes kSizes[] = {
    {{2, 200, 420, 1030, 1130, 2000, 4080, 4100, 7930},
     {12, 57, 106, 239, 399, 436, 498, 635, 1000}},
    {{6, 135, 730, 1340, 2440, 4950, 6600, 7430, 7440},
     {6, 7, 9, 13, 19, 55, 91, 294, 1900}},
    {{890, 1030, 3900, 7970, 14900, 29500, 47700, 99300, 123200},
     {1, 25, 225, 363, 460, 603, 690, 1160, 2000}},
};

int64_t Draw(const Quantiles& sizes, Random& random) {
  const double share = random.Uniform();
  const size_t above =
      std::ranges::upper_bound(kShares, share) - kShares.begin();
  return std::llround(random.LogUniform(sizes[above - 1], sizes[above]));
}

}  // namespace

Trace GenerateTrace(Traffic traffic, uint64_t seed, int rows) {
  const Sizes& sizes = kSizes[static_cast<size_t>(traffic)];
  Random random(seed, Random::Use::kTraffic);
  Trace trace(rows);
  Duration arrival = Duration::zero();
  for (TraceRow& row : trace) {
    row = {arrival, Draw(sizes.input, random), Draw(sizes.output, random)};
    arrival += FromSeconds(-std::log(1 - random.Uniform()) / 3);
  }
  return trace;
}

}  // namespace limiter::sim
