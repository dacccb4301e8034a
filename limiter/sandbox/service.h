// The sandbox without its sockets: from a request to the script of its reply.

#ifndef LIMITER_SANDBOX_SERVICE_H_
#define LIMITER_SANDBOX_SERVICE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"
#include "limiter/clock.h"
#include "limiter/sandbox/call.h"
#include "limiter/sandbox/http.h"
#include "limiter/sandbox/options.h"
#include "limiter/sandbox/stats.h"
#include "limiter/sim/random.h"
#include "limiter/sim/server.h"

namespace limiter::sandbox {

// Not thread-safe.
class Service {
 public:
  // Calls for any further model are rejected.
  static constexpr size_t kMaxModels = 10'000;

  // It is `date` at `start`. Requires Validate(options).ok().
  Service(SandboxOptions options, Instant start, absl::Time date);

  // Requires that `now` never decreases.
  HttpReply Respond(const HttpRequest& request, Instant now);

  const SandboxStats& stats() const { return stats_; }

 private:
  struct Model {
    sim::Server server;
    sim::Server ideal;  // Gets the accepted calls as early as they fit.
  };

  absl::Time DateAt(Instant now) const;
  absl::StatusOr<Call> Read(const HttpRequest& request) const;
  std::optional<HttpReply> Failure();
  Model& ModelFor(const std::string& name, Instant now);
  sim::Call Simulate(const Call& call);
  void CountAccepted(const HttpRequest& request, const sim::Call& call,
                     Model& model, Instant now);
  HttpReply Serve(const Call& call, Duration reply_time, Instant now);

  const SandboxOptions options_;
  const Instant start_;
  const absl::Time date_;
  sim::Random times_;
  sim::Random chance_;
  int64_t outage_left_ = 0;
  std::map<std::string, Model> models_;
  absl::flat_hash_set<size_t> accepted_hashes_;
  SandboxStats stats_;
};

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_SERVICE_H_
