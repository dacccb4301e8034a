// Where a job's rows go, and whose limits each counts against.

#ifndef LIMITER_JOB_DESTINATION_H_
#define LIMITER_JOB_DESTINATION_H_

#include <string>

#include "absl/status/statusor.h"
#include "limiter/job/row.h"
#include "limiter/job/settings.h"
#include "limiter/job/url.h"
#include "limiter/options.h"

namespace limiter::job {

class Destination {
 public:
  // InvalidArgument for a bad URL, provider or limit.
  static absl::StatusOr<Destination> Create(const Settings& settings);

  const Url& url() const { return url_; }
  const Provider& provider() const { return options_.provider; }

  // The Azure deployment, or Gemini or Bedrock model, that the row's URL names;
  // or else the model in its body.
  std::string ModelOf(const Row& row) const;

  // What every model's limiter is made of.
  const Options& options() const { return options_; }

 private:
  Url url_;
  Options options_;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_DESTINATION_H_
