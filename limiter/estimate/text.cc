// A linear model. Each byte adds three weights, chosen by the last three bytes,
// the last five, and the classes (vowel, digit, lead byte of Han...) of the
// last four. scripts/estimator/fit.py fits them and must index them alike.

#include "limiter/estimate/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>

#include "limiter/estimate/tally.h"

namespace limiter {
namespace internal {
namespace {

#include "limiter/estimate/weights.inc"

// A block's weight goes to one script: that of its highest byte.
constexpr size_t kBlockBytes = 16;

constexpr size_t kSampleAboveBytes = 128 << 10;
constexpr size_t kSamples = 1024;
constexpr size_t kSampleBytes = 64;
constexpr size_t kContextBytes = 4;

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

// Hashes the low `used_bits` of `value` to `index_bits`. Shifting the constant
// discards the other bits at no cost.
constexpr uint64_t Hash(uint64_t value, int used_bits, int index_bits) {
  return value * (kMultiplier << (64 - used_bits)) >> (64 - index_bits);
}

using Weights = std::array<int64_t, kScripts>;

// Reads consecutive bytes, starting as if after a blank line.
class Scanner {
 public:
  void Skip(std::string_view text) {
    for (const char byte : text) Push(byte);
  }

  void Weigh(std::string_view text, Weights& weights) {
    for (; text.size() > kBlockBytes; text.remove_prefix(kBlockBytes)) {
      WeighBlock(text.data(), kBlockBytes, weights);
    }
    WeighBlock(text.data(), text.size(), weights);
  }

 private:
  void Push(uint8_t byte) {
    bytes_ = bytes_ << 8 | byte;
    classes_ = classes_ << 8 | kClassOfByte[byte];
  }

  void WeighBlock(const char* block, size_t size, Weights& weights) {
    int by_bytes = 0;
    int by_classes = 0;
    uint8_t highest = 0;
    for (size_t i = 0; i < size; ++i) {
      Push(block[i]);
      highest = std::max<uint8_t>(highest, block[i]);
      by_bytes += kByteWeights[Hash(bytes_, 24, kByteIndexBits)] +
                  kByteWeights[Hash(bytes_, 40, kByteIndexBits)];
      by_classes += kClassWeights[Hash(classes_, 32, kClassIndexBits)];
    }
    weights[kScriptOfHighestByte[highest]] +=
        by_bytes * (kClassScale / kByteScale) + by_classes;
  }

  uint64_t bytes_ = uint64_t{'\n'} * 0x01010101;
  uint64_t classes_ = uint64_t{kClassOfByte['\n']} * 0x010101;
};

// Weighs one window in each of `kSamples` equal stretches. Their offsets vary,
// or a text of fixed-width records would show the same column in all of them.
void WeighSamples(std::string_view text, Weights& weights) {
  const size_t slack = text.size() / kSamples - kSampleBytes - kContextBytes;
  for (uint64_t i = 0; i < kSamples; ++i) {
    const size_t start =
        i * text.size() / kSamples + (Hash(i * i, 64, 16) * slack >> 16);
    Scanner scanner;
    scanner.Skip(text.substr(start, kContextBytes));
    scanner.Weigh(text.substr(start + kContextBytes, kSampleBytes), weights);
  }
}

}  // namespace

double TallyText(std::string_view text, Tally& tally) {
  if (text.empty()) return 0;
  const auto bytes = static_cast<double>(text.size());
  Weights weights = {};
  double tokens_per_weight = 1.0 / kClassScale;
  if (text.size() <= kSampleAboveBytes) {
    Scanner().Weigh(text, weights);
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
