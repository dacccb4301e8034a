// SHA-256 (FIPS 180-4) is written out because the core depends on Abseil alone,
// whose hashes are neither one-way nor the same from one process to the next.

#include "limiter/pools/key.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/strings/str_format.h"

namespace limiter {
namespace {

constexpr size_t kBlockBytes = 64;
using State = std::array<uint32_t, 8>;

// The standard's constants: the first 32 fractional bits of a root of each of
// the first N primes.
template <size_t N>
std::array<uint32_t, N> RootsOfPrimes(double degree) {
  std::array<uint32_t, N> roots = {};
  for (size_t found = 0, n = 2; found < N; ++n) {
    size_t divisor = 2;
    while (n % divisor != 0) ++divisor;
    if (divisor < n) continue;
    const double root = std::pow(static_cast<double>(n), 1 / degree);
    roots[found++] = static_cast<uint32_t>(std::fmod(root, 1) * 0x1p32);
  }
  return roots;
}

void Compress(std::string_view block, State& state) {
  using std::rotr;
  static const auto kRounds = RootsOfPrimes<64>(3);
  std::array<uint32_t, 64> w = {};
  for (size_t i = 0; i < kBlockBytes; ++i) {
    w[i / 4] = w[i / 4] << 8 | static_cast<uint8_t>(block[i]);
  }
  for (size_t i = 16; i < w.size(); ++i) {
    const uint32_t x = w[i - 15];
    const uint32_t y = w[i - 2];
    w[i] = w[i - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + w[i - 7] +
           (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
  }
  State mixed = state;
  for (size_t i = 0; i < w.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = mixed;
    const uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) +
                           ((e & f) ^ (~e & g)) + kRounds[i] + w[i];
    const uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) +
                            ((a & b) ^ (a & c) ^ (b & c));
    mixed = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += mixed[i];
}

}  // namespace

PoolKey PoolKey::Digest(std::string_view api_key) {
  static const State kInitial = RootsOfPrimes<8>(2);
  // Padded with a one bit, zeros, and its length in bits.
  std::string message(api_key);
  message += '\x80';
  while ((message.size() + 8) % kBlockBytes != 0) message += '\0';
  for (int shift = 56; shift >= 0; shift -= 8) {
    message += static_cast<char>(uint64_t{8} * api_key.size() >> shift);
  }
  State state = kInitial;
  for (size_t at = 0; at < message.size(); at += kBlockBytes) {
    Compress(std::string_view(message).substr(at, kBlockBytes), state);
  }
  return PoolKey(absl::StrFormat("key-%08x%08x", state[0], state[1]));
}

}  // namespace limiter
