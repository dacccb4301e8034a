// A prompt's tokens, split by the things that models count differently.

#ifndef LIMITER_ESTIMATE_TALLY_H_
#define LIMITER_ESTIMATE_TALLY_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace limiter::internal {

enum Ingredient : uint8_t {
  // Estimated text, by script.
  kSymbols,  // Digits, capitals and punctuation, with no lower-case letter.
  kAscii,
  kAccented,
  kGreek,
  kCyrillic,
  kArabic,  // Hebrew and Armenian too.
  kIndic,   // Thai too.
  kKana,
  kHan,
  kHangul,
  kEmoji,
  kOtherScript,

  kCounted,  // Text whose tokens are known exactly.
  kDefinitions,
  kFraming,
  kMeasuredMedia,
  kGuessedMedia,
  kUnseen,
  kCall,  // One for every prompt: what the server adds to each.
};
inline constexpr int kScripts = kCounted;
inline constexpr int kIngredients = kCall + 1;

using Tally = std::array<double, kIngredients>;

// Adds the estimated tokens of `text` to its scripts, and returns their sum.
double TallyText(std::string_view text, Tally& tally);

}  // namespace limiter::internal

#endif  // LIMITER_ESTIMATE_TALLY_H_
