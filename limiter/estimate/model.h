// What a model's name says about how it counts.

#ifndef LIMITER_ESTIMATE_MODEL_H_
#define LIMITER_ESTIMATE_MODEL_H_

#include <cstdint>
#include <string_view>

namespace limiter::internal {

// An image is shrunk to fit, then cut into squares.
struct ImageRule {
  double longest_side = 0;
  double shorter_side = 0;
  double most_squares = 0;
  double square = 0;  // Pixels a side.
  double tokens_per_square = 0;
  double base_tokens = 0;        // If there are any, all that low detail costs.
  bool has_resolutions = false;  // Whether a request can set a fixed price.
};

struct ModelTraits {
  enum class Maker : uint8_t { kOther, kOpenAi, kAnthropic, kGoogle };

  Maker maker = Maker::kOther;  // kOpenAi only for those that use o200k.
  ImageRule image = {};
  double text_scale = 1;  // Its tokens for one of o200k.
  double tokens_per_page = 1500;
  double audio_tokens_per_second = 10;
};

// Finds the family anywhere in `model`, so that gateways' prefixes and dates
// do not matter. An unknown name gets GPT-4o's prices for media.
const ModelTraits& TraitsOf(std::string_view model);

// Whether the name is that of a model that generates no text.
bool IsEmbeddingModel(std::string_view model);

}  // namespace limiter::internal

#endif  // LIMITER_ESTIMATE_MODEL_H_
