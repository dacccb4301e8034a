#include "limiter/estimate/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace limiter::internal {
namespace {

// Standard deviations of each weight before any reply. Tokenizers differ most
// on the scripts that were rarest in their training text.
struct Spread {
  double unknown = 0;
  double known = 0;  // For a model whose tokenizer or rule we follow.
};
constexpr std::array<Spread, kIngredients> kSpreads = {{
    {0.25, 0.03},    // kSymbols
    {0.05, 0.01},    // kAscii
    {0.15, 0.05},    // kAccented
    {0.70, 0.05},    // kGreek
    {0.35, 0.03},    // kCyrillic
    {0.60, 0.04},    // kArabic
    {1.20, 0.06},    // kIndic
    {0.25, 0.02},    // kKana
    {0.30, 0.04},    // kHan
    {0.35, 0.03},    // kHangul
    {0.30, 0.05},    // kEmoji
    {0.60, 0.10},    // kOtherScript
    {0.001, 0.001},  // kCounted
    {0.25, 0.15},    // kDefinitions
    {0.30, 0.05},    // kFraming
    {0.40, 0.10},    // kMeasuredMedia
    {0.60, 0.60},    // kGuessedMedia
    {2.00, 2.00},    // kUnseen
    {12.0, 2.00},    // kCall, in tokens.
}};
constexpr Spread kSpreadOfAllText = {0.10, 0.02};

// Standard deviations between prompts with the same tally, as shares.
constexpr double kTextNoise = 0.04;
constexpr double kDefinitionsNoise = 0.08;
constexpr double kMeasuredNoise = 0.1;
constexpr double kGuessedNoise = 0.5;
// Each token adds this variance too, which dominates in a short text.
constexpr double kVariancePerToken = 0.15;

constexpr double kErrorDeviations = 2.3;
constexpr double kSurpriseDeviations = 3.5;
// How far a weight may move from one reply to the next, as traffic changes.
constexpr double kDrift = 0.003;

// No tokenizer is further than this factor from o200k.
constexpr double kWidestRatio = 8;
constexpr double kUsualHiddenPrompt = 300;
constexpr double kLongestHiddenPrompt = 10'000;
constexpr double kWorstTypicalMiss = 0.3;

constexpr double Square(double x) { return x * x; }

double TextTokens(const Tally& tally, const Tally& weights) {
  return std::inner_product(tally.begin(), tally.begin() + kScripts,
                            weights.begin(), 0.0);
}

double Sum(const Tally& tally, int ingredients = kIngredients) {
  return std::accumulate(tally.begin(), tally.begin() + ingredients, 0.0);
}

}  // namespace

Calibration::Calibration(const ModelTraits& model) {
  using enum ModelTraits::Maker;
  const auto variance = [](const Spread& spread, bool known) {
    return Square(known ? spread.known : spread.unknown);
  };
  const bool o200k = model.maker == kOpenAi;
  for (int i = 0; i < kIngredients; ++i) {
    weights_[i] = i < kScripts ? model.text_scale : i == kCall ? 0 : 1;
    const bool known = i == kMeasuredMedia ? model.maker != kOther : o200k;
    if (i < kScripts) {
      std::fill_n(covariance_[i].begin(), kScripts,
                  variance(kSpreadOfAllText, known) * Square(model.text_scale));
    }
    covariance_[i][i] += variance(kSpreads[i], known);
  }
}

Calibration::Prediction Calibration::Predict(const Tally& tally) const {
  const Forecast forecast = Explains(tally)
                                ? ForecastFor(tally)
                                : Calibration(TraitsOf("")).ForecastFor(tally);
  const double tokens =
      std::max(forecast.tokens, Sum(tally, kCall) / kWidestRatio);
  return {tokens,
          std::min(tokens, kErrorDeviations * std::sqrt(forecast.variance()))};
}

void Calibration::Learn(const Tally& tally, double reported) {
  // Past this a report is nonsense, and would cost the covariance its
  // precision.
  reported = std::min(reported, 100 * Sum(tally) + kLongestHiddenPrompt);
  const Forecast forecast = ForecastFor(tally);
  const double miss = reported - forecast.tokens;
  const double surprise = Square(miss) / forecast.variance();
  const double most_surprise = Square(kSurpriseDeviations);

  // Both are moving averages, to which a reply counts as far as text is what
  // made it uncertain.
  const double text_share =
      forecast.text_noise / (forecast.text_noise + forecast.media_noise);
  const double relative_miss =
      std::abs(miss) / (std::max(reported, forecast.tokens) + 20);
  typical_miss_ +=
      0.15 * text_share * (std::min(relative_miss, 1.0) - typical_miss_);
  noise_scale_ *= 1 + 0.05 * forecast.text_noise / forecast.variance() *
                          (std::min(surprise, most_surprise) - 1);
  noise_scale_ = std::clamp(noise_scale_, 0.15, 100.0);

  // An outlier moves no weight, but triples the deviation of those that it
  // bears on. If it was a fluke, the next replies undo that; if the server has
  // changed, the doubt grows until its replies are believed. It may also
  // be a prompt that the server adds to every call.
  const bool outlier = surprise > most_surprise;
  if (outlier && miss > 0) {
    covariance_[kCall][kCall] += Square(std::min(miss, kUsualHiddenPrompt));
  }
  const double gain = outlier ? 0 : miss / forecast.variance();
  const double widen = outlier ? 8 / forecast.doubt : -1 / forecast.variance();
  for (int i = 0; i < kIngredients; ++i) {
    weights_[i] += gain * forecast.covariance[i];
    for (int j = 0; j < kIngredients; ++j) {
      covariance_[i][j] +=
          widen * (forecast.covariance[i] * forecast.covariance[j]);
    }
    if (tally[i] > 0 && i != kCounted) {
      covariance_[i][i] += Square(kDrift * std::max(weights_[i], 1.0));
    }
  }
}

Calibration::Forecast Calibration::ForecastFor(const Tally& tally) const {
  Forecast forecast;
  for (int i = 0; i < kIngredients; ++i) {
    if (tally[i] == 0) continue;
    forecast.tokens += tally[i] * weights_[i];
    for (int j = 0; j < kIngredients; ++j) {
      forecast.covariance[j] += tally[i] * covariance_[i][j];
    }
  }
  // Rounding must not take it to zero, since Learn divides by it.
  forecast.doubt =
      std::max(1e-6, std::inner_product(tally.begin(), tally.end(),
                                        forecast.covariance.begin(), 0.0));

  const auto noise = [&](Ingredient ingredient, double share) {
    return Square(share * tally[ingredient] * weights_[ingredient]);
  };
  const double text = std::abs(TextTokens(tally, weights_));
  forecast.text_noise =
      noise_scale_ * (1 + kVariancePerToken * text + Square(kTextNoise * text) +
                      noise(kDefinitions, kDefinitionsNoise));
  forecast.media_noise = noise(kMeasuredMedia, kMeasuredNoise) +
                         noise(kGuessedMedia, kGuessedNoise) +
                         Square(tally[kUnseen]) + noise(kUnseen, kGuessedNoise);
  return forecast;
}

// False if usage has not been following the text, as with a stub or a gateway
// that reports made-up figures.
bool Calibration::Explains(const Tally& tally) const {
  const double plain = Sum(tally, kScripts);
  const double learned = TextTokens(tally, weights_);
  return typical_miss_ < kWorstTypicalMiss && learned >= plain / kWidestRatio &&
         learned <= plain * kWidestRatio;
}

}  // namespace limiter::internal
