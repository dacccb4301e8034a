#include "limiter/sim/trace.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"
#include "limiter/sim/traffic.h"
#include "limiter/sim/workload.h"

namespace limiter::sim {
namespace {

using namespace std::literals;  // NOLINT(google-build-using-namespace)

TEST(TraceTest, ReadsAFileHoweverItWasSaved) {
  const Trace expected = {{0ms, 1200, 30}, {250ms, 7, 0}};
  for (const std::string_view text : {
           "arrival_ms,input_tokens,output_tokens\n0,1200,30\n250,7,0\n",
           "\xEF\xBB\xBF"
           "arrival_ms,input_tokens,output_tokens\r\n0,1200,30\r\n250,7,0",
           "arrival_ms;input_tokens;output_tokens\r0;1200;30\r\r;;\r250;7;0\r",
           "Traffic in May\n\nOutput Tokens\tModel\tInputTokens\tARRIVAL_MS\n"
           "30\ta,b\t1200\t0\n# a note\n0\t\t7\t250\n",
           "\"arrival_ms\",\"input_tokens\",\"output_tokens\",\n"
           " 0 ,\"1200\",30.0,\n250,7,0,\n",
           // Unix times, out of order, from two files that were joined.
           "arrival_ms,input_tokens,output_tokens\n1800000000250,7,0\n"
           "arrival_ms,input_tokens,output_tokens\n1800000000000,1200,30\n",
       }) {
    const absl::StatusOr<Trace> trace = ParseTrace(text);
    ASSERT_TRUE(trace.ok()) << trace.status() << " in\n" << text;
    EXPECT_EQ(*trace, expected) << text;
  }
}

TEST(TraceTest, RowsWithoutTimesKeepTheirOrder) {
  EXPECT_EQ(*ParseTrace("input_tokens,output_tokens\n9,1\n2,3\n"),
            Trace({{0s, 9, 1}, {0s, 2, 3}}));
}

TEST(TraceTest, ErrorsNameTheLineAndTheCause) {
  const std::string header = "arrival_ms,input_tokens,output_tokens\n";
  const std::pair<std::string, const char*> faults[] = {
      {"", "no header line"},
      {"0,1200,30\n", "no header line"},
      {header, "no rows"},
      {"a\0r\0"s, "UTF-16"},
      {header + "0,1,1\n0,-4,1\n",
       "line 3 of the trace: input_tokens is \"-4\""},
      {header + "0,1.200,1\n", "thousands separator"},
      {header + "0,\"1,200\",1\n", "thousands separator"},
      {header + "0,1,200,1\n", "4 fields"},
      {header + "0,1\n", "output_tokens is \"\""},
      {header + "0,1,1e99\n", "\"1e99\""},
      {header + "#N/A,1,1\n", "arrival_ms is \"#N/A\""},
      {header + "nan,1,1\n", "arrival_ms is \"nan\""},
      {header + "0,\x1b[2J,1\n", "\"\\x1b[2J\""}};
  for (const auto& [text, cause] : faults) {
    const std::string message(ParseTrace(text).status().message());
    EXPECT_NE(message.find(cause), std::string::npos)
        << message << " lacks " << cause;
  }
}

ServerOptions Bucket() { return {.limits = {.tokens_per_minute = 60'000}}; }

TEST(WorkloadTest, LoopsTheTraceUntilTheQuotaIsUsed) {
  const Workload job =
      *MakeWorkload({{0s, 900, 500}}, Bucket(),
                    {.quota = 3min, .max_output_tokens = 100}, /*seed=*/1);
  ASSERT_EQ(job.size(), 180);
  EXPECT_EQ(job.back().call.output_tokens, 100);
  // The first minute's quota is there at the start.
  EXPECT_NEAR(ToSeconds(EarliestFinish(job, Bucket())), 120, 1e-3);
}

TEST(WorkloadTest, EstimatesAndReplyTimesFillTheirRanges) {
  const Workload job =
      *MakeWorkload(Trace(2000, {0s, 1000, 1}), Bucket(), {}, /*seed=*/1);
  const auto [low, high] =
      std::ranges::minmax(job, {}, &Request::estimated_input_tokens);
  EXPECT_EQ(low.estimated_input_tokens, 900);
  EXPECT_EQ(high.estimated_input_tokens, 1100);
  const auto faster_than = [&](Duration time) {
    return std::ranges::count_if(job, [time](const Request& request) {
      return request.call.reply_time < time;
    });
  };
  EXPECT_EQ(faster_than(300ms), 0);
  EXPECT_NEAR(faster_than(3s), 1000, 100);
  EXPECT_EQ(faster_than(30s), 2000);
}

TEST(WorkloadTest, EarliestFinishAwaitsArrivalsAndSkipsWhatNeverFits) {
  const Trace trace = {{0s, 10, 1}, {40s, 10, 1}, {90s, 70'000, 1}};
  const Workload job = *MakeWorkload(trace, Bucket(), {.timed = true}, 1);
  EXPECT_EQ(EarliestFinish(job, Bucket()), 40s);
}

TEST(WorkloadTest, NoFinishIsPossibleIfANeighbourLeavesNoRoom) {
  ServerOptions server = Bucket();
  server.counting = Counting::kRolling;
  server.neighbour.share = 0.5;
  const Workload job = {{.ready = 2min, .call = {.input_tokens = 40'000}}};
  EXPECT_EQ(EarliestFinish(job, server), kForever);
}

TEST(WorkloadTest, RefusesArrivalsInTheWrongUnit) {
  const Trace trace = {{0s, 1, 1}, {24h * 400, 1, 1}};
  EXPECT_NE(MakeWorkload(trace, Bucket(), {.timed = true}, 1)
                .status()
                .ToString()
                .find("milliseconds?"),
            std::string::npos);
}

TEST(TrafficTest, IsDecidedByItsSeedAndIncludesLongContexts) {
  const Trace trace = GenerateTrace(Traffic::kLongContext, 1);
  EXPECT_EQ(trace, GenerateTrace(Traffic::kLongContext, 1));
  EXPECT_NE(trace, GenerateTrace(Traffic::kLongContext, 2));
  EXPECT_GT(std::ranges::max(trace, {}, &TraceRow::input_tokens).input_tokens,
            100'000);
}

}  // namespace
}  // namespace limiter::sim
