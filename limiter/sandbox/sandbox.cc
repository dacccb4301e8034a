#include "limiter/sandbox/sandbox.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace limiter::sandbox {

Sandbox::Sandbox(const SandboxOptions& options)
    : started_(options.clock->Now()),
      service_(options, started_, absl::Now()) {}

absl::StatusOr<std::unique_ptr<Sandbox>> Sandbox::Start(
    const SandboxOptions& options) {
  if (absl::Status status = Validate(options); !status.ok()) return status;
  std::unique_ptr<Sandbox> sandbox(new Sandbox(options));
  auto http = HttpServer::Start(
      options.port, options.clock,
      [self = sandbox.get()](const HttpRequest& request, Instant now) {
        const std::lock_guard lock(self->mutex_);
        return self->service_.Respond(request, now);
      });
  if (!http.ok()) return http.status();
  sandbox->http_ = *std::move(http);
  return sandbox;
}

std::string Sandbox::url() const {
  return absl::StrCat("http://127.0.0.1:", port());
}

SandboxStats Sandbox::stats() const {
  const std::lock_guard lock(mutex_);
  return service_.stats();
}

}  // namespace limiter::sandbox
