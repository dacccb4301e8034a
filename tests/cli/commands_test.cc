// The commands that need no server, run as a user runs them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace limiter {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string Quoted(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

// What it prints: on standard output if it succeeds, and else on standard
// error.
std::string Limiter(const std::string& arguments, const std::string& input = "",
                    int expected_status = 0) {
  const std::string command = absl::StrCat(
      "printf %s ", Quoted(input), " | ", Quoted(LIMITER_PROGRAM), " ",
      arguments, expected_status == 0 ? "" : " 2>&1 >/dev/null");
  FILE* pipe = popen(command.c_str(), "r");
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;)
    output += static_cast<char>(c);
  const int status = pclose(pipe);
  EXPECT_EQ(WEXITSTATUS(status), expected_status) << command;
  return output;
}

TEST(ExplainTest, EverySampleReplyGetsItsExpectedReading) {
  std::ifstream file(LIMITER_REPLIES);
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    const auto sample = nlohmann::json::parse(line);
    const bool http2 = count % 2 == 0;
    const char* end = count % 3 == 0 ? "\n" : "\r\n";
    std::string reply =
        absl::StrCat(http2 ? "HTTP/2 " : "HTTP/1.1 ", sample["status"].dump(),
                     http2 ? " " : " Some Reason", end);
    for (const auto& header : sample["headers"]) {
      absl::StrAppend(&reply, header[0].get<std::string>(), ": ",
                      header[1].get<std::string>(), end);
    }
    absl::StrAppend(&reply, end, sample["body"].get<std::string>());
    const std::string output = Limiter(
        absl::StrCat("explain --json --provider ", Quoted(sample["provider"]),
                     " --now ", Quoted(sample["now"])),
        reply);
    EXPECT_EQ(nlohmann::json::parse(output), sample["expect"]) << sample["id"];
  }
  EXPECT_EQ(count, 78);
}

TEST(ExplainTest, OnlyTheLastReplyCounts) {
  EXPECT_EQ(
      Limiter("explain --json",
              "\xEF\xBB\xBF\nHTTP/1.1 200 Connection established\r\n\r\n"
              "HTTP/1.1 100 Continue\r\n\r\n"
              "HTTP/2 307\r\nretry-after: 9\r\n\r\n"
              "HTTP/2 429\r\n{\"error\":{\"code\":\"insufficient_quota\"}}"),
      "{\"class\":\"spend_cap\",\"wait_ms\":null}\n");
}

TEST(ExplainTest, SaysWhatItMeansWhatBindsAndWhatToDo) {
  EXPECT_THAT(
      Limiter("explain",
              "HTTP/2 429\nretry-after: 1.5\nretry-after-ms: \x1b[2J\n\n"
              "Rate limit reached on tokens per min: Limit 30000, Used 30000"),
      AllOf(HasSubstr("rate_limited (HTTP 429)"),
            HasSubstr("30000 tokens per minute"),
            HasSubstr("Wait at least 1.5s"), HasSubstr("breaks RFC 9110"),
            HasSubstr("\"?[2J\"")));
}

TEST(ExplainTest, BadInputIsRefusedWithItsCause) {
  EXPECT_THAT(Limiter("explain", "{}", 2), HasSubstr("curl -i"));
  EXPECT_THAT(Limiter("explain", "HTTP/1.1 100 Continue\n\n", 2),
              HasSubstr("no final status"));
  EXPECT_THAT(Limiter("explain no-such-file", "", 2), HasSubstr("cannot open"));
  EXPECT_THAT(Limiter("explain --provider x", "", 2), HasSubstr("anthropic"));
}

TEST(RetryAfterCommandTest, PrintsTheWaitAndItsTarget) {
  const std::string rest =
      R"(", "wait_seconds": 120, "target_utc": "2026-10-24T00:02:00Z", )"
      R"("action": "inspect_only_no_sleep_no_request"})"
      "\n";
  EXPECT_EQ(Limiter("retry-after 120 --now 2026-10-24T02:00:00+02:00"),
            R"({"kind": "delay-seconds)" + rest);
  EXPECT_EQ(Limiter("retry-after 'Sat, 24 Oct 2026 00:02:00 GMT' "
                    "--now 2026-10-24T00:00:00.000001Z"),
            R"({"kind": "http-date)" + rest);
  EXPECT_THAT(Limiter("retry-after 99999999999999999999999"),
              HasSubstr(R"("target_utc": null)"));
}

TEST(RetryAfterCommandTest, AnInvalidValueOrTimeExitsWithTwo) {
  for (const char* value : {"-1", "1.5", "", "Fri, 24 Oct 2026 00:02:00 GMT"}) {
    EXPECT_THAT(Limiter("retry-after " + Quoted(value), "", 2),
                StartsWith("INVALID_RETRY_AFTER: "));
  }
  EXPECT_THAT(Limiter("retry-after 1 --now 2026-10-24T00:00:00", "", 2),
              HasSubstr("no UTC offset"));
}

