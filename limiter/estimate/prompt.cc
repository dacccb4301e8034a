#include "limiter/estimate/prompt.h"

#include <algorithm>
#include <cstddef>

#include "absl/hash/hash.h"
#include "limiter/cost.h"

namespace limiter {
namespace {

// Providers cache nothing under about 1,024 tokens, as they count them.
constexpr double kShortestPrefixTokens = 800;
constexpr size_t kMaxPrefixes = 64;
constexpr size_t kShortestPieceBytes = 2048;

double Bounded(int64_t tokens) {
  return static_cast<double>(std::clamp<int64_t>(tokens, 0, kMaxTokens));
}

}  // namespace

Prompt::Prompt(std::string_view model)
    : model_(model), whole_{.hash = absl::HashOf(model)} {
  tally_[internal::kCall] = 1;
}

void Prompt::AddText(std::string_view text, const Tokenizer& tokenizer) {
  const std::optional<double> exact = Count(text, tokenizer);
  tally_[internal::kCounted] += exact.value_or(0);
  Extend(text, exact ? *exact : internal::TallyText(text, tally_));
}

void Prompt::AddDefinitions(std::string_view text, const Tokenizer& tokenizer) {
  const std::optional<double> exact = Count(text, tokenizer);
  internal::Tally by_script = {};
  const double tokens = exact ? *exact : internal::TallyText(text, by_script);
  tally_[internal::kDefinitions] += tokens;
  Extend(text, tokens);
}

void Prompt::Add(Part part, int64_t tokens, std::string_view identity) {
  tally_[static_cast<size_t>(part)] += Bounded(tokens);
  whole_.tokens += Bounded(tokens);
  if (identity.empty()) return;
  whole_.hash = absl::HashOf(whole_.hash, identity);
  EndPrefix();
}

void Prompt::MarkCache(Duration lifetime) {
  EndPrefix();
  if (prefixes_.empty()) return;
  prefixes_.back().marked = true;
  prefixes_.back().lifetime = lifetime;
}

std::optional<double> Prompt::Count(std::string_view text,
                                    const Tokenizer& tokenizer) const {
  if (!tokenizer) return std::nullopt;
  const std::optional<int64_t> tokens = tokenizer(model_, text);
  return tokens ? std::optional(Bounded(*tokens)) : std::nullopt;
}

// Prefixes also end inside a long text, since prompts often share a document
// and differ in the question after it. They end at the same offsets whatever
// follows, ever further apart.
void Prompt::Extend(std::string_view content, double tokens) {
  for (size_t done = 0; done < content.size();) {
    const std::string_view piece =
        content.substr(done, std::max(kShortestPieceBytes, done / 8));
    done += piece.size();
    whole_.hash = absl::HashOf(whole_.hash, piece);
    whole_.tokens += tokens * static_cast<double>(piece.size()) /
                     static_cast<double>(content.size());
    EndPrefix();
  }
}

void Prompt::EndPrefix() {
  if (whole_.tokens < kShortestPrefixTokens) return;
  if (!prefixes_.empty() && prefixes_.back().hash == whole_.hash) return;
  if (prefixes_.size() == kMaxPrefixes) {
    // Other conversations share the first ones, and the next turn the last.
    const auto middle = prefixes_.begin() + kMaxPrefixes / 2;
    prefixes_.erase(std::find_if(middle, prefixes_.end() - 1,
                                 [](auto& prefix) { return !prefix.marked; }));
  }
  prefixes_.push_back(whole_);
}

}  // namespace limiter
