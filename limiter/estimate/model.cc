#include "limiter/estimate/model.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/ascii.h"

namespace limiter::internal {
namespace {

using enum ModelTraits::Maker;

constexpr size_t kLongestName = 256;
constexpr double kAny = 1e18;

constexpr ModelTraits Tiled(double base, double per_tile) {
  return {kOpenAi, {2048, 768, kAny, 512, per_tile, base}};
}
constexpr ModelTraits Patched(double per_patch) {
  return {kOpenAi, {kAny, kAny, 1536, 32, per_patch}};
}
constexpr ModelTraits Gemini(ImageRule image, double per_page) {
  return {kGoogle, image, 1, per_page, 32};
}
constexpr ModelTraits kEarlyClaude = {
    kAnthropic, {1568, kAny, 1568, 28, 1}, 1, 2300};
constexpr ModelTraits kClaude = {
    kAnthropic, {2576, kAny, 4784, 28, 1}, 1.3, 3000};
constexpr ModelTraits kUnknown = {kOther, Tiled(85, 170).image};

// The first row applies whose family starts a word of the name, and is followed
// by its variant.
constexpr struct {
  std::string_view family;
  std::string_view variant;
  ModelTraits traits;
} kModels[] = {
    {"gpt-4o", "mini", Tiled(2833, 5667)},
    {"gpt-4o", "", Tiled(85, 170)},
    {"chatgpt", "", Tiled(85, 170)},
    {"gpt-4.", "mini", Patched(1.62)},
    {"gpt-4.", "nano", Patched(2.46)},
    {"gpt-4.", "", Tiled(85, 170)},
    {"gpt-5", "mini", Patched(1.62)},
    {"gpt-5", "nano", Patched(2.46)},
    {"gpt-5", "", Tiled(70, 140)},
    {"gpt-oss", "", Tiled(85, 170)},
    {"o4-mini", "", Patched(1.72)},
    {"o1", "", Tiled(75, 150)},
    {"o3", "", Tiled(75, 150)},
    {"claude-3", "", kEarlyClaude},
    {"claude", "-4-7", kClaude},
    {"claude", "-4.7", kClaude},
    {"claude", "-4-8", kClaude},
    {"claude", "-4.8", kClaude},
    {"claude", "-4", kEarlyClaude},
    {"claude", "", kClaude},
    {"gemini-3", "", Gemini({kAny, kAny, 1, kAny, 1120, 0, true}, 560)},
    {"gemini", "", Gemini({3072, kAny, kAny, 768, 258}, 258)},
};

}  // namespace

const ModelTraits& TraitsOf(std::string_view model) {
  model = model.substr(0, kLongestName);
  for (size_t at = 0; at < model.size(); ++at) {
    if (at > 0 && absl::ascii_isalnum(model[at - 1])) continue;
    const std::string_view rest = model.substr(at);
    for (const auto& [family, variant, traits] : kModels) {
      if (rest.starts_with(family) && rest.find(variant) != rest.npos) {
        return traits;
      }
    }
  }
  return kUnknown;
}

bool IsEmbeddingModel(std::string_view model) {
  constexpr std::string_view kWords[] = {"embed",  "Embed", "moderation",
                                         "rerank", "bge-",  "voyage"};
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return model.find(word) != model.npos;
  });
}

}  // namespace limiter::internal
