// A linear model. Each byte adds two weights: one for the four bytes that start
// there, which remembers common words, and one for the classes (vowel, digit,
// lead byte of Han...) of the four that end there, which covers the others.
// scripts/estimator/fit.py fits them and must index them alike.

#include "limiter/estimate/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <numeric>

#include "limiter/estimate/tally.h"

namespace limiter {
namespace internal {
namespace {

#include "limiter/estimate/weights.inc"

// A block's weight goes to one script: that of its highest byte.
constexpr size_t kBlockBytes = 32;
constexpr size_t kLookAheadBytes = 3;
constexpr size_t kContextBytes = 3;

constexpr size_t kSampleAboveBytes = 128 << 10;
constexpr size_t kSamples = 1024;
constexpr size_t kSampleBytes = 64;

// No token of o200k is longer.
constexpr double kLongestTokenBytes = 128;

constexpr std::array<Ingredient, 256> kScriptOfHighestByte = [] {
  constexpr struct {
    int first;
    Ingredient script;
  } kRanges[] = {{0, kSymbols},     {'a', kAscii},  {0x80, kOtherScript},
                 {0xC2, kAccented}, {0xCE, kGreek}, {0xD0, kCyrillic},
                 {0xD4, kArabic},   {0xE0, kIndic}, {0xE1, kOtherScript},
                 {0xE2, kAscii},  // Mostly curly quotes and dashes.
                 {0xE3, kKana},     {0xE4, kHan},   {0xEA, kHangul},
                 {0xEE, kHan},  // Mostly full-width punctuation.
                 {0xF0, kEmoji}};
  std::array<Ingredient, 256> scripts = {};
  for (const auto& range : kRanges) {
    std::fill(scripts.begin() + range.first, scripts.end(), range.script);
  }
  return scripts;
}();

constexpr uint32_t Hash(uint32_t value, int bits) {
  return value * kMultiplier >> (32 - bits);
}

// The first of the four bytes is the lowest.
uint32_t Load(const char* bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return std::endian::native == std::endian::big ? __builtin_bswap32(value)
                                                 : value;
}

using Weights = std::array<int64_t, kScripts>;

// Reads consecutive bytes, starting as if after a blank line.
class Scanner {
 public:
  void Skip(std::string_view text) {
    for (const char byte : text) Push(byte);
  }

  // Reads up to `kLookAheadBytes` past the block.
  void WeighBlock(const char* block, Weights& weights) {
    Weigh(block, kBlockBytes, weights);
  }

  void WeighToEnd(std::string_view text, Weights& weights) {
    constexpr size_t kReach = kBlockBytes + kLookAheadBytes;
    for (; text.size() >= kReach; text.remove_prefix(kBlockBytes)) {
      WeighBlock(&text.front(), weights);
    }
    std::array<char, kReach + kLookAheadBytes> padded = {};
    Weigh(padded.data(), text.copy(padded.data(), kReach), weights);
  }

 private:
  void Push(uint8_t byte) { classes_ = classes_ << 8 | kClassOfByte[byte]; }

  // Inlined, so that a constant `size` lets the first loop be vectorized.
  // The tables are unsigned since widening a sign costs a tenth of the time.
  [[gnu::always_inline]] void Weigh(const char* block, size_t size,
                                    Weights& weights) {
    uint8_t highest = 0;
    for (size_t i = 0; i < size; ++i) {
      highest = std::max<uint8_t>(highest, block[i]);
    }
    int by_bytes = -kByteZero * static_cast<int>(size);
    int by_classes = -kClassZero * static_cast<int>(size);
#pragma GCC unroll 32
    for (size_t i = 0; i < size; ++i) {
      Push(block[i]);
      by_bytes += kByteWeights[Hash(Load(block + i), kByteIndexBits)];
      by_classes += kClassWeights[Hash(classes_, kClassIndexBits)];
    }
    weights[kScriptOfHighestByte[highest]] +=
        by_bytes * (kClassScale / kByteScale) + by_classes;
  }

  uint32_t classes_ = uint32_t{kClassOfByte['\n']} * 0x010101;
};

// Weighs a window from each of `kSamples` equal stretches. Their offsets vary,
// or a text of fixed-width records would show the same column in all of them.
void WeighSamples(std::string_view text, Weights& weights) {
  const size_t span =
      text.size() - kContextBytes - kSampleBytes - kLookAheadBytes;
  for (uint32_t i = 0; i < kSamples; ++i) {
    const uint64_t place = i << 10 | Hash(i, 10);  // In 1,024ths of a stretch.
    const char* const window = text.data() + place * span / (kSamples << 10);
    Scanner scanner;
    scanner.Skip({window, kContextBytes});
    for (size_t done = 0; done < kSampleBytes; done += kBlockBytes) {
      scanner.WeighBlock(window + kContextBytes + done, weights);
    }
  }
}

}  // namespace

double TallyText(std::string_view text, Tally& tally) {
  if (text.empty()) return 0;
  const auto bytes = static_cast<double>(text.size());
  Weights weights = {};
  double tokens_per_weight = 1.0 / kClassScale;
  if (text.size() <= kSampleAboveBytes) {
    Scanner().WeighToEnd(text, weights);
  } else {
    WeighSamples(text, weights);
    tokens_per_weight *= bytes / (kSamples * kSampleBytes);
  }

  // On a very short or repetitive text, the weights can sum to anything.
  for (int64_t& weight : weights) weight = std::max<int64_t>(weight, 0);
  weights[kAscii] = std::max<int64_t>(weights[kAscii], 1);
  const auto total = static_cast<double>(
      std::accumulate(weights.begin(), weights.end(), int64_t{0}));
  const double tokens = std::clamp(
      total * tokens_per_weight, std::ceil(bytes / kLongestTokenBytes), bytes);
  for (int script = 0; script < kScripts; ++script) {
    tally[script] += static_cast<double>(weights[script]) * (tokens / total);
  }
  return tokens;
}

}  // namespace internal

int64_t EstimateTokens(std::string_view text) {
  internal::Tally tally = {};
  return std::llround(internal::TallyText(text, tally));
}

}  // namespace limiter
