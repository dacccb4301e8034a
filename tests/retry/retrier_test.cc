// Whole calls through a real limiter, in fake time.

#include "limiter/retry/retrier.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "limiter/bodies/reply.h"
#include "limiter/limiter.h"
#include "limiter/manual_clock.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;
using ::testing::SizeIs;
using Headers = std::vector<std::pair<std::string, std::string>>;
using Reason = Refusal::Reason;

constexpr Cost kSmall = {.input_tokens = 100};

struct Reply {
  int status = 200;
  Headers headers = {};
  std::string body = "{}";
};

class RetrierTest : public testing::Test {
 protected:
  RetrierTest() { Start("generic"); }

  // A full bucket of 60,000 tokens a minute, with no margin.
  void Start(const char* provider, const RetryBudget& budget = {}) {
    gate_ = *Limiter::Create({.limits = {{.dimension = Dimension::kTokens,
                                          .amount = 60'000,
                                          .enforcement = Enforcement::kBucket}},
                              .provider = *FindProvider(provider),
                              .headroom = 0,
                              .ramp_up = false,
                              .on_alert = [this](const Refusal&) { ++alerts_; },
                              .clock = clock_});
    retrier_ = std::make_unique<Retrier>(
        *gate_, RetrierOptions{.budget = budget, .log = JsonLinesLog(log_)});
  }

  double Now() const { return ToSeconds(clock_->Now() - Instant()); }
  int64_t Available() const { return gate_->GetStats().limits[0].available; }
  Signal Read(const Reply& reply) const {
    return ReadReply(reply.status, reply.headers, reply.body,
                     gate_->provider());
  }

