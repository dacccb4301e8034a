// Seeded random numbers that are the same with every standard library.

#ifndef LIMITER_SIM_RANDOM_H_
#define LIMITER_SIM_RANDOM_H_

#include <cmath>
#include <cstdint>
#include <random>

namespace limiter::sim {

// The standard fixes its engines' output but not its distributions'.
class Random {
 public:
  // What the numbers are for. One seed gives each use a sequence of its own.
  enum class Use : uint8_t { kTraffic, kWorkload, kNetwork, kJitter, kPhase };

  Random(uint64_t seed, Use use)
      : engine_(seed << 3 | static_cast<uint64_t>(use)) {}

  // From `low` up to `high`.
  double Uniform(double low = 0, double high = 1) {
    return low + (high - low) * 0x1p-53 * static_cast<double>(engine_() >> 11);
  }
  double LogUniform(double low, double high) {
    return low * std::pow(high / low, Uniform());
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace limiter::sim

#endif  // LIMITER_SIM_RANDOM_H_
