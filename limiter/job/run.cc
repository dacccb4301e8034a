#include "limiter/job/run.h"

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "limiter/client/client.h"
#include "limiter/client/endpoint.h"
#include "limiter/job/destination.h"
#include "limiter/job/files.h"
#include "limiter/job/key.h"
#include "limiter/job/process.h"
#include "limiter/job/runner.h"
#include "limiter/job/sharing.h"

namespace limiter::job {
namespace {

absl::StatusOr<ClientOptions> ClientOptionsFor(const Settings& settings,
                                               const Destination& destination) {
  const Url& url = destination.url();
  absl::StatusOr<std::string> key =
      ChooseKey(url.origin(), settings.key_variable, std::getenv);
  if (!key.ok()) return key.status();
  ClientOptions options = {.base_url = url.origin(),
                           .api_key = *key,
                           .provider = destination.provider(),
                           .retry = RetryPolicy::Persistent(),
                           .stall_timeout = settings.stall_timeout};
  // The client is given the origin alone, so it cannot tell this by itself.
  options.provider->auth = internal::AuthAt(*options.provider, settings.url);
  return options;
}

}  // namespace

absl::StatusOr<Exit> Run(const Settings& settings) {
  PrepareProcess();
  const absl::StatusOr<Destination> destination = Destination::Create(settings);
  if (!destination.ok()) return destination.status();
  absl::StatusOr<ClientOptions> options =
      ClientOptionsFor(settings, *destination);
  if (!options.ok()) return options.status();

  // The client is made first, so that a key that cannot be used creates no
  // file.
  std::optional<Runner> runner;
  options->log = [&](const Event& event) { runner->OnEvent(event); };
  const absl::StatusOr<std::unique_ptr<Client>> client =
      Client::Create(*options);
  if (!client.ok()) return client.status();
  const absl::StatusOr<Sharing> sharing =
      ConnectSharing(settings, options->base_url, options->api_key);
  if (!sharing.ok()) return sharing.status();
  absl::StatusOr<Files> files = Files::Open(settings);
  if (!files.ok()) return files.status();

  runner.emplace(*destination, *files, **client, options->api_key, *sharing,
                 settings.patience);
  DeferFirstInterrupt();
  return runner->Run();
}

}  // namespace limiter::job
