#include "limiter/batch/mix.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <numbers>
#include <numeric>
#include <vector>

namespace limiter::internal {
namespace {

// A logarithm, with eight steps to each doubling.
constexpr uint32_t Magnitude(int64_t tokens) {
  const auto count = static_cast<uint64_t>(tokens);
  const int shift = std::max(static_cast<int>(std::bit_width(count)) - 4, 0);
  return static_cast<uint32_t>(8 * shift) +
         static_cast<uint32_t>(count >> shift);
}

// Output limits are few and round, so each doubling is one class.
uint32_t SizeClass(const Cost& cost) {
  const auto output = static_cast<uint32_t>(std::bit_width(
      static_cast<uint64_t>(cost.max_output_tokens * cost.choices)));
  return output * (Magnitude(kMaxTokens) + 1) + Magnitude(cost.input_tokens);
}

}  // namespace

std::deque<uint32_t> MixEvenly(std::span<const Cost> costs) {
  const size_t count = costs.size();
  if (count == 0) return {};
  std::vector<uint16_t> classes(count);
  std::ranges::transform(costs, classes.begin(), SizeClass);

  // A counting sort, which leaves `next` at the start of each class.
  std::vector<uint32_t> next(std::ranges::max(classes) + 1);
  for (const uint16_t size : classes) ++next[size];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<uint32_t> sorted(count);
  for (auto i = static_cast<uint32_t>(count); i-- > 0;) {
    sorted[--next[classes[i]]] = i;
  }

  // Steps of the golden ratio spread any run of them evenly over the ranks.
  auto step =
      static_cast<size_t>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(step, count) != 1) ++step;
  std::deque<uint32_t> order(count);
  size_t rank = 0;
  for (uint32_t& index : order) {
    index = sorted[next[classes[sorted[rank]]]++];
    rank = (rank + step) % count;
  }
  return order;
}

}  // namespace limiter::internal