  // Makes one call, while another thread skips each of its waits.
  template <typename Send>
  auto Call(Send send, CallOptions options = {}) {
    const std::jthread skipper([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (!clock_->RunNext()) std::this_thread::sleep_for(50us);
      }
    });
    options.report = &report_;
    sent_at_.clear();
    return retrier_->Call(
        kSmall,
        [&](Attempt& attempt) {
          sent_at_.push_back(Now());
          return send(attempt);
        },
        options);
  }

  // The server gives `replies` in turn, and then repeats the last.
  absl::Status CallFor(const std::vector<Reply>& replies,
                       const CallOptions& options = {}) {
    return Call(
        [&](Attempt& attempt) {
          attempt.Report(
              Read(replies[std::min(sent_at_.size(), replies.size()) - 1]));
        },
        options);
  }

  // Has `count` calls wait behind a drained bucket, and then reports `reply`.
  // Returns the refusals that came with no time passing.
  std::vector<Refusal> RefusalsOfWaiters(int count, const Reply& reply) {
    Admission first = gate_->TryAcquire({.input_tokens = 60'000});
    const auto refusals = std::make_shared<std::vector<Refusal>>();
    for (int i = 0; i < count; ++i) {
      gate_->AcquireAsync(kSmall, {}, [refusals](Admission admission) {
        if (!admission.ok()) refusals->push_back(admission.refusal());
      });
    }
    first->Report(Read(reply));
    clock_->Advance(0s);
    return *refusals;
  }

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  std::atomic<int> alerts_ = 0;
  std::ostringstream log_;
  std::unique_ptr<Limiter> gate_;
  std::unique_ptr<Retrier> retrier_;
  CallReport report_;
  std::vector<double> sent_at_;
};

TEST_F(RetrierTest, ReturnsWhatWasSentBackAndSettlesItsUsage) {
  const absl::StatusOr<std::unique_ptr<int>> result =
      Call([](Attempt& attempt) {
        attempt.Report(200, Headers());
        attempt.Settle({.input_tokens = 30, .output_tokens = 10});
        return std::make_unique<int>(7);
      });
  ASSERT_TRUE(result.ok());
  EXPECT_EQ(**result, 7);
  EXPECT_EQ(Available(), 60'000 - 40);
  EXPECT_EQ(gate_->GetStats().replies[ReplyClass::kOk], 1);
}

TEST_F(RetrierTest, ServerSeesOnlyTheBudgetedAttemptsAndEachWasAdmitted) {
  const absl::Status status = CallFor({{429, {{"Retry-After", "2"}}}},
                                      {.policy = {{.max_retries = 2}}});
  EXPECT_THAT(sent_at_, SizeIs(3));
  EXPECT_EQ(gate_->GetStats().admitted, 3);
  EXPECT_EQ(status, absl::ResourceExhaustedError(
                        "the server replied rate_limited (HTTP 429) and asked "
                        "to wait 2s; stopped after 3 attempts: no retries are "
                        "left"));
}

TEST_F(RetrierTest, NeverReturnsSoonerThanTheServerSaid) {
  EXPECT_TRUE(CallFor({{429, {{"Retry-After", "20"}}}, {}}).ok());
  EXPECT_THAT(sent_at_, ElementsAre(0, AllOf(Ge(20), Le(23))));
}

TEST_F(RetrierTest, InvalidHintFallsToBackoff) {
  EXPECT_TRUE(CallFor({{503, {{"Retry-After", "12abc"}}}, {}}).ok());
  EXPECT_THAT(sent_at_, ElementsAre(0, AllOf(Ge(1.5), Le(2.5))));
}

TEST_F(RetrierTest, WallClockChangesNeitherRefillNorPause) {
  const absl::Time date = absl::FromUnixSeconds(1'792'800'000);
  const Headers dated = {{"Date", "Sat, 24 Oct 2026 00:00:00 GMT"}};
  for (const absl::Duration step : {absl::Hours(-1), absl::Hours(2)}) {
    Admission permit = gate_->TryAcquire({.input_tokens = Available()});
    permit->Report(ReadHeaders(200, dated, {}, date + step));
    clock_->Advance(10s);
    EXPECT_EQ(Available(), 10'000);
  }

  Headers throttle = dated;
  throttle.emplace_back("Retry-After", "Sat, 24 Oct 2026 00:02:00 GMT");
  gate_->TryAcquire(kSmall)->Report(
      ReadHeaders(429, throttle, {}, date + absl::Minutes(5)));
  EXPECT_EQ(gate_->GetStats().paused_for, 120s);
}

TEST_F(RetrierTest, SpendCapFailsEveryWaiterAtOnceWithOneAlert) {
  const std::vector<Reply> caps = {
      {429, {}, R"({"error": {"code": "enforced_spend_limit_reached"}})"},
      {400,
       {},
       R"({"type": "error", "error": {"type": "invalid_request_error",
           "message": "You have reached your specified API usage limits."}})"},
      {429, {{"Retry-After", "1382400"}}}};
  for (const Reply& cap : caps) {
    SCOPED_TRACE(cap.body);
    Start("anthropic");
    alerts_ = 0;
    const std::vector<Refusal> refusals = RefusalsOfWaiters(200, cap);
    ASSERT_THAT(refusals, SizeIs(200));
    EXPECT_THAT(refusals,
                Each(testing::Field(&Refusal::reason, Reason::kSpendCap)));
    if (!cap.headers.empty()) {
      EXPECT_EQ(refusals[0].wait, 1'382'400s);
    }
    EXPECT_EQ(alerts_, 1);
  }
}

const Reply kOutOfCredit = {429, {}, R"({"error": {
    "code": "insufficient_quota", "type": "insufficient_quota", "message":
    "You exceeded your current quota, please check your plan and billing details."
    }})"};

TEST_F(RetrierTest, OpenBreakerSendsNothingButOneProbeAMinute) {
  Start("openai");
  EXPECT_TRUE(absl::IsFailedPrecondition(CallFor({kOutOfCredit, {}})));
  EXPECT_EQ(report_.stop, Stop::kSpendCap);

  clock_->Advance(59s);
  EXPECT_TRUE(absl::IsFailedPrecondition(CallFor({{}})));
  EXPECT_EQ(report_.attempts, 0);

  clock_->Advance(1s);
  Admission probe = gate_->TryAcquire(kSmall);
  ASSERT_TRUE(probe.ok());
  EXPECT_FALSE(gate_->TryAcquire(kSmall).ok());
  probe->Settle({.input_tokens = 100});
  EXPECT_TRUE(CallFor({{}}).ok());
  EXPECT_EQ(alerts_, 1);
}

