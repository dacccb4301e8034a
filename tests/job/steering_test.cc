// Which rows go next, and when a run gives up.

#include <chrono>
#include <optional>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "limiter/job/backlog.h"
#include "limiter/job/settings.h"
#include "limiter/job/suspects.h"
#include "limiter/job/watchdog.h"

namespace limiter::job {
namespace {

using namespace std::chrono_literals;
using enum Watchdog::Calls;

constexpr Instant kStart = Instant() + 1h;

TEST(BacklogTest, AStuckLaneLeavesRoomForAnother) {
  Backlog backlog;
  const auto take = [&] { return backlog.Take([](size_t) { return 1000; }); };
  for (int i = 0; i < 100; ++i) backlog.Add({.row = {.size = 4 << 20}});
  int64_t held = 0;
  while (const auto ticket = take()) held += ticket->row.size;
  EXPECT_EQ(held, Backlog::kBudgetBytes / 2);

  backlog.Add({.lane = 1, .row = {.size = kMaxRowBytes}});
  const auto ticket = take();
  ASSERT_TRUE(ticket);
  EXPECT_EQ(ticket->lane, 1);
}

TEST(SuspectsTest, ASlowServerIsNotHeldToAFewCalls) {
  Suspects suspects;
  EXPECT_EQ(suspects.Allowance(0, Suspects::kSilence - 1ns),
            Suspects::kTries - 1);
  EXPECT_GT(suspects.Allowance(0, Suspects::kSilence), 1'000'000);
  suspects.OnSuspect(0, {.error = RowError()});
  EXPECT_EQ(suspects.Allowance(0, 1h), Suspects::kTries - 1);
}

Event::Attempt Reply(ReplyClass reply_class, Instant now,
                     std::optional<Duration> wait = std::nullopt) {
  return {.received_at = now,
          .outcome = {.delivery = Delivery::kReplied,
                      .signal = {.reply_class = reply_class, .wait = wait}}};
}

TEST(WatchdogTest, StopsTenMinutesAfterTheLastSuccess) {
  Watchdog watchdog(Settings().patience, kStart);
  EXPECT_FALSE(watchdog.Check(kStart + 9min, kWaiting));
  watchdog.OnAttempt(Reply(ReplyClass::kOk, kStart + 9min));
  watchdog.OnAttempt(Reply(ReplyClass::kOverloaded, kStart + 10min));
  EXPECT_FALSE(watchdog.Check(kStart + 19min - 1ns, kWaiting));
  EXPECT_TRUE(watchdog.Check(kStart + 19min, kWaiting));
}

TEST(WatchdogTest, AStatedWaitAndAnIdleInputDoNotCount) {
  Watchdog watchdog(10min, kStart);
  EXPECT_FALSE(watchdog.Check(kStart + 1h, kNone));
  watchdog.OnAttempt(Reply(ReplyClass::kRateLimited, kStart + 1h, 30min));
  EXPECT_FALSE(watchdog.Check(kStart + 1h + 40min - 1ns, kWaiting));
  EXPECT_TRUE(watchdog.Check(kStart + 1h + 40min, kWaiting));
}

TEST(WatchdogTest, OnlyAServerThatWasNeverReachedIsGivenUpOnEarly) {
  for (const bool reached : {false, true}) {
    Watchdog watchdog(10min, kStart);
    if (reached) watchdog.OnAttempt(Reply(ReplyClass::kOk, kStart));
    watchdog.OnAttempt({.sent_at = kStart, .received_at = kStart});
    EXPECT_FALSE(watchdog.Check(kStart, kWaiting));
    const Instant later = kStart + Watchdog::kConnectGrace;
    watchdog.OnAttempt({.sent_at = later, .received_at = later});
    EXPECT_EQ(watchdog.Check(later, kWaiting).has_value(), !reached);
  }
}

Event::Attempt NoReply(absl::Status error, Instant now) {
  return {
      .sent_at = now,
      .received_at = now,
      .outcome = {.delivery = Delivery::kUnknown, .error = std::move(error)}};
}

TEST(WatchdogTest, AServerThatOnlyHangsUpIsGivenUpOnEarly) {
  const Instant later = kStart + Watchdog::kConnectGrace;
  for (const auto& [error, stops] :
       {std::pair(absl::UnavailableError("closed"), true),
        {absl::DeadlineExceededError("stalled"), false}}) {
    Watchdog watchdog(10min, kStart);
    watchdog.OnAttempt(NoReply(error, kStart));
    for (int count = 1; count < Watchdog::kHangUps; ++count) {
      EXPECT_FALSE(watchdog.Check(later, kWaiting));
      watchdog.OnAttempt(NoReply(error, later));
    }
    EXPECT_FALSE(watchdog.Check(later, kInFlight));
    EXPECT_EQ(watchdog.Check(later, kWaiting).has_value(), stops);
  }
}

TEST(WatchdogTest, OneGarbledReplyFromAWorkingServerStopsNothing) {
  Watchdog watchdog(10min, kStart);
  watchdog.OnAttempt(Reply(ReplyClass::kOk, kStart));
  watchdog.OnAttempt(NoReply(absl::UnimplementedError("not HTTP"), kStart));
  EXPECT_FALSE(watchdog.Check(kStart, kWaiting));
}

TEST(WatchdogTest, AGarbledFirstReplyWaitsForTheCallsInFlight) {
  for (const bool answers : {false, true}) {
    Watchdog watchdog(10min, kStart);
    watchdog.OnAttempt(NoReply(absl::UnimplementedError("not HTTP"), kStart));
    EXPECT_FALSE(watchdog.Check(kStart, kInFlight));
    if (answers) watchdog.OnAttempt(Reply(ReplyClass::kOk, kStart + 2s));
    EXPECT_EQ(watchdog.Check(kStart + 2s, kWaiting).has_value(), !answers);
  }
}

TEST(WatchdogTest, AServerMayRestartBeforeItsFirstReply) {
  Watchdog watchdog(10min, kStart);
  Event::Attempt dropped = NoReply(absl::UnavailableError("closed"), kStart);
  dropped.received_at = kStart + 20s;
  watchdog.OnAttempt(dropped);
  watchdog.OnAttempt({.sent_at = kStart + 22s, .received_at = kStart + 22s});
  EXPECT_FALSE(watchdog.Check(kStart + 22s, kWaiting));
}

TEST(WatchdogTest, AServerThatTakesNoPostIsGivenUpOnEarly) {
  Watchdog watchdog(10min, Instant());
  for (const Instant now : {Instant(), Instant() + Watchdog::kConnectGrace}) {
    Event::Attempt attempt = Reply(ReplyClass::kRetryableError, now);
    attempt.outcome.signal.status = 501;
    watchdog.OnAttempt(attempt);
  }
  EXPECT_THAT(watchdog.Check(Instant() + 6s, kWaiting).value_or(""),
              testing::HasSubstr("HTTP 501"));
}

TEST(WatchdogTest, AnotherProcessesPauseDoesNotCountButOurOwnBackoffDoes) {
  Watchdog watchdog(10min, Instant());
  watchdog.OnPause(Instant() + 30min);
  EXPECT_FALSE(watchdog.Check(Instant() + 30min, kWaiting));
  watchdog.OnAttempt(Reply(ReplyClass::kRateLimited, Instant() + 30min));
  watchdog.OnPause(Instant() + 1h);
  EXPECT_TRUE(watchdog.Check(Instant() + 40min, kWaiting));
}

}  // namespace
}  // namespace limiter::job
