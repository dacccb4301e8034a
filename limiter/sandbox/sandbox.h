// A simulated provider on loopback, to try a client against without spending
// quota.
//
//   SandboxOptions options = *PresetOptions("anthropic");
//   options.server.limits.requests_per_minute = 50;
//   auto sandbox = Sandbox::Start(options);
//   // POST to (*sandbox)->url() + "/v1/messages", then read stats().

#ifndef LIMITER_SANDBOX_SANDBOX_H_
#define LIMITER_SANDBOX_SANDBOX_H_

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "limiter/sandbox/http_server.h"
#include "limiter/sandbox/options.h"
#include "limiter/sandbox/service.h"
#include "limiter/sandbox/stats.h"

namespace limiter::sandbox {

// Thread-safe. Destroying it closes every connection at once, with any reply
// that is under way unfinished.
class Sandbox {
 public:
  // Accepts connections from the moment it returns.
  static absl::StatusOr<std::unique_ptr<Sandbox>> Start(
      const SandboxOptions& options);

  // "http://127.0.0.1:PORT", with no path.
  std::string url() const;
  int port() const { return http_->port(); }

  // On its clock. The times in its statistics count from then.
  Instant started() const { return started_; }

  // Also served as JSON, by GET /stats.
  SandboxStats stats() const;

 private:
  explicit Sandbox(const SandboxOptions& options);

  const Instant started_;
  mutable std::mutex mutex_;
  Service service_;
  std::unique_ptr<HttpServer> http_;  // Last, so that it stops first.
};

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_SANDBOX_H_