TEST_F(RetrierTest, ResetClosesTheBreaker) {
  Start("openai");
  EXPECT_FALSE(CallFor({kOutOfCredit}).ok());
  gate_->ResetBreaker();
  EXPECT_TRUE(CallFor({{}}).ok());
}

TEST_F(RetrierTest, AlibabaThrottleInBillingWordsIsWaitedOut) {
  Start("alibaba");
  const absl::Status status = Call([&](Attempt& attempt) {
    attempt.Report(Read(Now() < 60 ? kOutOfCredit : Reply()));
  });
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_LE(Now(), 120);
  EXPECT_EQ(alerts_, 0);
}

TEST_F(RetrierTest, BareThrottleGetsTwoRetriesAndNeverOpensTheBreaker) {
  Start("openai");
  EXPECT_TRUE(absl::IsResourceExhausted(CallFor({{429, {}, ""}})));
  EXPECT_EQ(report_.stop, Stop::kUnexplained);
  EXPECT_EQ(report_.attempts, 3);
  EXPECT_FALSE(gate_->GetStats().stopped);
  EXPECT_TRUE(CallFor({{}}).ok());
}

TEST_F(RetrierTest, BareThrottleGetsEveryRetryWhileOthersSucceed) {
  std::vector<Admission> others;
  others.reserve(6);
  for (int i = 0; i < 6; ++i) others.push_back(gate_->TryAcquire(kSmall));
  const absl::Status status = Call([&](Attempt& attempt) {
    others.at(sent_at_.size() - 1)->Report(Read({}));
    others.at(sent_at_.size() - 1)->Settle({.input_tokens = 100});
    attempt.Throttled();
  });
  EXPECT_FALSE(status.ok());
  EXPECT_EQ(report_.stop, Stop::kOutOfRetries);
  EXPECT_EQ(report_.attempts, 6);
}

TEST_F(RetrierTest, ThrottleInsideAStreamCountsOnceAndNeverAsASuccess) {
  Admission permit = gate_->TryAcquire(kSmall);
  ReplyReader reader;
  reader.headers().Start(200);
  permit->Report(reader.headers().Finish());
  clock_->Advance(2s);
  reader.Feed(
      "event: error\n"
      R"(data: {"type": "error", "error": {"type": "rate_limit_error"}})"
      "\n\n");
  permit->Report(reader.Finish());

  const Stats stats = gate_->GetStats();
  EXPECT_EQ(stats.replies[ReplyClass::kRateLimited], 1);
  EXPECT_EQ(stats.replies[ReplyClass::kOk], 0);
  EXPECT_EQ(stats.in_flight, 0);
}

TEST_F(RetrierTest, LateVerdictIsRetriedUnlessOutputWasUsed) {
  for (const bool used : {false, true}) {
    const absl::Status status = Call([&](Attempt& attempt) {
      attempt.Report(200, Headers());
      if (used) attempt.Streaming();
      if (sent_at_.size() == 1) attempt.Throttled(1s);
    });
    EXPECT_EQ(status.ok(), !used);
    EXPECT_EQ(report_.stop, used ? Stop::kOutputUsed : Stop::kSucceeded);
  }
  EXPECT_EQ(gate_->GetStats().replies[ReplyClass::kOk], 1);
  EXPECT_EQ(gate_->GetStats().replies[ReplyClass::kRateLimited], 2);
}

TEST_F(RetrierTest, TooLargeAndFatalRepliesHoldNobodyElse) {
  for (const int status : {413, 400, 401}) {
    EXPECT_FALSE(CallFor({{status, {{"Retry-After", "30"}}}}).ok());
    EXPECT_EQ(report_.stop, Stop::kNotRetryable);
    EXPECT_THAT(sent_at_, ElementsAre(0));
  }
  EXPECT_EQ(gate_->GetStats().rate_cuts, 0);
}

