// The rules of one decision and of a plan, which need no limiter.

#include "limiter/retry/decision.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <random>
#include <string>

#include "limiter/retry/budget.h"
#include "limiter/retry/plan.h"

namespace limiter::internal {
namespace {

using namespace std::chrono_literals;
using enum ReplyClass;

constexpr Instant kStart = {};

Outcome Reply(ReplyClass reply_class, std::optional<Duration> wait = {}) {
  return {.delivery = Delivery::kReplied,
          .signal = {.reply_class = reply_class, .wait = wait}};
}

// Nullopt if the call is retried.
std::optional<Stop> StopOf(const RetryPolicy& policy, const Outcome& outcome,
                           const Situation& situation = {}) {
  std::mt19937_64 random(1);
  const Decision decision = Decide(policy, outcome, situation, random);
  const Stop* const stop = std::get_if<Stop>(&decision);
  return stop != nullptr ? std::optional(*stop) : std::nullopt;
}

// Checks that many draws stay from `low` to `high` seconds, and reach both.
testing::AssertionResult WaitsSpan(double low, double high,
                                   const RetryPolicy& policy,
                                   const Outcome& outcome,
                                   const Situation& situation = {}) {
  std::mt19937_64 random(1);
  double least = INFINITY;
  double most = 0;
  for (int i = 0; i < 1000; ++i) {
    const Retry retry =
        std::get<Retry>(Decide(policy, outcome, situation, random));
    least = std::min(least, ToSeconds(retry.at - situation.now));
    most = std::max(most, ToSeconds(retry.at - situation.now));
  }
  const double margin = (high - low) / 50;
  return testing::AssertionResult(low <= least && least <= low + margin &&
                                  high - margin <= most && most <= high)
         << "waits were from " << least << " to " << most << " s";
}

TEST(DecisionTest, SpendCapIsNeverRetriedEvenWithAHint) {
  EXPECT_EQ(StopOf(RetryPolicy::Persistent(), Reply(kSpendCap, 1s)),
            Stop::kSpendCap);
}

TEST(DecisionTest, TooLargeAndFatalAreNeverRetriedEvenWithAHint) {
  for (const ReplyClass reply_class : {kTooLarge, kFatalError}) {
    EXPECT_EQ(StopOf(RetryPolicy::Persistent(), Reply(reply_class, 1s)),
              Stop::kNotRetryable);
  }
}

TEST(DecisionTest, JitterOnlyAddsToTheServersWait) {
  EXPECT_TRUE(WaitsSpan(4, 5, {}, Reply(kRateLimited, 4s)));
  EXPECT_TRUE(WaitsSpan(600, 602.5, {}, Reply(kOverloaded, 600s)));
}

TEST(DecisionTest, ZeroHintFallsToBackoff) {
  EXPECT_TRUE(WaitsSpan(1.5, 2.5, {}, Reply(kRateLimited, 0s)));
}

TEST(DecisionTest, BackoffGrowsUpToItsCap) {
  const Outcome failure = Reply(kRetryableError);
  EXPECT_TRUE(WaitsSpan(4.5, 7.5, {}, failure, {.attempts = 2}));
  EXPECT_TRUE(WaitsSpan(22.5, 37.5, {}, failure, {.attempts = 4}));
  EXPECT_TRUE(WaitsSpan(22.5, 37.5, RetryPolicy::Persistent(), failure,
                        {.attempts = 1'000'000}));
}

TEST(DecisionTest, JitteredBackoffIsNeverBelowTheTimeToFirstToken) {
  const Outcome failure = Reply(kOverloaded);
  EXPECT_TRUE(
      WaitsSpan(1.8, 2.5, {}, failure, {.time_to_first_token = 1800ms}));
  EXPECT_TRUE(WaitsSpan(40, 50, {}, failure, {.time_to_first_token = 40s}));
}

TEST(DecisionTest, PresetsAllowTwoAndFiveRetries) {
  const Outcome failure = Reply(kOverloaded);
  const RetryPolicy interactive = RetryPolicy::Interactive();
  EXPECT_EQ(StopOf(interactive, failure, {.attempts = 2}), std::nullopt);
  EXPECT_EQ(StopOf(interactive, failure, {.attempts = 3}), Stop::kOutOfRetries);
  const RetryPolicy background = RetryPolicy::Background();
  EXPECT_EQ(StopOf(background, failure, {.attempts = 5}), std::nullopt);
  EXPECT_EQ(StopOf(background, failure, {.attempts = 6}), Stop::kOutOfRetries);
}

TEST(DecisionTest, RetryThatCannotFinishInTimeIsNotStarted) {
  const Outcome throttle = Reply(kRateLimited, 4s);
  Situation situation = {.deadline = kStart + 5s, .time_to_first_token = 1s};
  EXPECT_EQ(StopOf({}, throttle, situation), Stop::kDeadline);
  situation.deadline += 500ms;
  EXPECT_TRUE(WaitsSpan(4, 4.25, {}, throttle, situation));
}

TEST(DecisionTest, HugeWaitFailsInsteadOfHanging) {
  EXPECT_EQ(StopOf({}, Reply(kRateLimited, 1h)), std::nullopt);
  EXPECT_EQ(StopOf({}, Reply(kRateLimited, 1h + 1ns)), Stop::kWaitTooLong);
  EXPECT_EQ(StopOf({.longest_wait = kForever}, Reply(kRateLimited, kForever),
                   {.now = kStart + 1h}),
            Stop::kDeadline);
}

TEST(DecisionTest, UnknownOutcomeIsRepeatedOnlyIfTheCallerAllowsIt) {
  for (const Delivery delivery : {Delivery::kUnknown, Delivery::kTruncated}) {
    EXPECT_EQ(StopOf({}, {.delivery = delivery}), Stop::kOutcomeUnknown);
    EXPECT_EQ(StopOf({.repeat_unknown = true}, {.delivery = delivery}),
              std::nullopt);
  }
  EXPECT_EQ(StopOf({}, {.delivery = Delivery::kNotSent}), std::nullopt);
}

TEST(DecisionTest, ServerCanSayThatAnErrorIsNotWorthRetrying) {
  Outcome failure = Reply(kRetryableError);
  failure.signal.should_retry = false;
  EXPECT_EQ(StopOf({}, failure), Stop::kNotRetryable);
}

TEST(DecisionTest, SpentBudgetStopsFailuresButNotThrottles) {
  const Situation spent = {.budget_left = false};
  EXPECT_EQ(StopOf({}, Reply(kOverloaded), spent), Stop::kOutOfBudget);
  EXPECT_EQ(StopOf({}, Reply(kRateLimited, 1s), spent), std::nullopt);
}

TEST(BudgetTest, RefillsWithTimeAndWithSuccesses) {
  RetryAccount account({.capacity = 1});
  account.OnRetry(kStart);
  EXPECT_FALSE(account.CanRetry(kStart + 999ms));
  EXPECT_TRUE(account.CanRetry(kStart + 1s));

  account.OnRetry(kStart + 1h);
  account.OnSuccess(kStart + 1h);
  EXPECT_FALSE(account.CanRetry(kStart + 1h));
  account.OnSuccess(kStart + 1h);
  EXPECT_TRUE(account.CanRetry(kStart + 1h));
}

TEST(PolicyTest, NonsenseIsRefusedByName) {
  const auto message = [](const RetryPolicy& policy) {
    return std::string(Validate(policy).message());
  };
  EXPECT_EQ(message({.max_retries = -1}),
            "max_retries must not be negative, but is -1");
  EXPECT_EQ(message({.backoff = {.factor = NAN}}),
            "the backoff's factor must be at least 1, but is nan");
  EXPECT_EQ(message({.backoff = {.base = 0s}}),
            "the backoff's base must be positive, but is 0");
}

constexpr RetryPolicy kDoubling = {.max_retries = 3,
                                   .backoff = {.base = 2s, .factor = 2}};

TEST(PlanTest, AddsUpWaitsRetriesAndTheFirstAttempt) {
  const WorstCase worst = WorstCaseOf(kDoubling, 2s);
  EXPECT_EQ(worst.waiting, 14s);
  EXPECT_EQ(worst.with_retries, 20s);
  EXPECT_EQ(worst.total, 22s);
  EXPECT_EQ(worst.total_with_jitter, 25500ms);
}

TEST(PlanTest, FindsTheMostRetriesThatFitWithJitter) {
  EXPECT_EQ(FitRetries(kDoubling, 2s, 13500ms)->max_retries, 2);
  EXPECT_EQ(FitRetries(kDoubling, 2s, 13499ms)->max_retries, 1);
  EXPECT_FALSE(FitRetries(kDoubling, 2s, 1999ms));
}

TEST(PlanTest, LowersTheBaseNoFurtherThanASecond) {
  EXPECT_EQ(FitBase(kDoubling, 2s, 20s)->backoff.base, 1300ms);
  EXPECT_FALSE(FitBase(kDoubling, 2s, 15s));
}

}  // namespace
}  // namespace limiter::internal
