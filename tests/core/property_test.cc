// Seeded random use, judged by models too simple to be wrong in the same way.

#include <algorithm>
#include <cstdint>
#include <random>
#include <stop_token>
#include <vector>

#include "gtest/gtest.h"
#include "tests/core/rig.h"

namespace limiter::test {
namespace {

constexpr int64_t kLimit = 60'000;  // A token a millisecond.

class PropertyTest : public ::testing::TestWithParam<int> {
 protected:
  int64_t Below(int64_t bound) {
    return static_cast<int64_t>(random_() % bound);
  }
  // Nothing, or a little, or a lot.
  int64_t Size(int64_t most) { return Below(1 + (most >> (4 * Below(5)))); }

  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
};

// Calls as they turned out in the end, in order of admission.
struct Record {
  int64_t millisecond;
  int64_t tokens;
};

// What a bucket holds that knew each call's final cost from the start.
int64_t BucketLevel(const std::vector<Record>& records, int64_t now) {
  int64_t level = kLimit;
  int64_t time = 0;
  for (const Record& record : records) {
    level = std::min(kLimit, level + record.millisecond - time) - record.tokens;
    time = record.millisecond;
  }
  return std::min(kLimit, level + now - time);
}

int64_t WindowLevel(const std::vector<Record>& records, int64_t now,
                    int64_t span) {
  int64_t level = kLimit;
  for (const Record& record : records) {
    if (record.millisecond + span > now) level -= record.tokens;
  }
  return level;
}

TEST_P(PropertyTest, LevelsMatchAModelThatKnowsTheFinalCosts) {
  for (const bool bucket : {true, false}) {
    Rig rig(bucket ? Exact() : Exact({.tokens_per_minute = kLimit}));
    std::vector<Record> records;
    std::vector<std::pair<Permit, size_t>> held;
    int64_t now = 0;
    for (int step = 0; step < 600; ++step) {
      rig.At(std::chrono::milliseconds(now += Size(20'000)));
      const int64_t most = bucket ? BucketLevel(records, now)
                                  : WindowLevel(records, now, 60'000);
      const int64_t least = bucket ? most : WindowLevel(records, now, 61'000);
      if (held.size() < 8 && Below(2) == 0) {
        const int64_t tokens = Size(kLimit);
        Admission admission = rig.Try(tokens);
        ASSERT_TRUE(admission.ok() ? tokens <= most : tokens > least)
            << "step " << step;
        if (!admission.ok()) continue;
        held.emplace_back(std::move(*admission), records.size());
        records.push_back({now, tokens});
      } else if (!held.empty() && Below(4) != 0) {
        const auto call = held.begin() + Below(std::ssize(held));
        int64_t& tokens = records[call->second].tokens;
        tokens = Size(tokens);
        tokens == 0 ? call->first.Cancel()
                    : call->first.Settle({.input_tokens = tokens});
        held.erase(call);
      } else {
        ASSERT_LE(rig.Available(), most) << "step " << step;
        ASSERT_GE(rig.Available(), least) << "step " << step;
      }
    }
  }
}

TEST_P(PropertyTest, EveryWaiterIsAnsweredInOrderAndAsSoonAsItFits) {
  constexpr int64_t kSlots = 3;
  Rig rig(Exact({.limits = {BucketOf(kLimit)}, .max_in_flight = kSlots}));
  struct Call {
    Ticket* ticket;
    int64_t tokens;
    Duration deadline;
    std::stop_source stop;
  };
  std::vector<Call> calls;
  for (int step = 0; step < 400; ++step) {
    if (Below(2) == 0) {
      Call call = {nullptr, Size(kLimit), rig.now() + 1ms * Size(600'000), {}};
      call.ticket = &rig.Ask(call.tokens, {.deadline = Instant(call.deadline),
                                           .stop = call.stop.get_token()});
      calls.push_back(std::move(call));
    } else if (!calls.empty()) {
      calls[Below(std::ssize(calls))].stop.request_stop();
    }
    rig.clock->Advance(1ms * Size(30'000));
    for (Call& call : calls) {
      if (call.ticket->admitted() && Below(2) == 0)
        call.ticket->permit() = Permit();
    }
    rig.clock->Advance(0s);

    std::vector<Record> records;
    int64_t in_flight = 0;
    const Call* head = nullptr;
    for (const Call& call : calls) {
      if (!call.ticket->answer) {
        ASSERT_FALSE(call.stop.stop_requested());
        ASSERT_GT(call.deadline, rig.now());
        if (head == nullptr) head = &call;
      } else if (call.ticket->admitted()) {
        ASSERT_EQ(head, nullptr) << "a call passed one that waits";
        ASSERT_LE(call.ticket->at, call.deadline);
        records.push_back({call.ticket->at / 1ms, call.tokens});
        in_flight += call.ticket->permit() ? 1 : 0;
      }
    }
    const int64_t level = BucketLevel(records, rig.now() / 1ms);
    ASSERT_GE(level, 0);
    ASSERT_LE(in_flight, kSlots);
    ASSERT_EQ(rig->GetStats().in_flight, in_flight);
    ASSERT_TRUE(head == nullptr || head->tokens > level || in_flight == kSlots)
        << "a wake-up was lost at step " << step;
  }
}

// Servers say anything. Whatever it is, the given limit holds and calls go on.
TEST_P(PropertyTest, NoReplyLiftsAGivenLimitOrStopsTheLimiterForGood) {
  Rig rig({.limits = {BucketOf(kLimit)},
           .provider = Providers()[Below(std::ssize(Providers()))]});
  const auto amount = [&] {
    return Below(8) == 0 ? kMaxAmount : Size(1'000'000);
  };
  const auto wait = [&] {
    return Below(16) == 0 ? kForever : 1ms * Size(100'000);
  };
  std::vector<Record> records;
  for (int step = 0; step < 500; ++step) {
    rig.clock->Advance(1ms * Size(300'000));
    const int64_t tokens = Size(kLimit);
    Admission permit = rig.Try(tokens);
    if (!permit.ok()) continue;
    Signal signal = {.reply_class =
                         static_cast<ReplyClass>(Size(kReplyClasses - 1))};
    if (Below(2) == 0) signal.wait = wait();
    for (const Dimension d : kDimensions) {
      if (Below(3) == 0) signal.limits[d].limit = amount();
      if (Below(3) == 0) signal.limits[d].remaining = amount();
      if (Below(3) == 0) signal.limits[d].reset = wait();
    }
    permit->Report(signal);
    if (signal.reply_class != ReplyClass::kOk) continue;
    permit->Settle({.input_tokens = tokens});
    records.push_back({rig.now() / 1ms, tokens});
    ASSERT_GE(BucketLevel(records, rig.now() / 1ms), 0) << "step " << step;
  }
  rig.clock->Advance(49h);
  EXPECT_EQ(rig.Try(1).status(), absl::OkStatus());
}

TEST_P(PropertyTest, ABacklogDrainsAfterAnyRunOfRefusals) {
  for (int round = 0; round < 10; ++round) {
    Options options;
    if (Below(2) == 0) options.tokens_per_minute = 30'000;
    if (Below(4) == 0)
      options.requests_per_minute = Below(2) == 0 ? 60 : kMaxAmount;
    Rig rig(options);
    int answered = 0;
    for (int call = 0; call < 120; ++call) {
      Signal signal;
      if (call < 60 && Below(6) == 0) {
        signal = {.reply_class = ReplyClass::kRateLimited,
                  .wait = 1s * Size(30)};
        if (Below(2) == 0) signal.hit = kDimensions[Below(4)];
      }
      const Cost cost = {.input_tokens = Size(2'000),
                         .max_output_tokens = Size(500)};
      rig->AcquireAsync(cost, {}, [&answered, signal](Admission permit) {
        if (!permit.ok()) return;
        permit->Report(signal);
        ++answered;
      });
    }
    rig.At(30min);
    ASSERT_EQ(answered, 120) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, PropertyTest, ::testing::Range(0, 12));

}  // namespace
}  // namespace limiter::test
