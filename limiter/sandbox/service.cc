#include "limiter/sandbox/service.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "limiter/sandbox/answers.h"
#include "limiter/sandbox/errors.h"

namespace limiter::sandbox {
namespace {

Problem ProblemOf(const absl::Status& error) {
  return absl::IsNotFound(error)          ? Problem::kNotFound
         : absl::IsUnauthenticated(error) ? Problem::kBadKey
                                          : Problem::kBadRequest;
}

// A plain reply is sent at the end. A stream begins a tenth of the way there.
HttpReply Timed(Answer answer, Duration reply_time, Instant now) {
  HttpReply reply{.headers = {{"content-type", answer.content_type}}};
  const auto gaps = std::ssize(answer.parts) - 1;
  const Duration gap = gaps > 0 ? reply_time * 9 / 10 / gaps : Duration::zero();
  Instant at = now + reply_time - gap * gaps;
  for (std::string& bytes : answer.parts) {
    reply.parts.push_back({at, std::move(bytes)});
    at += gap;
  }
  return reply;
}

// Keeps the first half of the parts, so none of a plain reply. Returns the
// first part that was left out.
HttpReply::Part CutInHalf(HttpReply& reply) {
  const size_t kept = reply.parts.size() / 2;
  HttpReply::Part next = std::move(reply.parts[kept]);
  reply.parts.resize(kept);
  return next;
}

}  // namespace

Service::Service(SandboxOptions options, Instant start, absl::Time date)
    : options_(std::move(options)),
      start_(start),
      date_(date),
      times_(options_.seed, sim::Random::Use::kWorkload),
      chance_(options_.seed, sim::Random::Use::kNetwork) {}

HttpReply Service::Respond(const HttpRequest& request, Instant now) {
  if (!request.post && request.path == "/stats") {
    return {.headers = {{"content-type", "application/json"}},
            .parts = {{now, ToJson(stats_) + "\n"}}};
  }
  const absl::StatusOr<Call> call = Read(request);
  if (!call.ok()) {
    ++stats_.rejected;
    return ErrorReply(options_.dialect, ProblemOf(call.status()),
                      std::string(call.status().message()));
  }
  if (std::optional<HttpReply> failure = Failure()) {
    ++stats_.failed;
    return *std::move(failure);
  }

  Model& model = ModelFor(call->model, now);
  const sim::Call simulated = Simulate(*call);
  sim::Reply verdict = model.server.Receive(simulated, now);
  HttpReply reply;
  if (verdict.verdict == sim::Reply::Verdict::kAccepted) {
    CountAccepted(request, simulated, model, now);
    reply = Serve(*call, simulated.reply_time, now);
    // A stream's headers leave before its end.
    if (!reply.parts.empty()) {
      verdict.leaves = verdict.arrived + (reply.parts.front().at - now);
    }
  } else {
    ++stats_.refused;
    reply = RefusalReply(options_, *call, verdict);
  }
  for (auto& [name, value] : sim::HeadersOf(verdict, model.server.options())) {
    reply.headers.emplace_back(name, std::move(value));
  }
  return reply;
}

absl::Time Service::DateAt(Instant now) const {
  return date_ + absl::FromChrono(now - start_);
}

absl::StatusOr<Call> Service::Read(const HttpRequest& request) const {
  if (options_.api_key) {
    absl::Status status =
        CheckCredentials(options_.dialect, request, *options_.api_key);
    if (!status.ok()) return status;
  }
  absl::StatusOr<Call> call =
      ReadCall(options_.dialect, request, options_.output_tokens);
  if (call.ok() && models_.size() == kMaxModels &&
      !models_.contains(call->model)) {
    return absl::InvalidArgumentError(
        absl::StrCat("The sandbox serves at most ", kMaxModels, " models."));
  }
  return call;
}

std::optional<HttpReply> Service::Failure() {
  const Faults& faults = options_.faults;
  if (faults.spend_cap_after && stats_.accepted() >= *faults.spend_cap_after) {
    return ErrorReply(options_.dialect, Problem::kSpendCap);
  }
  if (outage_left_ == 0 && chance_.Uniform() < faults.outage) {
    outage_left_ = faults.outage_length;
  }
  if (outage_left_ == 0) return std::nullopt;
  return ErrorReply(options_.dialect, --outage_left_ % 2 == 0
                                          ? Problem::kOverloaded
                                          : Problem::kServerError);
}

Service::Model& Service::ModelFor(const std::string& name, Instant now) {
  if (auto found = models_.find(name); found != models_.end()) {
    return found->second;
  }
  sim::ServerOptions options = options_.server;
  options.date = DateAt(now);
  const sim::Server server(std::move(options), now);
  return models_.emplace(name, Model{server, server}).first->second;
}

sim::Call Service::Simulate(const Call& call) {
  const double fastest = ToSeconds(options_.fastest_reply);
  const double slowest = ToSeconds(options_.slowest_reply);
  // A call with no limit of its own is charged as if it had named its length.
  return {
      .input_tokens = call.input_tokens,
      .max_output_tokens =
          call.max_output_tokens.value_or(call.output_tokens) * call.choices,
      .output_tokens = call.output_tokens * call.choices,
      .reply_time =
          FromSeconds(slowest > 0 ? times_.LogUniform(fastest, slowest) : 0)};
}

void Service::CountAccepted(const HttpRequest& request, const sim::Call& call,
                            Model& model, Instant now) {
  const size_t hash = absl::HashOf(request.path, request.body);
  if (!accepted_hashes_.insert(hash).second) ++stats_.duplicates;
  stats_.input_tokens += call.input_tokens;
  stats_.output_tokens += call.output_tokens;
  if (stats_.accepted() == 0) stats_.first_accepted = now - start_;
  stats_.last_accepted = now - start_;
  const Instant ideal =
      model.ideal.AcceptWhenItFits(call, start_).value_or(now);
  stats_.earliest_possible = std::max(stats_.earliest_possible, ideal - start_);
}

HttpReply Service::Serve(const Call& call, Duration reply_time, Instant now) {
  HttpReply reply = Timed(
      AnswerTo(call, stats_.accepted() + 1, absl::ToUnixSeconds(DateAt(now))),
      reply_time, now);
  const Faults& faults = options_.faults;
  double draw = chance_.Uniform();
  const auto strikes = [&](double share) { return (draw -= share) < 0; };
  if (strikes(faults.drop)) {
    reply = {.hang_up = reply.parts.front().at};
  } else if (strikes(faults.stall)) {
    reply.hang_up = CutInHalf(reply).at + faults.stall_time;
  } else if (strikes(faults.truncate)) {
    HttpReply::Part next = CutInHalf(reply);
    next.bytes.resize(next.bytes.size() / 2);
    reply.hang_up = next.at;
    reply.parts.push_back(std::move(next));
  } else if (call.stream && strikes(faults.stream_error)) {
    const Instant at = CutInHalf(reply).at;
    reply.parts.push_back({at, StreamError(options_.dialect, call.api)});
  } else {
    ++stats_.served;
    return reply;
  }
  ++stats_.broken;
  return reply;
}

}  // namespace limiter::sandbox
