// How one model's reported usage relates to our tally of its prompts.

#ifndef LIMITER_ESTIMATE_CALIBRATION_H_
#define LIMITER_ESTIMATE_CALIBRATION_H_

#include <array>

#include "limiter/estimate/model.h"
#include "limiter/estimate/tally.h"

namespace limiter::internal {

// A Kalman filter whose state is a weight for each ingredient. Its covariance
// gives the error of a prediction: wide for a script that the model has not
// reported on, narrow for one that it has. Not thread-safe.
class Calibration {
 public:
  struct Prediction {
    double tokens = 0;
    double error = 0;  // Exceeded about once in 20 predictions.
  };

  // What can be assumed of `model` before any reply.
  explicit Calibration(const ModelTraits& model);

  Prediction Predict(const Tally& tally) const;
  void Learn(const Tally& tally, double reported);

 private:
  // A prediction, with what the filter needs to correct it.
  struct Forecast {
    double tokens = 0;
    Tally covariance = {};   // Of each weight with `tokens`.
    double doubt = 0;        // The variance that more replies would remove.
    double text_noise = 0;   // The variance between texts of one tally.
    double media_noise = 0;  // The same for media and unseen context.

    double variance() const { return doubt + text_noise + media_noise; }
  };

  Forecast ForecastFor(const Tally& tally) const;
  bool Explains(const Tally& tally) const;

  Tally weights_ = {};
  std::array<Tally, kIngredients> covariance_ = {};
  double noise_scale_ = 1;   // Observed `text_noise` over the assumed one.
  double typical_miss_ = 0;  // Recent errors, as a share of the prompt.
};

}  // namespace limiter::internal

#endif  // LIMITER_ESTIMATE_CALIBRATION_H_
