#include "limiter/estimate/estimator.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "absl/hash/hash.h"

namespace limiter {
namespace {

using internal::Calibration;
using internal::TraitsOf;

constexpr size_t kMaxModels = 256;

int64_t WholeTokens(double tokens) {
  return std::llround(std::min(tokens, static_cast<double>(kMaxTokens)));
}

}  // namespace

// The cache deals in tokens as the prompt tallied them. They are turned into
// the provider's, and back, as a share of the whole prompt.

Cost Estimator::Estimate(const Prompt& prompt, Instant now) const {
  if (prompt.whole_.tokens == 0) return {};
  const std::string_view name = prompt.model();
  const std::shared_lock lock(mutex_);
  const auto model = models_.find(absl::HashOf(name));
  const auto [tokens, error] =
      model == models_.end()
          ? Calibration(TraitsOf(name)).Predict(prompt.tally_)
          : model->second->calibration.Predict(prompt.tally_);
  const double cached_share =
      cache_.Predict(prompt.prefixes_, now) / prompt.whole_.tokens;
  return {
      .input_tokens = WholeTokens(tokens),
      .cached_input_tokens = WholeTokens(tokens * std::min(cached_share, 1.0)),
      .input_error_tokens = WholeTokens(error)};
}

void Estimator::Learn(const Prompt& prompt, const Usage& usage, Instant now) {
  if (prompt.whole_.tokens == 0 || usage.input_tokens == 0 ||
      !Validate(usage).ok()) {
    return;
  }
  const auto reported = static_cast<double>(usage.input_tokens);
  const double cached_share =
      static_cast<double>(usage.cached_input_tokens) / reported;
  const std::scoped_lock lock(mutex_);
  Model& model = FindOrAdd(prompt.model());
  model.calibration.Learn(prompt.tally_, reported);
  model.last_report = now;
  cache_.Learn(prompt.prefixes_, prompt.whole_.tokens * cached_share, now);
}

Estimator::Model& Estimator::FindOrAdd(std::string_view name) {
  const size_t key = absl::HashOf(name);
  if (const auto found = models_.find(key); found != models_.end()) {
    return *found->second;
  }
  if (models_.size() == kMaxModels) {
    models_.erase(std::min_element(
        models_.begin(), models_.end(), [](const auto& a, const auto& b) {
          return a.second->last_report < b.second->last_report;
        }));
  }
  return *(models_[key] =
               std::make_unique<Model>(Model{Calibration(TraitsOf(name)), {}}));
}

}  // namespace limiter
