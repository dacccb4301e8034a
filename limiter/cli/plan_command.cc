#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "limiter/cli/command.h"
#include "limiter/retry/plan.h"

namespace limiter::cli {
namespace {

using Seconds = WorstCase::Seconds;

// What is absent comes from the preset.
struct Flags {
  std::string preset = "background";
  std::optional<int> retries;
  std::optional<double> factor, jitter;
  std::optional<Duration> base, cap, first_token, budget;
  Duration attempt = Duration::zero();
  Duration gateway = std::chrono::seconds(60);
  bool json = false;
};

struct Plan {
  RetryPolicy policy;
  Duration attempt = Duration::zero();
  Duration gateway = Duration::zero();
  std::optional<Duration> budget;
  WorstCase worst;
  bool fits = true;
  bool above_gateway = false;
  // What would fit, if the policy does not.
  std::optional<RetryPolicy> fewer_retries, lower_base;
};

absl::StatusOr<Plan> MakePlan(const Flags& flags) {
  Plan plan;
  RetryPolicy& policy = plan.policy;
  if (flags.preset == "interactive") policy = RetryPolicy::Interactive();
  Backoff& backoff = policy.backoff;
  backoff.base = flags.base.value_or(backoff.base);
  backoff.cap = flags.cap.value_or(std::max(backoff.cap, backoff.base));
  backoff.factor = flags.factor.value_or(backoff.factor);
  backoff.jitter = flags.jitter.value_or(backoff.jitter);
  policy.max_retries = flags.retries.value_or(policy.max_retries);
  policy.time_to_first_token = flags.first_token;
  if (absl::Status valid = Validate(policy); !valid.ok()) return valid;

  plan.attempt = flags.attempt;
  plan.gateway = flags.gateway;
  if (policy.timeout != kForever) plan.budget = policy.timeout;
  if (flags.budget) plan.budget = flags.budget;
  if (flags.budget && !flags.retries) {
    policy.max_retries = 0;
    policy = FitRetries(policy, plan.attempt, *plan.budget).value_or(policy);
  }

  plan.worst = WorstCaseOf(policy, plan.attempt);
  const Duration longest = FromSeconds(plan.worst.total_with_jitter.count());
  plan.fits = longest <= plan.budget.value_or(kForever);
  plan.above_gateway = longest > plan.gateway;
  if (!plan.fits || plan.above_gateway) {
    const Duration bound =
        std::min(plan.gateway, plan.budget.value_or(kForever));
    plan.fewer_retries = FitRetries(policy, plan.attempt, bound);
    plan.lower_base = FitBase(policy, plan.attempt, bound);
  }
  return plan;
}

std::string Text(Seconds time) {
  return absl::StrFormat("%.9g s", time.count());
}

std::string Text(const RetryPolicy& policy) {
  return absl::StrCat(policy.max_retries,
                      policy.max_retries == 1 ? " retry" : " retries",
                      ", base ", Text(policy.backoff.base));
}

void PrintText(const Plan& plan) {
  const Backoff& backoff = plan.policy.backoff;
  const auto row = [](const char* name, const std::string& value) {
    std::cout << absl::StreamFormat("%-24s%s\n", name, value);
  };
  std::string waits;
  if (plan.worst.waits.size() > 1) {
    const auto add = [](std::string* out, Seconds wait) {
      absl::StrAppend(out, wait.count());
    };
    waits =
        absl::StrCat(" (", absl::StrJoin(plan.worst.waits, " + ", add), ")");
  }

  row("Policy",
      absl::StrCat(Text(plan.policy), ", factor ", backoff.factor, ", cap ",
                   Text(backoff.cap), ", jitter ", 100 * backoff.jitter, "%"));
  row("Waiting", Text(plan.worst.waiting) + waits);
  row("With the retries", Text(plan.worst.with_retries));
  row("With the first attempt", Text(plan.worst.total));
  row("With the most jitter", Text(plan.worst.total_with_jitter));
  if (plan.budget) {
    std::cout << (plan.fits ? "\nThat fits" : "\nThat does not fit")
              << " the budget of " << Text(*plan.budget) << ".\n";
  }
  if (plan.above_gateway) {
    std::cout << (plan.budget ? "" : "\n")
              << "That is above the gateway's timeout of " << Text(plan.gateway)
              << ".\n";
  }
  if (plan.fits && !plan.above_gateway) return;
  if (!plan.fewer_retries) {
    std::cout << "No policy would fit: one attempt takes " << Text(plan.attempt)
              << ".\n";
  }
  for (const auto& policy : {plan.fewer_retries, plan.lower_base}) {
    if (!policy) continue;
    const WorstCase worst = WorstCaseOf(*policy, plan.attempt);
    std::cout << "This would fit: " << Text(*policy) << " ("
              << Text(worst.total) << ", or " << Text(worst.total_with_jitter)
              << " with jitter).\n";
  }
}

nlohmann::ordered_json Json(const RetryPolicy& policy, Duration attempt) {
  const WorstCase worst = WorstCaseOf(policy, attempt);
  return {{"retries", policy.max_retries},
          {"base_seconds", ToSeconds(policy.backoff.base)},
          {"factor", policy.backoff.factor},
          {"cap_seconds", ToSeconds(policy.backoff.cap)},
          {"jitter", policy.backoff.jitter},
          {"waiting_seconds", worst.waiting.count()},
          {"with_retries_seconds", worst.with_retries.count()},
          {"total_seconds", worst.total.count()},
          {"total_with_jitter_seconds", worst.total_with_jitter.count()}};
}

void PrintJson(const Plan& plan) {
  nlohmann::ordered_json json = Json(plan.policy, plan.attempt);
  if (plan.budget) json["fits_budget"] = plan.fits;
  json["above_gateway_timeout"] = plan.above_gateway;
  json["would_fit"] = nlohmann::ordered_json::array();
  for (const auto& policy : {plan.fewer_retries, plan.lower_base}) {
    if (policy) json["would_fit"].push_back(Json(*policy, plan.attempt));
  }
  std::cout << json << '\n';
}

}  // namespace

void AddPlanCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = AddCommand(
      app, "plan",
      "Work out a retry policy's worst case, or the largest that fits a budget",
      "limiter plan --attempt 2 --base 2 --factor 2 --retries 3 --budget 15",
      [flags] {
        const absl::StatusOr<Plan> plan = MakePlan(*flags);
        if (!plan.ok()) return Fail(plan.status());
        (flags->json ? PrintJson : PrintText)(*plan);
        return 0;
      });
  AddTime(command, "--attempt", flags->attempt,
          "The p99 time of one attempt: seconds, or with a unit (800ms)")
      ->required();
  AddTime(command, "--ttft", flags->first_token,
          "The median time to first token; no wait is shorter");
  AddTime(
      command, "--budget", flags->budget,
      "The time a call may take. Without --retries, finds the most that fit");
  AddTime(command, "--gateway-timeout", flags->gateway,
          "Flag a total above this")
      ->default_str("60");
  command.add_option("--preset", flags->preset, "Supplies what is not given")
      ->check(CLI::IsMember({"background", "interactive"}))
      ->capture_default_str();
  command.add_option("--retries", flags->retries, "Attempts after the first")
      ->check(CLI::Range(0, kMaxPlannedRetries));
  AddTime(command, "--base", flags->base, "The first wait");
  command.add_option("--factor", flags->factor, "How much each wait grows");
  AddTime(command, "--cap", flags->cap, "The longest wait, before jitter");
  command.add_option("--jitter", flags->jitter,
                     "How far a wait varies either way, from 0 to 0.5");
  command.add_flag("--json", flags->json, "Print one JSON object");
}

}  // namespace limiter::cli
