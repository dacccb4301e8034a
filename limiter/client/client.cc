#include "limiter/client/client.h"

#include <curl/curl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <future>
#include <mutex>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "limiter/bodies/request.h"
#include "limiter/client/dispatcher.h"
#include "limiter/client/endpoint.h"
#include "limiter/client/mailbox.h"
#include "limiter/limiter.h"

namespace limiter {
namespace {

absl::Status Validate(const ClientOptions& options) {
  if (options.connect_timeout <= Duration::zero() ||
      options.stall_timeout <= Duration::zero()) {
    return absl::InvalidArgumentError(
        "connect_timeout and stall_timeout must be positive");
  }
  if (options.max_connections.value_or(1) < 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "max_connections must be positive, but is ", *options.max_connections));
  }
  absl::Status status = Validate(options.retry);
  status.Update(Validate(Options{.provider = *options.provider}));
  return status;
}

Provider ProviderOf(const ClientOptions& options) {
  if (options.provider) return *options.provider;
  const Provider owner = ProviderForUrl(options.base_url);
  return options.limiter == nullptr || IsHostOf(owner, options.base_url)
             ? owner
             : options.limiter->provider();
}

// Leaves a quarter of the descriptors to the rest of the program. One address
// cannot open many more connections to another than the ceiling, for want of
// ports.
int DefaultConnections() {
  constexpr rlim_t kCeiling = 20'000;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(
      std::clamp<rlim_t>(limit.rlim_cur / 4 * 3, 1, kCeiling));
}

// With this many limiters, blank ones are dropped. Model names may come from a
// program's own users, and those that do not exist must not pile up.
constexpr size_t kManyModels = 256;

// Whether nobody holds it, and a new limiter would do as well.
bool IsBlank(const std::shared_ptr<Limiter>& limiter) {
  if (limiter.use_count() > 1) return false;
  const Stats stats = limiter->GetStats();
  return stats.limits.empty() && !stats.max_in_flight && !stats.stopped &&
         stats.paused_for == Duration::zero() &&
         stats.waiting + stats.in_flight + stats.replies[ReplyClass::kOk] == 0;
}

}  // namespace

struct Client::State {
  State(const ClientOptions& from, internal::Endpoint where,
        std::shared_ptr<internal::Mailbox> mailbox)
      : options(from),
        endpoint(std::move(where)),
        estimator(options.estimate),
        dispatcher(options, endpoint, std::move(mailbox)) {}

  // Finds the order's URL, model and cost. Runs on the caller's thread, so that
  // estimating a long body holds up no other call.
  absl::Status Prepare(internal::Order& order);

  const ClientOptions options;
  const internal::Endpoint endpoint;
  RequestEstimator estimator;
  std::mutex mutex;  // Guards the next two.
  std::unordered_map<std::string, std::shared_ptr<Limiter>> limiters;
  size_t sweep_at = kManyModels;
  internal::Dispatcher dispatcher;
};

absl::Status Client::State::Prepare(internal::Order& order) {
  Request& request = order.request;
  absl::StatusOr<std::string> url = endpoint.UrlFor(request.path);
  if (!url.ok()) return url.status();
  order.url = *std::move(url);
  if (request.model.empty()) request.model = internal::ModelInUrl(order.url);
  if (request.cost) return absl::OkStatus();

  absl::StatusOr<RequestEstimate> estimate =
      estimator.Estimate(request.body, request.model);
  if (!estimate.ok()) {
    return {
        estimate.status().code(),
        absl::StrCat("cannot estimate the cost: ", estimate.status().message(),
                     "; fix the body or set Request::cost")};
  }
  request.cost = estimate->cost;
  request.model = estimate->model;
  order.done = [this, estimate = *std::move(estimate),
                done = std::move(order.done)](Response response) mutable {
    const std::optional<Usage>& usage = response.report.last.signal.usage;
    if (response.ok() && usage) estimator.Learn(estimate, *usage);
    done(std::move(response));
  };
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(ClientOptions options) {
  // Never undone: other clients, and other users of libcurl, may outlive us.
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) {
    return absl::InternalError(
        absl::StrCat("cannot start libcurl: ", curl_easy_strerror(started)));
  }
  options.provider = ProviderOf(options);
  if (absl::Status valid = Validate(options); !valid.ok()) return valid;
  if (!options.max_connections) options.max_connections = DefaultConnections();
  auto endpoint = internal::Endpoint::Create(options, *options.provider);
  if (!endpoint.ok()) return endpoint.status();
  auto mailbox = internal::Mailbox::Create();
  if (!mailbox.ok()) return mailbox.status();
  return std::unique_ptr<Client>(new Client(std::make_unique<State>(
      options, *std::move(endpoint), *std::move(mailbox))));
}

Client::Client(std::unique_ptr<State> state) : state_(std::move(state)) {}

Client::~Client() {
  Abort();
  WaitUntilIdle();
}

Response Client::Post(Request request) {
  if (state_->dispatcher.OnOwnThread()) {
    const CallReport report = {
        .stop = Stop::kNotRetryable,
        .last = {.error = absl::FailedPreconditionError(
                     "Post() would block the client's own thread; use "
                     "PostAsync() in a callback")}};
    return {.status = report.ToStatus(), .report = report};
  }
  std::promise<Response> promise;
  std::future<Response> future = promise.get_future();
  PostAsync(std::move(request),
            [promise = std::move(promise)](Response response) mutable {
              promise.set_value(std::move(response));
            });
  return future.get();
}

void Client::PostAsync(Request request, Callback done) {
  if (!done) done = [](const Response&) {};
  internal::Order order = {.request = std::move(request),
                           .done = std::move(done)};
  order.error = state_->Prepare(order);
  Request& prepared = order.request;
  if (!prepared.limiter) prepared.limiter = LimiterFor(prepared.model);
  if (!prepared.retry) prepared.retry = state_->options.retry;
  state_->dispatcher.Submit(std::move(order));
}

void Client::StopSending() { state_->dispatcher.StopSending(); }
void Client::Abort() { state_->dispatcher.Abort(); }
void Client::WaitUntilIdle() { state_->dispatcher.WaitUntilIdle(); }

std::shared_ptr<Limiter> Client::LimiterFor(const std::string& model) {
  const ClientOptions& options = state_->options;
  if (options.limiter) return options.limiter;
  const std::lock_guard lock(state_->mutex);
  auto& limiters = state_->limiters;
  if (limiters.size() >= state_->sweep_at) {
    std::erase_if(limiters, [](const auto& of) { return IsBlank(of.second); });
    state_->sweep_at = std::max(kManyModels, 2 * limiters.size());
  }
  std::shared_ptr<Limiter>& limiter = limiters[model];
  // Create() has checked the provider.
  if (!limiter) limiter = *Limiter::Create({.provider = *options.provider});
  return limiter;
}

}  // namespace limiter
