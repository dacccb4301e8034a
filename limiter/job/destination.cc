#include "limiter/job/destination.h"

#include <string_view>
#include <utility>

#include "limiter/client/endpoint.h"
#include "limiter/provider.h"

namespace limiter::job {

absl::StatusOr<Destination> Destination::Create(const Settings& settings) {
  absl::StatusOr<Url> url = Url::Parse(settings.url);
  if (!url.ok()) return url.status();
  const absl::StatusOr<Provider> provider =
      settings.provider.empty() ? ProviderForUrl(url->origin())
                                : FindProvider(settings.provider);
  if (!provider.ok()) return provider.status();

  Destination destination;
  destination.url_ = *std::move(url);
  destination.options_ = settings.limiter;
  destination.options_.provider = *provider;
  absl::Status status = Validate(destination.options_);
  if (!status.ok()) return status;
  return destination;
}

std::string Destination::ModelOf(const Row& row) const {
  // No model has so long a name, and names are kept for the whole run.
  constexpr size_t kLongest = 512;
  const std::string target = url_.Target(row.path);
  const std::string_view named = internal::ModelInUrl(target);
  return std::string((named.empty() ? row.model : named).substr(0, kLongest));
}

}  // namespace limiter::job
