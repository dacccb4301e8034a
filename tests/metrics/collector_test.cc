#include "limiter/metrics/collector.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <prometheus/text_serializer.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "limiter/manual_clock.h"
#include "limiter/metrics/families.h"

namespace limiter::metrics {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::Not;

std::string Text(const std::vector<prometheus::MetricFamily>& families) {
  return prometheus::TextSerializer().Serialize(families);
}

auto HasLine(const std::string& line) { return HasSubstr("\n" + line + "\n"); }

std::shared_ptr<Limiter> Make(Options options) {
  return Limiter::Create(std::move(options)).value();
}

// With every optional series.
Stats Busy() {
  const LimitStats limit = {{Dimension::kTokens, 900}, true, -5};
  return {.limits = {limit, {{Dimension::kTokens, 700}, true, 20}},
          .shared = SharedStats{absl::UnavailableError("gone"), 3, {limit}},
          .max_in_flight = 4};
}

const std::vector<std::string>& OddNames() {
  static const std::vector<std::string> names = {"",
                                                 "a\"b",
                                                 "a\\",
                                                 "a\nb 1\n# TYPE x gauge",
                                                 "a\r\t\x1b[2J",
                                                 "{a=\"b\"},",
                                                 "模型/🙂",
                                                 "a\0b"s,
                                                 "\xff",
                                                 "\\xff",
                                                 "\xfe",
                                                 "\xc0\xaf",
                                                 "\xed\xa0\x80",
                                                 "\xf4\x90\x80\x80",
                                                 "\xe6\xa8",
                                                 std::string(10'000, 'x')};
  return names;
}

TEST(CollectorTest, ShowsLimitsQueueOutcomesAndBreaker) {
  const auto clock = std::make_shared<ManualClock>();
  const auto gate =
      Make({.limits = {{Dimension::kRequests, 2, 1s, Enforcement::kBucket}},
            .headroom = 0,
            .ramp_up = false,
            .clock = clock});
  Collector collector;
  collector.Add("chat", gate);
  Admission first = gate->TryAcquire({});
  Admission second = gate->TryAcquire({});
  gate->AcquireAsync({}, {}, [](Admission) {});
  std::string text = Text(collector.Collect());
  const std::string labels =
      R"({pool="chat",dimension="requests",window="1s",source="configured",scope="process"})";
  EXPECT_THAT(text, HasLine("limiter_limit" + labels + " 2"));
  EXPECT_THAT(text, HasLine("limiter_available" + labels + " 0"));
  EXPECT_THAT(text, HasLine(R"(limiter_waiting_calls{pool="chat"} 1)"));
  EXPECT_THAT(text, HasLine(R"(limiter_in_flight_calls{pool="chat"} 2)"));
  EXPECT_THAT(
      text,
      HasLine(R"(limiter_breaker_open{pool="chat",reason="spend_cap"} 0)"));

  clock->Advance(500ms);
  first->Report(200, {{"x-ratelimit-limit-tokens", "9000"},
                      {"x-ratelimit-remaining-tokens", "8000"}});
  first->Settle({});
  second->Report({.reply_class = ReplyClass::kSpendCap});
  text = Text(collector.Collect());
  EXPECT_THAT(
      text,
      HasLine(R"(limiter_limit{pool="chat",dimension="tokens",window="1m",)"
              R"(source="learned",scope="process"} 9000)"));
  EXPECT_THAT(text, HasLine(R"(limiter_wait_seconds_sum{pool="chat"} 0.5)"));
  EXPECT_THAT(text, HasLine(R"(limiter_wait_seconds_count{pool="chat"} 1)"));
  EXPECT_THAT(text,
              HasLine(R"(limiter_replies_total{pool="chat",class="ok"} 1)"));
  EXPECT_THAT(
      text,
      HasLine(R"(limiter_replies_total{pool="chat",class="spend_cap"} 1)"));
  EXPECT_THAT(
      text,
      HasLine(R"(limiter_breaker_open{pool="chat",reason="spend_cap"} 1)"));
}

TEST(CollectorTest, FollowsPoolsAndKeepsNothingAlive) {
  std::shared_ptr<Pools> pools = Pools::Create().value();
  Collector collector;
  collector.Add(pools);
  collector.Add(pools);
  collector.Add("gone", Make({}));
  EXPECT_TRUE(collector.Collect().empty());

  ASSERT_TRUE(
      pools->Get(PoolKey::Label("team"), "small").value()->TryAcquire({}).ok());
  const auto families = collector.Collect();
  EXPECT_THAT(Text(families),
              HasLine(R"(limiter_admitted_total{pool="team/small"} 1)"));
  EXPECT_EQ(families.front().metric.size(), 1);
  pools.reset();
  EXPECT_TRUE(collector.Collect().empty());
}

TEST(FamiliesTest, ShowsTheLowerOfTwoLearnedLimitsAndTheSharedQuota) {
  internal::Families families;
  families.Add("p", Busy());
  const std::string text = Text(std::move(families).Take());
  const std::string labels =
      R"({pool="p",dimension="tokens",window="1m",source="learned",)";
  EXPECT_THAT(text,
              HasLine("limiter_limit" + labels + R"(scope="process"} 700)"));
  EXPECT_THAT(text, Not(HasSubstr(R"(scope="process"} 900)")));
  EXPECT_THAT(text,
              HasLine("limiter_available" + labels + R"(scope="shared"} -5)"));
  EXPECT_THAT(text, HasLine(R"(limiter_shared_up{pool="p"} 0)"));
}

TEST(FamiliesTest, OddNamesStayDistinctAndTextStaysAsItIs) {
  internal::Families families;
  for (const std::string& name : OddNames()) families.Add(name, {});
  const auto taken = std::move(families).Take();
  std::set<std::string> labels;
  for (const auto& series : taken.front().metric)
    labels.insert(series.label[0].value);
  EXPECT_EQ(labels.size(), OddNames().size());
  EXPECT_THAT(labels, testing::IsSupersetOf(
                          {"模型/🙂", "a\"b", "\\xff", "\\xed\\xa0\\x80"}));
}

TEST(FamiliesTest, PromtoolAcceptsEverySeriesUnderOddNames) {
  if (std::system("command -v promtool >/dev/null") != 0) {
    GTEST_SKIP() << "promtool is not on the PATH";
  }
  internal::Families families;
  for (const std::string& name : OddNames()) families.Add(name, Busy());
  const std::string text = Text(std::move(families).Take());
  FILE* const promtool = popen("promtool check metrics", "w");
  ASSERT_NE(promtool, nullptr);
  EXPECT_EQ(std::fwrite(text.data(), 1, text.size(), promtool), text.size());
  EXPECT_EQ(pclose(promtool), 0);
}

}  // namespace
}  // namespace limiter::metrics
