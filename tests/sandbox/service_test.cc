#include "limiter/sandbox/service.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "limiter/bodies/reply.h"
#include "limiter/sandbox/requests.h"
#include "limiter/sandbox/text.h"

namespace limiter::sandbox {
namespace {

using namespace std::chrono_literals;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::Not;
using Json = nlohmann::json;
using Headers = decltype(HttpRequest::headers);

constexpr Instant kStart = Instant(1h);
constexpr absl::Time kDate = absl::FromUnixSeconds(1'800'000'000);
constexpr sim::Call kCall = {
    .input_tokens = 1000, .max_output_tokens = 200, .output_tokens = 50};

std::string BodyOf(const HttpReply& reply) {
  std::string body;
  for (const HttpReply::Part& part : reply.parts) body += part.bytes;
  return body;
}

// Change `options` before the first call.
class ServiceTest : public testing::Test {
 protected:
  HttpReply Send(const Post& post, Instant now = kStart, Headers headers = {}) {
    if (!service_) service_.emplace(options, kStart, kDate);
    const std::string_view target = post.path;
    const std::string_view path = target.substr(0, target.find('?'));
    return service_->Respond(
        {.path = path,
         .query = path == target ? "" : target.substr(path.size() + 1),
         .headers = std::move(headers),
         .body = post.body},
        now);
  }

  Post Plain(const sim::Call& call = kCall) {
    return PostFor(options.dialect, ++number_, call);
  }

  Post Streamed() {
    Post post = Plain();
    post.path = absl::StrReplaceAll(
        post.path, {{":generateContent", ":streamGenerateContent?alt=sse"},
                    {"/converse", "/converse-stream"}});
    post.body.insert(
        1, R"("stream":true,"stream_options":{"include_usage":true},)");
    return post;
  }

  const SandboxStats& stats() const { return service_->stats(); }

  SandboxOptions options = *PresetOptions("openai");

 private:
  std::optional<Service> service_;
  int number_ = 0;
};

// The library's reader was written apart from the sandbox, so each checks the
// other. scripts/check-sdks asks the providers' own clients.
class DialectTest : public ServiceTest,
                    public testing::WithParamInterface<const char*> {
 protected:
  DialectTest() { options = *PresetOptions(GetParam()); }

  static Signal Read(const HttpReply& reply) {
    return ReadReply(reply.status, reply.headers, BodyOf(reply),
                     FindProvider(GetParam()).value(), {}, kDate);
  }

  static void ExpectServed(const HttpReply& reply) {
    const Signal signal = Read(reply);
    EXPECT_EQ(Name(signal.reply_class), "ok") << BodyOf(reply);
    EXPECT_EQ(signal.body, BodyState::kWhole);
    ASSERT_TRUE(signal.usage.has_value());
    EXPECT_EQ(signal.usage->input_tokens, kCall.input_tokens);
    EXPECT_EQ(signal.usage->output_tokens, kCall.output_tokens);
  }

  static std::string ClassOfError(const HttpReply& reply) {
    EXPECT_TRUE(Json::accept(BodyOf(reply))) << BodyOf(reply);
    return std::string(Name(Read(reply).reply_class));
  }

  // As each provider's SDK sends them.
  Headers Credentials(std::string_view key, std::string_view bearer) const {
    switch (options.dialect) {
      case Dialect::kAnthropic:
        return {{"x-api-key", key}, {"anthropic-version", "2023-06-01"}};
      case Dialect::kAzure:
        return {{"api-key", key}};
      case Dialect::kGemini:
        return {{"x-goog-api-key", key}};
      default:
        return {{"authorization", bearer}};
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Sandbox, DialectTest,
                         testing::Values("openai", "azure", "anthropic",
                                         "gemini", "bedrock"),
                         [](const auto& test) { return test.param; });

TEST_P(DialectTest, PlainReplyIsJsonWithTheCallsUsage) {
  const HttpReply reply = Send(Plain());
  EXPECT_TRUE(Json::accept(BodyOf(reply)));
  EXPECT_THAT(BodyOf(reply), HasSubstr(Filler(kCall.output_tokens)));
  ExpectServed(reply);
}

TEST_P(DialectTest, StreamIsSpreadOverTheReplyTime) {
  options.fastest_reply = options.slowest_reply = 10s;
  const HttpReply reply = Send(Streamed());
  ExpectServed(reply);
  EXPECT_GT(reply.parts.size(), 3);
  EXPECT_NEAR(ToSeconds(reply.parts.front().at - kStart), 1, 1e-6);
  EXPECT_NEAR(ToSeconds(reply.parts.back().at - kStart), 10, 1e-6);
}

TEST_P(DialectTest, RefusesOverTheLimitUntilItRefills) {
  options.server.limits.requests_per_minute = 1;
  ExpectServed(Send(Plain()));
  const HttpReply refusal = Send(Plain());
  EXPECT_EQ(refusal.status, 429);
  EXPECT_EQ(ClassOfError(refusal), "rate_limited");
  ExpectServed(Send(Plain(), kStart + 121s));
  EXPECT_EQ(stats().served, 2);
  EXPECT_EQ(stats().refused, 1);
}

TEST_P(DialectTest, SpendCapStaysOnceReached) {
  options.faults.spend_cap_after = 1;
  ExpectServed(Send(Plain()));
  EXPECT_EQ(ClassOfError(Send(Plain())), "spend_cap");
  EXPECT_EQ(ClassOfError(Send(Plain(), kStart + 24h)), "spend_cap");
}

TEST_P(DialectTest, OutageCanBeRetriedAndIsNotCharged) {
  options.faults.outage = 1;
  for (int i = 0; i < 2; ++i) {
    const HttpReply reply = Send(Plain());
    EXPECT_GE(reply.status, 500);
    EXPECT_THAT(ClassOfError(reply), AnyOf("overloaded", "retryable_error"));
  }
  EXPECT_EQ(stats().failed, 2);
  EXPECT_EQ(stats().input_tokens, 0);
}

TEST_P(DialectTest, StreamErrorFollowsA200) {
  options.faults.stream_error = 1;
  const HttpReply reply = Send(Streamed());
  EXPECT_EQ(reply.status, 200);
  EXPECT_EQ(Name(Read(reply).reply_class), "overloaded");
  ExpectServed(Send(Plain()));
}

TEST_P(DialectTest, TruncatedRepliesLackTheirEnd) {
  options.faults.truncate = 1;
  for (const Post& post : {Plain(), Streamed()}) {
    const HttpReply reply = Send(post);
    EXPECT_TRUE(reply.hang_up.has_value());
    EXPECT_NE(BodyOf(reply), "");
    EXPECT_EQ(Read(reply).body, BodyState::kTruncated);
  }
  EXPECT_EQ(stats().broken, 2);
}

TEST_P(DialectTest, InsistsOnTheKeyInTheProvidersHeader) {
  options.api_key = "right";
  ExpectServed(Send(Plain(), kStart, Credentials("right", "Bearer right")));
  const Headers misplaced = {{"key", "right"}, {"authorization", "right"}};
  for (const Headers& headers :
       {Headers(), misplaced, Credentials("wrong", "Bearer wrong")}) {
    const HttpReply reply = Send(Plain(), kStart, headers);
    EXPECT_EQ(ClassOfError(reply), "fatal_error");
    EXPECT_THAT(BodyOf(reply),
                Not(AnyOf(HasSubstr("right"), HasSubstr("wrong"))));
  }
  EXPECT_EQ(stats().rejected, 3);
}

TEST_P(DialectTest, RejectsBadPathsAndBodies) {
  const HttpReply lost = Send({"/v2/\"nothing\"", Plain().body});
  EXPECT_EQ(lost.status, 404);
  EXPECT_EQ(ClassOfError(lost), "fatal_error");
  for (const char* body : {"", "{", "[]", "{}", R"({"model":"m"})"}) {
    const HttpReply reply = Send({Plain().path, body});
    EXPECT_EQ(reply.status, 400) << body;
    EXPECT_EQ(ClassOfError(reply), "fatal_error");
  }
}

TEST_P(DialectTest, PrintedJobCostsWhatItsWorkloadDoes) {
  std::stringstream job;
  ASSERT_TRUE(
      WriteJob(options.dialect, {{.call = kCall}, {.call = kCall}}, job).ok());
  for (std::string line; std::getline(job, line);) {
    const Json row = Json::parse(line);
    ExpectServed(options.dialect == Dialect::kAnthropic
                     ? Send({"/v1/messages", row.at("params").dump()})
                     : Send({row.at("url"), row.at("body").dump()}));
  }
  EXPECT_EQ(stats().served, 2);
  EXPECT_EQ(stats().duplicates, 0);
}

TEST_F(ServiceTest, AnthropicInsistsOnItsVersion) {
  options = *PresetOptions("anthropic");
  options.api_key = "k";
  EXPECT_THAT(BodyOf(Send(Plain(), kStart, {{"x-api-key", "k"}})),
              HasSubstr("anthropic-version"));
}

TEST_F(ServiceTest, AnthropicAlsoTakesABearerKey) {
  options = *PresetOptions("anthropic");
  options.api_key = "k";
  const Headers headers = {{"authorization", "Bearer k"},
                           {"anthropic-version", "2023-06-01"}};
  EXPECT_EQ(Send(Plain(), kStart, headers).status, 200);
}

TEST_F(ServiceTest, AzureInsistsOnItsVersionExceptUnderV1) {
  options = *PresetOptions("azure");
  options.api_key = "k";
  const auto status = [&](const char* path) {
    return Send({path, Plain().body}, kStart, {{"api-key", "k"}}).status;
  };
  EXPECT_EQ(status("/openai/deployments/d/chat/completions"), 404);
  EXPECT_EQ(status("/openai/v1/chat/completions"), 200);
}

TEST_F(ServiceTest, EachModelHasItsOwnQuota) {
  options.server.limits.requests_per_minute = 1;
  Post other = Plain();
  other.body = absl::StrReplaceAll(other.body, {{"gpt-4o", "o3"}});
  EXPECT_EQ(Send(Plain()).status, 200);
  EXPECT_EQ(Send(other).status, 200);
  EXPECT_EQ(Send(other).status, 429);
}

TEST_F(ServiceTest, CallAboveTheWholeLimitIsTooLarge) {
  options.server.limits.tokens_per_minute = kCall.input_tokens - 1;
  EXPECT_THAT(BodyOf(Send(Plain())), HasSubstr("Request too large"));
}

TEST_F(ServiceTest, OutputStopsAtTheCallsLimit) {
  const Json reply = Json::parse(BodyOf(Send(Plain(
      {.input_tokens = 50, .max_output_tokens = 5, .output_tokens = 9}))));
  EXPECT_EQ(reply.at("usage").at("completion_tokens"), 5);
  EXPECT_EQ(reply.at("choices").at(0).at("finish_reason"), "length");
}

TEST_F(ServiceTest, RejectsCountsAndNamesThatItCannotServe) {
  for (const std::string field :
       {R"("model":"m","max_tokens":-1)", R"("model":"m","max_tokens":1e18)",
        R"("model":"m","n":129)", R"("model":"a\"b")", R"("model":7)"}) {
    EXPECT_EQ(Send({Plain().path, R"({"messages":[],)" + field + "}"}).status,
              400)
        << field;
  }
}

TEST_F(ServiceTest, DroppedCallGetsNothingAndStaysCharged) {
  options.faults.drop = 1;
  options.server.limits.requests_per_minute = 1;
  const HttpReply reply = Send(Plain());
  EXPECT_TRUE(reply.parts.empty());
  EXPECT_EQ(reply.hang_up, kStart);
  EXPECT_EQ(Send(Plain()).status, 429);
}

TEST_F(ServiceTest, StalledReplyIsCutAfterTheStallTime) {
  options.faults = {.stall = 1, .stall_time = 90s};
  const HttpReply plain = Send(Plain());
  EXPECT_TRUE(plain.parts.empty());
  EXPECT_EQ(plain.hang_up, kStart + 90s);
  const HttpReply stream = Send(Streamed());
  EXPECT_THAT(BodyOf(stream), HasSubstr("river"));
  EXPECT_THAT(BodyOf(stream), Not(HasSubstr("[DONE]")));
  EXPECT_EQ(stream.hang_up, kStart + 90s);
}

TEST_F(ServiceTest, FaultsStrikeTheirShareOfCalls) {
  options.faults = {.drop = 0.1, .truncate = 0.2};
  int dropped = 0;
  for (int i = 0; i < 2000; ++i) dropped += Send(Plain()).parts.empty() ? 1 : 0;
  EXPECT_NEAR(dropped, 200, 50);
  EXPECT_NEAR(static_cast<double>(stats().broken), 600, 80);
}

TEST_F(ServiceTest, StatisticsShowDuplicatesAndLostTime) {
  options.server.limits.requests_per_minute = 1;
  const Post post = Plain();
  Send(post, kStart + 10s);
  Send(post, kStart + 100s);
  const Json json = Json::parse(ToJson(stats()));
  EXPECT_EQ(json.at("duplicates"), 1);
  EXPECT_EQ(json.at("input_tokens"), 2 * kCall.input_tokens);
  EXPECT_EQ(json.at("first_accepted_s"), 10);
  EXPECT_EQ(json.at("last_accepted_s"), 100);
  EXPECT_EQ(json.at("earliest_possible_s"), 70);
}

TEST(SandboxOptionsTest, ErrorNamesTheValue) {
  const auto message = [](const SandboxOptions& options) {
    return std::string(Validate(options).message());
  };
  EXPECT_THAT(message({.faults = {.drop = 1.5}}), HasSubstr("1.5"));
  EXPECT_THAT(message({.faults = {.drop = NAN}}), HasSubstr("nan"));
  EXPECT_THAT(message({.faults = {.drop = 0.6, .stall = 0.6}}),
              HasSubstr("1.2"));
  EXPECT_THAT(message({.fastest_reply = 7s, .slowest_reply = 1s}),
              HasSubstr("7"));
  EXPECT_THAT(message({.port = 70'000}), HasSubstr("70000"));
}

}  // namespace
}  // namespace limiter::sandbox
