// `limiter explain` and `limiter retry-after`, run as a user runs them.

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
      "{\"class\": \"spend_cap\", \"wait_ms\": null}\n");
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

}  // namespace
}  // namespace limiter
