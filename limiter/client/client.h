// HTTP through the limiter: estimate, queue, send, read, settle and retry.
//
//   auto client = limiter::Client::Create(
//       {.base_url = "https://api.openai.com/v1", .api_key = key});
//   limiter::Response response =
//       (*client)->Post({.path = "/chat/completions", .body = json});
//   if (response.ok()) Use(response.body);

#ifndef LIMITER_CLIENT_CLIENT_H_
#define LIMITER_CLIENT_CLIENT_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/bodies/request.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/provider.h"
#include "limiter/retry/budget.h"
#include "limiter/retry/event_log.h"
#include "limiter/retry/outcome.h"
#include "limiter/retry/policy.h"

namespace limiter {

class Limiter;

using HeaderList = std::vector<std::pair<std::string, std::string>>;

struct ClientOptions {
  // An http or https URL. Its query, if any, is sent with every call.
  std::string base_url = {};
  // Sent in the provider's own header; empty for none. A key needs https,
  // unless the host is loopback.
  std::string api_key = {};
  // If absent, the one that owns the host; for any other host, the limiter's.
  std::optional<Provider> provider = std::nullopt;
  // For calls that name none. If null, each model gets one that learns its
  // limits, since providers count models apart.
  std::shared_ptr<Limiter> limiter = nullptr;
  RequestOptions estimate = {};

  RetryPolicy retry = {};
  RetryBudget retry_budget = {};  // One for each limiter.
  EventLog log = nullptr;

  // Sent with every call, in place of any of the same name.
  HeaderList headers = {};
  // These two are in real time, whatever the limiter's clock. An attempt stalls
  // when no byte moves, and a plain reply is silent until it is complete.
  Duration connect_timeout = std::chrono::seconds(30);
  Duration stall_timeout = std::chrono::minutes(10);
  // The most of one reply that is kept in memory; a longer one fails its call.
  size_t max_reply_bytes = size_t{256} << 20;
  // Calls beyond it wait. If absent, most of the process's file descriptors.
  std::optional<int> max_connections = std::nullopt;
  // A PEM file of authorities to trust instead of the system's.
  std::string ca_file = {};
};

struct Request {
  // Appended to the base URL's path, with its query if it has one. Empty for
  // the base URL itself.
  std::string path = {};
  // JSON, sent unchanged. Move it in, and it is never copied.
  std::string body = {};
  // Estimated from the body if absent.
  std::optional<Cost> cost = std::nullopt;
  // The model that should answer. If empty, it is read from the path, or from
  // the body while the cost is estimated.
  std::string model = {};
  // The client's, if absent.
  std::shared_ptr<Limiter> limiter = nullptr;
  std::optional<RetryPolicy> retry = std::nullopt;
  // Either ends the call wherever it is, a reply under way included. The
  // deadline is on the limiter's clock.
  Instant deadline = kNever;
  std::stop_token stop = {};
  // If set, gets a successful reply's body piece by piece as it arrives, in
  // place of Response::body. Once it has had a piece, the call is not retried.
  std::function<void(std::string_view)> on_data = nullptr;
  // Names the call in the event log. If absent, calls are numbered from 1.
  std::optional<int64_t> id = std::nullopt;
};

struct Response {
  // OK only for a whole reply with no error in it. Unimplemented if what came
  // back was not HTTP.
  absl::Status status = absl::OkStatus();
  // The last attempt's reply, as far as it came. The status is 0 if none did.
  int http_status = 0;
  HeaderList headers = {};  // Names are in lower case.
  std::string body = {};
  // The attempts, why they ended, and the last one's delivery and signal.
  CallReport report = {};

  bool ok() const { return status.ok(); }
};

// Thread-safe. One thread of its own carries every call and runs every
// callback, so callbacks must not block, throw or destroy the client. TLS is
// verified, redirects are not followed, and no error holds a key or a query.
class Client {
 public:
  using Callback = absl::AnyInvocable<void(Response)>;

  // Opens no connection.
  static absl::StatusOr<std::unique_ptr<Client>> Create(ClientOptions options);

  // Aborts the calls that are left, and waits for their callbacks.
  ~Client();

  // Blocks until the call is over. Fails at once if called from a callback.
  Response Post(Request request);

  // `done`, unless null, runs exactly once, on the client's thread.
  void PostAsync(Request request, Callback done);

  // From now on nothing is sent: calls that are queued, between attempts or
  // posted later end with Stop::kCancelled. Attempts in flight run to their
  // end. Does not block, and may be called from a callback.
  void StopSending();

  // The same, and attempts in flight are cut off too.
  void Abort();

  // Blocks until every call's callback has returned. Not for use in one.
  void WaitUntilIdle();

  // The limiter for calls to `model` that name none. Among hundreds of models,
  // one that has no limits, has served nothing and is not held may be replaced.
  std::shared_ptr<Limiter> LimiterFor(const std::string& model);

 private:
  struct State;
  explicit Client(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace limiter

#endif  // LIMITER_CLIENT_CLIENT_H_
