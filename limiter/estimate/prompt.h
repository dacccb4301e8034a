// The size of a prompt, added up part by part.

#ifndef LIMITER_ESTIMATE_PROMPT_H_
#define LIMITER_ESTIMATE_PROMPT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/clock.h"
#include "limiter/estimate/prefix_cache.h"
#include "limiter/estimate/tally.h"

namespace limiter {

// The exact number of tokens that `model` makes of `text`, or nullopt to have
// it estimated. May be called from many threads at once.
using Tokenizer = std::function<std::optional<int64_t>(std::string_view model,
                                                       std::string_view text)>;

// Add the parts in the order in which the model reads them, then hand the
// prompt to an Estimator. It keeps counts and hashes, and none of the text.
class Prompt {
 public:
  // What a part that is not text consists of.
  enum class Part : uint8_t {
    kTokenIds = internal::kCounted,
    kDefinitions = internal::kDefinitions,  // What offering tools adds.
    kFraming = internal::kFraming,          // Roles and separators.
    kMeasuredMedia = internal::kMeasuredMedia,
    kGuessedMedia = internal::kGuessedMedia,  // Of unknown size or length.
    kUnseen = internal::kUnseen,  // Context that the server holds or fetches.
  };

  Prompt() = default;
  explicit Prompt(std::string_view model);

  void AddText(std::string_view text, const Tokenizer& tokenizer = nullptr);

  // Adds tools or a schema, which the provider rewrites before it counts them.
  void AddDefinitions(std::string_view text,
                      const Tokenizer& tokenizer = nullptr);

  // `identity` tells the part from others of its size, to predict cache reads.
  void Add(Part part, int64_t tokens, std::string_view identity = {});

  // Notes that the provider is asked to cache everything added so far.
  void MarkCache(Duration lifetime = internal::kCacheLifetime);

  const std::string& model() const { return model_; }

 private:
  friend class Estimator;

  std::optional<double> Count(std::string_view text,
                              const Tokenizer& tokenizer) const;
  void Extend(std::string_view content, double tokens);
  void EndPrefix();

  std::string model_;
  internal::Tally tally_ = {};
  internal::Prefix whole_;
  std::vector<internal::Prefix> prefixes_;  // Shortest first.
};

}  // namespace limiter

#endif  // LIMITER_ESTIMATE_PROMPT_H_
