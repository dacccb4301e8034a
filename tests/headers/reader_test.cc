#include "limiter/headers/reader.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "limiter/headers/retry_after.h"

namespace {
thread_local int allocations = 0;
}  // namespace

void* operator new(size_t size, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(size);
}
void* operator new(size_t size) { return operator new(size, std::nothrow); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace limiter {
namespace {

using namespace std::chrono_literals;
using enum ReplyClass;
using Headers = std::vector<std::pair<std::string, std::string>>;

absl::Time At(std::string_view time) { return ParseRfc3339(time).value(); }

Signal Read(int status, const Headers& headers,
            std::string_view provider = "generic") {
  return ReadHeaders(status, headers, FindProvider(provider).value(),
                     At("2027-01-02T12:00:00Z"));
}

Signal Refusal(const ErrorReport& error, const Provider& provider = {},
               std::string_view now = "2027-01-02T12:00:00Z") {
  HeaderReader reader(provider, At(now));
  reader.Start(429);
  return reader.Finish(error);
}

TEST(HeaderReaderTest, AStatusAloneHasAClass) {
  for (const auto& [status, expected] : {std::pair{200, kOk},
                                         {302, kFatalError},
                                         {401, kFatalError},
                                         {402, kSpendCap},
                                         {408, kRetryableError},
                                         {413, kTooLarge},
                                         {429, kRateLimited},
                                         {500, kRetryableError},
                                         {503, kOverloaded},
                                         {529, kOverloaded},
                                         {0, kRetryableError}}) {
    EXPECT_EQ(Read(status, {}).reply_class, expected) << status;
  }
}

TEST(HeaderReaderTest, ABare429IsNeverASpendCap) {
  for (const Provider& provider : Providers()) {
    const Signal signal = Read(429, {}, provider.name);
    EXPECT_EQ(signal.reply_class, kRateLimited) << provider.name;
    EXPECT_FALSE(signal.explained) << provider.name;
  }
}

TEST(HeaderReaderTest, PairsAndRawLinesGiveTheSameSignal) {
  const Signal pairs = ReadHeaders(
      429, {{"Retry-After", "20"}, {"X-RateLimit-Remaining-Tokens", "0"}});
  EXPECT_EQ(pairs.wait, 20s);
  EXPECT_EQ(pairs.hit, Dimension::kTokens);
  const std::multimap<std::string, const char*> map = {
      {"RETRY-AFTER", "20"}, {"x-ratelimit-remaining-tokens", " 0"}};
  EXPECT_EQ(ReadHeaders(429, map), pairs);

  HeaderReader reader;
  for (const char* line : {"HTTP/1.1 307 Moved\r\n", "Retry-After: 99\r\n",
                           "\r\n", "HTTP/2 429 \r\n", "retry-after:20\r\n",
                           "x-ratelimit-remaining-tokens: 0\r\n", "\r\n"}) {
    reader.AddLine(line);
  }
  EXPECT_EQ(reader.Finish(), pairs);
}

TEST(HeaderReaderTest, ReadingAllocatesNothing) {
  Headers headers = {{"Date", "Sat, 02 Jan 2027 12:00:00 GMT"},
                     {"Retry-After", "Saturday, 02-Jan-27 12:00:30 GMT"}};
  for (int i = 0; i < 100; ++i) {
    headers.emplace_back("x-ratelimit-reset-tokens-" + std::to_string(i),
                         "2027-01-02T12:00:02Z");
  }
  const int before = allocations;
  const Signal signal = ReadHeaders(429, headers);
  EXPECT_EQ(allocations, before);
  EXPECT_GT(before, 0);
  EXPECT_EQ(signal.wait, 30s);
}

TEST(WaitHintTest, ADateIsMeasuredFromTheRepliesOwnClock) {
  EXPECT_EQ(Read(429, {{"Retry-After", "Sat, 02 Jan 2027 12:07:00 GMT"},
                       {"Date", "Sat, 02 Jan 2027 12:05:00 GMT"}})
                .wait,
            120s);
}

TEST(WaitHintTest, AFractionIsHonouredAndRecordedAsNotConforming) {
  const Signal signal = Read(429, {{"Retry-After", "1.1"}});
  EXPECT_EQ(signal.wait, 1100ms);
  EXPECT_FALSE(signal.hint.value().conforming());
  EXPECT_TRUE(Read(429, {{"Retry-After", "1"}}).hint.value().conforming());
}

TEST(WaitHintTest, JunkIsReportedAndNotMended) {
  for (const char* value :
       {"12abc", "-1", "inf", "", "Fri, 02 Jan 2027 12:00:30 GMT"}) {
    const Signal signal = Read(429, {{"Retry-After", value}});
    EXPECT_EQ(signal.wait, std::nullopt) << value;
    EXPECT_EQ(signal.invalid_hint.value().text(), value);
  }
}

TEST(WaitHintTest, JunkThatCouldHoldAKeyIsNotKept) {
  const auto kept = [](const std::string& value) {
    return std::string(
        Read(429, {{"Retry-After", value}}).invalid_hint.value().text());
  };
  EXPECT_EQ(kept("Bearer sk-made-up-0123456789"), "...");
  EXPECT_EQ(kept("30, sk-made-up-0123456789"), "30, ...");
  EXPECT_EQ(kept(std::string(300, '-') + "key"),
            std::string(WaitHint::kMaxText - 3, '-') + "...");
  EXPECT_EQ(kept("2027-01-02T12:00:30Z"), "2027-01-02T12:00:30Z");
  EXPECT_EQ(Refusal({.retry_delay = "sk-made-up-0123456789"})
                .invalid_hint.value()
                .text(),
            "...");
}

TEST(WaitHintTest, TheFirstPositiveHintWins) {
  EXPECT_EQ(Read(429, {{"retry-after", "3"}, {"retry-after-ms", "20.1"}}).wait,
            21ms);
  EXPECT_EQ(Read(429, {{"retry-after", "3"}, {"retry-after-ms", "0"}}).wait,
            3s);
  EXPECT_EQ(Read(429, {{"retry-after", "3"}, {"retry-after-ms", "x"}}).wait,
            3s);
  EXPECT_EQ(Refusal({.message = "Retry in 5s", .retry_delay = "39s"}).wait,
            39s);
}

TEST(WaitHintTest, AHugeWaitSaturates) {
  const std::string huge(300, '9');
  EXPECT_EQ(Read(429, {{"Retry-After", huge}}).wait, kForever);
  EXPECT_EQ(Read(429, {{"Retry-After", "Fri, 31 Dec 9999 23:59:59 GMT"}}).wait,
            kForever);
  EXPECT_EQ(Refusal({.retry_delay = huge + "h" + huge + "s"}).wait, kForever);
}

TEST(LimitHeadersTest, EveryFormOfResetIsReadWhole) {
  const auto reset = [](const char* value) {
    return Read(200, {{"x-ratelimit-reset-tokens", value}}).limits.tokens.reset;
  };
  EXPECT_EQ(reset("2m59.56s"), 179'560ms);
  EXPECT_EQ(reset("20ms"), 20ms);
  EXPECT_EQ(reset("1h0m0s"), 1h);
  EXPECT_EQ(reset("11.5"), 11'500ms);
  EXPECT_EQ(reset("2027-01-02T12:00:30Z"), 30s);
  EXPECT_EQ(reset("Sat, 02 Jan 2027 12:00:30 GMT"), 30s);
  EXPECT_EQ(reset("1798891230"), 30s);
  EXPECT_EQ(reset("1798891230000"), 30s);
  EXPECT_EQ(reset("12abc"), std::nullopt);
  EXPECT_EQ(reset("-5"), std::nullopt);
}

TEST(LimitHeadersTest, MinusOneIsUnknownAndALoneRemainderCounts) {
  for (const int status : {200, 429}) {
    const Signal signal = Read(status,
                               {{"x-ratelimit-limit-tokens", "-1"},
                                {"x-ratelimit-remaining-tokens", "-1"},
                                {"x-ratelimit-reset-tokens", "0"},
                                {"x-ratelimit-remaining-requests", "7"}},
                               "azure");
    EXPECT_EQ(signal.limits.tokens, LimitReport());
    EXPECT_EQ(signal.limits.requests, LimitReport{.remaining = 7});
    EXPECT_EQ(signal.wait, std::nullopt);
  }
}

TEST(LimitHeadersTest, EveryIetfDraftGivesTheSameReport) {
  for (const Headers& headers : std::vector<Headers>{
           {{"RateLimit-Policy", R"("a,b";q=100;w=60)"},
            {"RateLimit", R"("a,b";r=5;t=30)"}},
           {{"RateLimit", R"("a"; a=5; w=30; pk=:YQ==:)"},
            {"RateLimit-Policy", R"("a";q=100;qu="requests";w=60)"}},
           {{"RateLimit", "limit=100, remaining=5, reset=30"},
            {"RateLimit-Policy", "10;w=1, 100;w=60"}},
           {{"RateLimit-Limit", "100"},
            {"RateLimit-Remaining", "5"},
            {"RateLimit-Reset", "30"},
            {"RateLimit-Policy", "100;w=60"}}}) {
    EXPECT_EQ(Read(200, headers).limits.requests,
              (LimitReport{100, 5, 30s, 60s}))
        << headers[0].second;
  }
}

TEST(LimitHeadersTest, OtherUnitsAndCachedRepliesAreIgnored) {
  for (const Headers& headers : std::vector<Headers>{
           {{"RateLimit-Policy", R"("b";q=9;qu="content-bytes")"},
            {"RateLimit", R"("b";r=5)"}},
           {{"x-ratelimit-remaining-images", "5"}},
           {{"anthropic-priority-input-tokens-remaining", "5"}},
           {{"x-ratelimit-remaining", "5"}, {"Age", "30"}}}) {
    EXPECT_EQ(Read(200, headers).limits, PerDimension<LimitReport>())
        << headers[0].first;
  }
}

TEST(LimitHeadersTest, AGatewaysUpstreamLimitCountsIfItIsTighter) {
  EXPECT_EQ(Read(200, {{"x-ratelimit-api_key-remaining-tokens", "900"},
                       {"llm_provider-x-ratelimit-remaining-tokens", "40"}})
                .limits.tokens.remaining,
            40);
}

TEST(ErrorTest, ARefusalNamesTheLimitThatItHit) {
  EXPECT_EQ(Refusal({.message = "on tokens per min (TPM): Limit 30000, Used 9"})
                .stated_limit,
            (Limit{Dimension::kTokens, 30'000, 1min}));
  EXPECT_EQ(
      Refusal({.message = "the rate limit of 8,000 output tokens per minute"})
          .stated_limit,
      (Limit{Dimension::kOutputTokens, 8'000, 1min}));
  EXPECT_EQ(Refusal({.quota = "GenerateRequestsPerDay", .quota_value = 50})
                .stated_limit,
            (Limit{Dimension::kRequests, 50, 24h}));
}

TEST(ErrorTest, AFixedDailyQuotaLiftsAtMidnightWhateverItsHint) {
  const ErrorReport error = {.retry_delay = "3s", .quota = "RequestsPerDay"};
  const Provider gemini = FindProvider("gemini").value();
  EXPECT_EQ(Refusal(error, gemini, "2027-01-02T12:00:00Z").lifts_in, 20h);
  EXPECT_EQ(Refusal(error, gemini, "2027-07-02T12:00:00Z").lifts_in, 19h);
  EXPECT_EQ(Refusal(error, FindProvider("openrouter").value()).lifts_in, 12h);
  EXPECT_EQ(Refusal(error, FindProvider("groq").value()).lifts_in,
            std::nullopt);
}

TEST(ErrorTest, ASpendCapSaysWhenItLiftsAndWhomItConcerns) {
  const Signal all = Refusal({.codes = "enforced_spend_limit_reached",
                              .message = "Back on 2027-01-03 at 00:00 UTC."});
  EXPECT_EQ(all.lifts_in, 12h);
  EXPECT_FALSE(all.this_request_only);
  EXPECT_TRUE(Refusal({.message = "This request requires more credits"})
                  .this_request_only);
}

TEST(ProviderTest, OneCodeIsASpendCapOrAThrottleByProfile) {
  const ErrorReport error = {.codes = "insufficient_quota",
                             .message = "You exceeded your current quota."};
  EXPECT_EQ(Refusal(error, FindProvider("OpenAI").value()).reply_class,
            kSpendCap);
  const Signal throttle = Refusal(error, FindProvider("alibaba").value());
  EXPECT_EQ(throttle.reply_class, kRateLimited);
  EXPECT_TRUE(throttle.explained);

  static constexpr ErrorRule kRules[] = {{.status = 429,
                                          .code = "insufficient quota",
                                          .reply_class = kOverloaded}};
  EXPECT_EQ(Refusal(error, {.replies = {.errors = kRules}}).reply_class,
            kOverloaded);
}

TEST(ProviderTest, APhraseMatchesWholeWordsInAnyScript) {
  static constexpr ErrorRule kRules[] = {
      {.wording = "wallet empty|余额不足", .reply_class = kSpendCap}};
  const auto matches = [](std::string_view message) {
    return Refusal({.message = message}, {.replies = {.errors = kRules}})
               .reply_class == kSpendCap;
  };
  EXPECT_TRUE(matches("WalletEmpty"));
  EXPECT_TRUE(matches("账户余额不足"));
  EXPECT_FALSE(matches("ewallet empty"));
  EXPECT_FALSE(matches("余额充足"));
}

TEST(ProviderTest, IsInferredFromTheHostAlone) {
  for (const auto& [url, name] : {
           std::pair{"https://API.openai.com:443/v1/responses", "openai"},
           {"https://mine.openai.azure.com/openai/v1", "azure"},
           {"https://bedrock-runtime.eu-west-1.amazonaws.com/model", "bedrock"},
           {"https://us-central1-aiplatform.googleapis.com/v1", "vertex"},
           {"https://api.openai.com.example.com/", "generic"},
           {"https://notopenrouter.ai/", "generic"},
           {"https://example.com/api.openai.com", "generic"},
           {"https://api.openai.com@example.com/", "generic"},
           {"https://api.openai.com:1@example.com/", "generic"},
           {"https://bedrock-runtime.s3.amazonaws.com/", "generic"},
           {"", "generic"},
       }) {
    EXPECT_EQ(ProviderForUrl(url).name, name) << url;
  }
}

}  // namespace
}  // namespace limiter
