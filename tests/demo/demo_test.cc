#include "limiter/demo/demo.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "absl/strings/str_split.h"
#include "limiter/demo/view.h"

namespace limiter::demo {
namespace {

using namespace std::chrono_literals;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

void Ignore(const State&) {}

constexpr State kEnd = {.requests = 1200,
                        .input_tokens = 5'000'000,
                        .largest_prompt = 123'456,
                        .earliest_possible = 9min,
                        .elapsed = 19min,
                        .limiter = {1200, 0, 9min + 27s, 5'000'000},
                        .backoff = {1190, 4321, 18min, 4'500'000}};

TEST(DemoTest, BothSidesServeTheJobAndNeitherBeatsTheQuota) {
  const State end =
      demo::Run(
          {{.input_tokens = 20'000}, {.input_tokens = kTokensPerMinute + 1}},
          {.quota = 2min, .cut_off = kForever, .speed = 60}, Ignore)
          .value();
  EXPECT_EQ(end.rows_left_out, 1);
  EXPECT_EQ(end.requests, 45);
  EXPECT_NEAR(ToSeconds(end.earliest_possible), 60, 0.001);
  for (const State::Side& side : {end.limiter, end.backoff}) {
    EXPECT_EQ(side.served, end.requests);
    EXPECT_EQ(side.input_tokens, 45 * 20'000);
    EXPECT_GE(side.last_accepted, end.earliest_possible);
  }
  EXPECT_LE(end.limiter.refused, end.backoff.refused / 2);
}

TEST(DemoTest, StopsAtTheCutOff) {
  const State end =
      demo::Run({{.input_tokens = 20'000}},
                {.quota = 24h, .cut_off = 1s, .speed = 60}, Ignore)
          .value();
  EXPECT_LT(end.limiter.served, end.requests);
  EXPECT_LT(end.backoff.served, end.requests);
}

TEST(DemoTest, SaysWhenNoRowFits) {
  const auto end =
      demo::Run({{.input_tokens = kTokensPerMinute + 1}}, {}, Ignore);
  EXPECT_THAT(end.status().ToString(), HasSubstr("over the demo's limit"));
}

TEST(DemoTest, MadeUpTrafficHasLongContextsAmongShortOnes) {
  const sim::Trace trace = MixedTraffic(1);
  const auto above = [&](int64_t tokens) {
    return std::ranges::count_if(
        trace, [&](const auto& row) { return row.input_tokens > tokens; });
  };
  EXPECT_GT(above(50'000), 0);
  EXPECT_LT(above(8000), std::ssize(trace) / 10);
}

TEST(ViewTest, ResultPutsTheSidesNextToEachOther) {
  const std::string text = View({}, View::Style::kLines).Result(kEnd);
  EXPECT_THAT(text, ContainsRegex("served +1,200 +1,190\n"));
  EXPECT_THAT(text, ContainsRegex("lost +0 +10\n"));
  EXPECT_THAT(text, ContainsRegex("429 +0 +4,321\n"));
  EXPECT_THAT(text, ContainsRegex("earliest +1\\.050x +-\n"));
  EXPECT_THAT(text, HasSubstr("not served by 18:00 count as lost"));
}

TEST(ViewTest, PipeGetsPlainLinesOnceAMinute) {
  View view({}, View::Style::kLines);
  std::string text = view.Progress(kEnd);
  EXPECT_THAT(text, HasSubstr("sped up 30 times"));
  EXPECT_EQ(view.Progress({.elapsed = 59s}), "");
  text += view.Progress(kEnd);
  EXPECT_THAT(text, HasSubstr("90% sent 4,321 refused"));
  EXPECT_THAT(text, Not(HasSubstr("\033")));
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    EXPECT_LE(line.size(), 80) << line;
  }
}

}  // namespace
}  // namespace limiter::demo