TEST_F(RetrierTest, OverloadBacksOffWithoutLoweringTheQuota) {
  EXPECT_TRUE(CallFor({{529}, {529}, {}}).ok());
  EXPECT_GE(Now(), 1.5 + 4.5);
  EXPECT_EQ(gate_->GetStats().rate_cuts, 0);
  EXPECT_EQ(gate_->GetStats().limits[0].limit.amount, 60'000);
}

TEST_F(RetrierTest, DailyQuotaHoldsThoseWhoCanWaitAndFailsTheRestAtOnce) {
  const Reply used_up = {429, {{"Retry-After", "600"}}, R"({"error": {
      "message": "Rate limit reached on tokens per day (TPD)."}})"};
  Start("groq");
  EXPECT_FALSE(CallFor({used_up}, {.policy = RetryPolicy::Interactive()}).ok());
  EXPECT_EQ(report_.refusal->reason, Reason::kDailyQuota);
  EXPECT_EQ(Now(), 0);

  EXPECT_TRUE(CallFor({{}}).ok());
  EXPECT_THAT(sent_at_, ElementsAre(AllOf(Ge(600), Le(660))));
}

TEST_F(RetrierTest, OneDeadlineCoversTheQueueAndTheWaits) {
  gate_->TryAcquire(kSmall)->Report(Read({429, {{"Retry-After", "3"}}}));
  const absl::Status status = CallFor({{429, {{"Retry-After", "3"}}}, {}},
                                      {.policy = RetryPolicy::Interactive()});
  EXPECT_TRUE(absl::IsDeadlineExceeded(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("HTTP 429"));
  EXPECT_THAT(sent_at_, ElementsAre(Now()));
}

TEST_F(RetrierTest, TimeoutNeverCutsAReplyUnderWay) {
  const absl::Status status =
      Call([&](Attempt&) { clock_->SleepUntil(clock_->Now() + 1min); },
           {.policy = RetryPolicy::Interactive()});
  EXPECT_EQ(status, absl::OkStatus());
}

TEST_F(RetrierTest, BackoffIsNeverBelowTheLearnedTimeToFirstToken) {
  for (const Duration first_token : {1s, 8s, 90s}) {
    const absl::Status status = Call([&](Attempt& attempt) {
      clock_->SleepUntil(clock_->Now() + first_token);
      attempt.Streaming();
      clock_->SleepUntil(clock_->Now() + 1min);
    });
    ASSERT_TRUE(status.ok());
  }
  ASSERT_TRUE(CallFor({{500}, {}}).ok());
  EXPECT_THAT(sent_at_[1] - sent_at_[0], AllOf(Ge(8), Le(10)));
}

TEST_F(RetrierTest, SlowPlainRepliesLeaveAnInteractiveCallItsRetries) {
  ASSERT_TRUE(Call([&](Attempt& attempt) {
                clock_->SleepUntil(clock_->Now() + 20s);
                attempt.Report(200, {{"content-type", "application/json"}});
              }).ok());
  EXPECT_EQ(CallFor({{500}, {500}, {}}, {.policy = RetryPolicy::Interactive()}),
            absl::OkStatus());
  EXPECT_EQ(report_.attempts, 3);
}

TEST_F(RetrierTest, SharedBudgetStopsAStormAndRefills) {
  Start("generic", {.capacity = 7, .refill_per_second = 1e-4});
  for (int call = 0; call < 10; ++call) EXPECT_FALSE(CallFor({{500}}).ok());
  EXPECT_EQ(report_.stop, Stop::kOutOfBudget);
  EXPECT_EQ(gate_->GetStats().admitted, 10 + 7);

  clock_->Advance(3h);
  EXPECT_TRUE(CallFor({{500}, {}}).ok());
}

TEST_F(RetrierTest, BrokenConnectionKeepsItsChargeAndIsNotRepeated) {
  const auto broken = [](Attempt&) { return absl::UnavailableError("reset"); };
  EXPECT_THAT(std::string(Call(broken).message()), HasSubstr("reset"));
  EXPECT_EQ(report_.stop, Stop::kOutcomeUnknown);
  EXPECT_EQ(Available(), 60'000 - 100);

  EXPECT_FALSE(Call(broken, {.policy = {{.repeat_unknown = true}}}).ok());
  EXPECT_EQ(report_.unknown_outcomes, 6);
}

TEST_F(RetrierTest, AttemptThatNeverLeftIsFreeAndRepeated) {
  const absl::Status status = Call([](Attempt& attempt) {
    attempt.NotSent();
    return absl::UnavailableError("refused");
  });
  EXPECT_FALSE(status.ok());
  EXPECT_EQ(report_.attempts, 6);
  EXPECT_EQ(Available(), 60'000);
}

TEST_F(RetrierTest, ExceptionPassesThroughAndFreesTheSlot) {
  EXPECT_THROW(
      Call([](Attempt&) { throw std::runtime_error("no"); }).IgnoreError(),
      std::runtime_error);
  EXPECT_EQ(gate_->GetStats().in_flight, 0);
  EXPECT_EQ(Available(), 60'000 - 100);
}

TEST_F(RetrierTest, StopEndsAWaitBetweenAttempts) {
  const std::stop_source source;
  const absl::Status status = Call(
      [&](Attempt& attempt) {
        attempt.Throttled(1min);
        clock_->Schedule(clock_->Now(), [source]() mutable {
          std::stop_source(source).request_stop();
        });
      },
      {.stop = source.get_token()});
  EXPECT_TRUE(absl::IsCancelled(status));
  EXPECT_EQ(report_.attempts, 1);
}

TEST_F(RetrierTest, InvalidPolicySendsNothing) {
  EXPECT_TRUE(absl::IsInvalidArgument(
      CallFor({{}}, {.policy = {{.max_retries = -1}}})));
  EXPECT_EQ(gate_->GetStats().admitted, 0);
}

TEST_F(RetrierTest, LogHoldsALineForEachAttemptAndNoSecrets) {
  const absl::Status status = Call([&](Attempt& attempt) {
    if (sent_at_.size() == 2) return absl::UnavailableError("?key=secret");
    attempt.Report(Read({429,
                         {{"Retry-After", "1.5"}, {"Set-Cookie", "secret"}},
                         R"({"error": {"message": "secret"}})"}));
    return absl::OkStatus();
  });
  EXPECT_FALSE(status.ok());
  const std::vector<std::string> lines = absl::StrSplit(log_.str(), '\n');
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr(R"("raw":"1.5","conforming":false)"),
                          HasSubstr(R"("decision":"outcome_unknown")"), ""));
  EXPECT_THAT(log_.str(), Not(HasSubstr("secret")));
}

TEST(EventLogTest, KeepsWhatTheServerSaidApartFromWhatTheClientDid) {
  const Signal signal =
      ReadHeaders(429, {{"Retry-After", "2"}, {"retry-after-ms", "\"\\\x1b"}});
  const Event event = {.call = 7,
                       .now = Instant() + 1s,
                       .wall_time = absl::FromUnixSeconds(1),
                       .attempt = {{.number = 1,
                                    .received_at = Instant() + 900ms,
                                    .outcome = {Delivery::kReplied, signal}}},
                       .next_send = Instant() + 3250ms};
  EXPECT_EQ(
      ToJson(event),
      R"({"call":7,"attempt":1,"server":{"status":429,)"
      R"("hint":{"source":"retry-after","raw":"2","conforming":true},)"
      R"("invalid_hint":{"source":"retry-after-ms","raw":"\"\\?",)"
      R"("conforming":false},"received_at":"1970-01-01T00:00:00.900Z"},)"
      R"("client":{"sent_at":"1970-01-01T00:00:00.000Z","delivery":"replied",)"
      R"("class":"rate_limited","parsed_wait_seconds":2.000,)"
      R"("decided_at":"1970-01-01T00:00:01.000Z","decision":"retry",)"
      R"("next_send_at":"1970-01-01T00:00:03.250Z"}})");
}

}  // namespace
}  // namespace limiter
