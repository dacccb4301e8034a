#include "limiter/sim/call.h"

#include <algorithm>

namespace limiter::sim {
namespace {

constexpr int64_t kBedrockBurndown = 5;

Charge InputCharge(const Call& call, ChargeRule rule) {
  const int64_t all = call.input_tokens;
  const int64_t uncached = std::max<int64_t>(0, all - call.cached_input_tokens);
  if (rule == ChargeRule::kAnthropic) return {uncached, uncached};
  return {all, rule == ChargeRule::kBedrock ? uncached : all};
}

Charge OutputCharge(const Call& call, const ServerOptions& server) {
  switch (server.rule) {
    case ChargeRule::kRefunding:
      return {call.max_output_tokens, call.output_tokens};
    case ChargeRule::kBedrock:
      return {call.max_output_tokens, call.output_tokens * kBedrockBurndown};
    case ChargeRule::kAnthropic:
      return {0, call.output_tokens};
    case ChargeRule::kGemini:
      return {0, 0};
    default:
      return {call.max_output_tokens, call.max_output_tokens};
  }
}

}  // namespace

Charge ChargeFor(const Call& call, Unit unit, const ServerOptions& server) {
  if (unit == Unit::kRequests) return {1, 1};
  const Charge input = InputCharge(call, server.rule);
  if (unit == Unit::kInputTokens) return input;
  const Charge output = OutputCharge(call, server);
  if (unit == Unit::kOutputTokens) return output;
  if (server.rule == ChargeRule::kOpenAi) {
    const int64_t larger = std::max(input.on_arrival, output.on_arrival);
    return {larger, larger};
  }
  return {input.on_arrival + output.on_arrival,
          input.in_the_end + output.in_the_end};
}

QuotaUse::QuotaUse(const ServerOptions& server) : server_(server) {
  for (const Quota& quota : List(server.limits)) used_.emplace_back(quota, 0);
}

void QuotaUse::Add(const Call& call) {
  for (auto& [quota, used] : used_) {
    used +=
        static_cast<double>(ChargeFor(call, quota.unit, server_).in_the_end);
  }
}

double QuotaUse::SecondsToGrant(const Use& use) {
  const auto& [quota, used] = use;
  return used * ToSeconds(quota.window) / static_cast<double>(quota.amount);
}

const Quota& QuotaUse::binding() const {
  return std::ranges::max_element(used_, {}, SecondsToGrant)->first;
}

Duration QuotaUse::tightest() const {
  double seconds = 0;
  for (const Use& use : used_) seconds = std::max(seconds, SecondsToGrant(use));
  return FromSeconds(seconds);
}

double QuotaUse::ShareOfOffer(Duration elapsed) const {
  double refill = ToSeconds(elapsed);  // In seconds at the stated rate.
  double factor = 1;
  for (const LimitChange& change : server_.changes) {
    refill += (change.factor - factor) *
              std::max(0.0, ToSeconds(elapsed - change.after));
    factor = change.factor;
  }
  double share = 0;
  for (const auto& [quota, used] : used_) {
    const double offer = static_cast<double>(quota.amount) *
                         (ToSeconds(Depth(quota, server_)) + refill) /
                         ToSeconds(quota.window);
    share = std::max(share, used / offer);
  }
  return share;
}

}  // namespace limiter::sim