TEST(EstimateCommandTest, PrintsTheTokensOfAText) {
  const std::string text = "The ferry leaves the harbour at six each morning.";
  const std::string count = Limiter("estimate", text);
  EXPECT_THAT(count, ContainsRegex("^(9|1[0-2])\n$"));
  EXPECT_EQ(Limiter("estimate /dev/stdin", text), count);
  EXPECT_EQ(Limiter("estimate -", "\xEF\xBB\xBF" + text), count);
  EXPECT_EQ(Limiter("estimate"), "0\n");
}

TEST(EstimateCommandTest, PrintsTheCostOfARequest) {
  EXPECT_THAT(Limiter("estimate --request",
                      R"({"messages":[{"role":"user","content":"Hi"}],)"
                      R"("max_tokens":50,"n":2})"),
              AllOf(StartsWith(R"({"input_tokens":)"),
                    HasSubstr(R"("max_output_tokens":50,)"),
                    HasSubstr(R"("choices":2})")));
  EXPECT_THAT(Limiter("estimate --request --model text-embedding-3-small",
                      R"({"input":"Hi"})"),
              HasSubstr(R"("max_output_tokens":0,)"));
}

TEST(EstimateCommandTest, BadInputIsRefusedWithItsCause) {
  EXPECT_THAT(Limiter("estimate", "\xFF\xFEhi", 2), HasSubstr("UTF-16"));
  EXPECT_THAT(Limiter("estimate missing.txt", "", 2),
              HasSubstr("cannot open missing.txt"));
  EXPECT_THAT(Limiter("estimate --request", "{\"input\":\n  oops}", 2),
              HasSubstr("line 2, column 3"));
}

TEST(PlanCommandTest, SaysWhatWouldFit) {
  EXPECT_THAT(
      Limiter("plan --attempt 2 --base 2 --factor 2 --retries 3 --budget 15"),
      ContainsRegex("14 s.*20 s.*22 s.*does not fit the budget of 15 s.*would "
                    "fit: 2 retries"));
}

TEST(PlanCommandTest, FindsTheLargestPolicyForABudget) {
  EXPECT_THAT(
      Limiter("plan --attempt 2 --ttft 800ms --factor 2 --budget 30 --json"),
      ContainsRegex(R"("retries":3,.*"fits_budget":true)"));
}

TEST(PlanCommandTest, FlagsATotalAboveTheGatewaysTimeout) {
  EXPECT_THAT(Limiter("plan --attempt 30 --retries 1"),
              HasSubstr("above the gateway's timeout of 60 s"));
}

std::string Simulate(const std::string& flags, int expected_status = 0) {
  return Limiter("simulate " + flags + " " + Quoted(LIMITER_TRACE), "",
                 expected_status);
}

TEST(SimulateCommandTest, PlaysEveryStrategy) {
  EXPECT_THAT(Simulate(""),
              ContainsRegex("limiter +2000 +0 +0 .*backoff +2000.*static "
                            "bucket +2000.*halving +2000.*CUBIC +2000"));
}

TEST(SimulateCommandTest, DrawsAPlot) {
  EXPECT_THAT(
      Simulate("--server bare --given 0 --minutes 3 --plot /dev/stdout"),
      ContainsRegex("<svg .*learned limit.*429s.*</svg>"));
}

TEST(SimulateCommandTest, SetsAsideWhatNeverFits) {
  EXPECT_THAT(Simulate("--tpm 6000 --minutes 30 --no-rivals"),
              ContainsRegex("neither served nor lost: [1-9]"));
}

TEST(FlagsTest, ATimeIsSecondsOrHasAUnit) {
  const std::string flags = "--minutes 2 --no-rivals --reply-time ";
  EXPECT_EQ(Simulate(flags + "0.5,120"), Simulate(flags + "500ms,2m"));
  EXPECT_NE(Simulate(flags + "0.5,120"), Simulate(flags + "0.5"));
}

TEST(FlagsTest, ABadValueIsNamed) {
  EXPECT_THAT(Limiter("plan --attempt 2 --factor 0.5", "", 2),
              HasSubstr("factor must be at least 1"));
  EXPECT_THAT(Simulate("--neighbour 2", 2),
              HasSubstr("share is 2; it must be from 0 to 0.99"));
  for (const std::string time : {"nan", "inf", "-1", "1h30", "0"}) {
    EXPECT_THAT(
        Limiter("run --dry-run --url http://127.0.0.1 --give-up-after=" + time,
                "", 2),
        HasSubstr("expected a time"));
  }
}

}  // namespace
}  // namespace limiter
