#include <chrono>
#include <filesystem>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "limiter/job/backlog.h"
#include "limiter/job/destination.h"
#include "limiter/job/input.h"
#include "limiter/job/json.h"
#include "limiter/job/key.h"
#include "limiter/job/output.h"
#include "limiter/job/pauses.h"
#include "limiter/job/progress.h"
#include "limiter/job/result.h"
#include "limiter/job/suspects.h"
#include "limiter/job/url.h"
#include "limiter/job/watchdog.h"
#include "tests/job/scratch.h"

namespace limiter::job {
namespace {

using namespace std::chrono_literals;
using enum Watchdog::Calls;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Instant kStart = Instant() + 1h;

Row Parse(std::string_view text) {
  return ParseRow({.number = 7, .text = text});
}

TEST(RowTest, ABodyIsKeptByteForByte) {
  const std::string body =
      R"({ "z": 1e400, "model": "m", "seed": 18446744073709551616, "a": "\ud83d" })";
  const std::string openai =
      R"({"body": )" + body + R"( , "url": "/v1/x?a=1", "custom_id": "a"})";
  const std::string anthropic = R"({"custom_id":5,"params":)" + body + "}";
  const struct {
    const std::string& line;
    const char* id;
    const char* path;
  } cases[] = {{openai, "\"a\"", "/v1/x?a=1"},
               {anthropic, "5", "/v1/messages"},
               {body, "\"7\"", ""}};
  for (const auto& [line, id, path] : cases) {
    const Row row = Parse(line);
    ASSERT_FALSE(row.error) << row.error->message;
    EXPECT_EQ(row.body, body);
    EXPECT_EQ(row.id, id);
    EXPECT_EQ(row.path, path);
    EXPECT_EQ(row.model, "m");
  }
}

TEST(RowTest, ABadRowSaysWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"hello", "not a JSON object"},
      {R"({"custom_id":"a","body":{)", "not valid JSON"},
      {R"({"model":"m"} {"model":"m"})", "more follows"},
      {R"({"body":{}})", "needs a custom_id"},
      {R"({"custom_id":"a","body":"{}"})", "needs an object"},
      {R"({"custom_id":"a","method":"GET","body":{}})", "POST"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(Parse(line).error.value_or(RowError()).message,
                HasSubstr(message))
        << line;
  }
}

TEST(RowTest, ARowCannotChangeTheHostOrAddAHeader) {
  for (const std::string url :
       {"https://other.invalid/v1", "//other.invalid/v1", "@other.invalid/",
        ".other.invalid/", "/v1/../x", "/v1/%2E%2e/x", R"(/v1\r\nX-A: b)",
        R"(/\\other.invalid)", "/a b", R"(/a\u0000)"}) {
    const std::string line =
        R"({"custom_id":"a","body":{},"url":")" + url + "\"}";
    EXPECT_THAT(Parse(line).error.value_or(RowError()).message,
                HasSubstr("plain path"))
        << url;
  }
}

TEST(RowTest, TheDigestIgnoresOnlySpaceBetweenTokens) {
  const auto digest = [](const char* body) { return Digest({.body = body}); };
  EXPECT_EQ(digest(R"({"a": "\\", "b": 1})"), digest(R"({"a":"\\","b":1})"));
  EXPECT_NE(digest(R"({"a":"\" x"})"), digest(R"({"a":"\"x"})"));
  EXPECT_NE(Digest({.path = "/a", .body = "{}"}), digest("{}"));
}

TEST(UrlTest, APathIsJoinedWithoutRepeatingWhatTheUrlHas) {
  const std::array<const char*, 3> cases[] = {
      {"", "/v1/embeddings", "/v1/embeddings"},
      {"/v1", "/v1/embeddings", "/v1/embeddings"},
      {"/v1/", "/v1/embeddings", "/v1/embeddings"},
      {"/v1", "/embeddings", "/v1/embeddings"},
      {"/api/v1", "/v1/embeddings", "/api/v1/embeddings"},
      {"/proxy", "/v1/embeddings", "/proxy/v1/embeddings"},
      {"/v1/messages", "/v1/messages", "/v1/messages"},
      {"/v1?a=1", "/v1/x?b=2", "/v1/x?a=1&b=2"},
      {"/openai/deployments/d?api-version=1", "/v1/embeddings",
       "/openai/deployments/d/embeddings?api-version=1"},
      {"/v1/x/?a=1", "", "/v1/x/?a=1"},
  };
  for (const auto& [base, path, target] : cases) {
    const auto url = Url::Parse(std::string("https://api.invalid") + base);
    ASSERT_TRUE(url.ok());
    EXPECT_EQ(url->origin(), "https://api.invalid");
    EXPECT_EQ(url->Target(path), target);
  }
}

TEST(UrlTest, AKeyOnTheCommandLineIsRefusedAndNotRepeated) {
  for (const char* text :
       {"https://u:hunter2@api.invalid", "https://api.invalid/?key=hunter2"}) {
    const std::string message(Url::Parse(text).status().message());
    EXPECT_THAT(message, HasSubstr("--api-key-env"));
    EXPECT_THAT(message, Not(HasSubstr("hunter2")));
  }
}

TEST(DestinationTest, ADeploymentOutranksTheModelInTheBody) {
  const auto azure = Destination::Create({.url = "https://x.openai.azure.com"});
  ASSERT_TRUE(azure.ok());
  EXPECT_EQ(azure->provider().name, "azure");
  EXPECT_EQ(azure->ModelOf(
                {.path = "/openai/deployments/d/embeddings", .model = "m"}),
            "d");
  EXPECT_EQ(azure->ModelOf({.path = "/openai/v1/embeddings", .model = "m"}),
            "m");
}

TEST(KeyTest, AProvidersVariableGoesOnlyToItsHosts) {
  const auto key = [](const char* origin, const std::string& variable) {
    return ChooseKey(origin, variable, [](const char* name) { return name; })
        .value_or("error");
  };
  EXPECT_EQ(key("https://api.openai.com", ""), "OPENAI_API_KEY");
  EXPECT_EQ(key("https://api.anthropic.com", ""), "ANTHROPIC_API_KEY");
  EXPECT_EQ(key("https://api.openai.com.invalid", ""), "");
  EXPECT_EQ(key("http://127.0.0.1:1", ""), "");
  EXPECT_EQ(key("http://127.0.0.1:1", "MINE"), "MINE");
}

TEST(KeyTest, AKeyGivenInPlaceOfANameIsNotPrinted) {
  const auto key =
      ChooseKey("https://api.invalid", "sk-abc",
                [](const char*) -> const char* { return nullptr; });
  ASSERT_FALSE(key.ok());
  EXPECT_THAT(key.status().ToString(), Not(HasSubstr("sk-abc")));
}

// Each row as "id body" or "id error-code", or the error of the whole file.
std::vector<std::string> Rows(std::string_view bytes) {
  const Scratch scratch;
  absl::StatusOr<Input> input = Input::Open(scratch.Write("in", bytes));
  if (!input.ok()) return {input.status().ToString()};
  std::vector<std::string> rows;
  EXPECT_TRUE(input
                  ->ScanToEnd([&](Row& row, const Bookmark& bookmark) {
                    std::string text;
                    const auto again = input->Load(bookmark, text);
                    rows.push_back(row.id + " " +
                                   (row.error ? row.error->code
                                              : std::string(again->body)));
                    return again.status();
                  })
                  .ok());
  return rows;
}

TEST(InputTest, HowAFileWasSavedChangesNothing) {
  const std::string a = R"({"custom_id":"a","body":{"n":1}})";
  const std::string b = R"({"custom_id":"b","body":{"n":2}})";
  const std::string mark = "\xEF\xBB\xBF";
  const std::string files[] = {a + "\n" + b, mark + a + "\r\n" + b + "\r\n",
                               "\n \n" + a + "\t\n\r\n" + mark + b + "\n\n"};
  for (const std::string& file : files) {
    EXPECT_THAT(Rows(file), ElementsAre(R"("a" {"n":1})", R"("b" {"n":2})"));
  }
}

TEST(InputTest, AFileOfAnotherKindIsNamed) {
  const std::pair<std::string, const char*> cases[] = {
      {"[{\"a\":1},{\"a\":2}]\n", "JSON array"},
      {"[\n{\"a\":1},\n{\"a\":2}\n]\n", "JSON array"},
      {"{\n  \"a\": 1\n}\n", "indented"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
      {std::string("{\0}\0", 4), "UTF-16"},
      {"\x1F\x8B\x08", "compressed"},
      {"{}\r{}\r", "carriage return"},
      {"id,prompt\n1,hi\n", "no line"},
  };
  for (const auto& [file, cause] : cases) {
    EXPECT_THAT(Rows(file), ElementsAre(HasSubstr(cause)));
  }
}

TEST(InputTest, AnOversizeRowKeepsItsIdAndTheRestGoOn) {
  const std::string file = R"({"custom_id":"a","body":{"x":")" +
                           std::string(kMaxRowBytes + 200'000, 'x') + "\"}}\n" +
                           R"({"custom_id":"b","body":{}})";
  EXPECT_THAT(Rows(file), ElementsAre(R"("a" row_too_large)", R"("b" {})"));
}

TEST(InputTest, ARowThatChangesDuringTheRunIsNotSent) {
  const Scratch scratch;
  absl::StatusOr<Input> input = Input::Open(scratch.Write("in", "{\"a\":1}\n"));
  scratch.Write("in", "{\"a\":2}\n");
  const absl::Status status = input->ScanToEnd([&](Row&, const Bookmark& mark) {
    std::string text;
    return input->Load(mark, text).status();
  });
  EXPECT_THAT(status.ToString(), HasSubstr("changed during the run"));
}

TEST(ResultTest, AnyReplyMakesOneLineOfJson) {
  const std::pair<const char*, const char*> cases[] = {
      {"{\r\n \"a\": \"\\n\"\n}", R"("body":{ "a": "\n"})"},
      {"data: 1\n\n", R"("body":"data: 1\n\n")"},
      {"\xFF\xFE", R"("body":"//4=")"},
      {"", R"("body":"")"},
  };
  for (const auto& [body, stored] : cases) {
    const std::string line = Format({.id = "1", .status = 200, .body = body});
    EXPECT_TRUE(IsJson(line)) << line;
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    EXPECT_THAT(line, HasSubstr(stored));
  }
}

TEST(OutputTest, ARowTornAtAnyByteIsCutOff) {
  const Scratch scratch;
  const std::string row =
      Format({.id = "\"a\"", .status = 200, .body = R"({"a":[{"b":"}"}]})"});
  for (const std::string& before : {std::string(), Format({.id = "1"})}) {
    for (size_t size = 0; size <= row.size(); ++size) {
      auto output =
          Output::Open(scratch.Write("out", before + row.substr(0, size)));
      const absl::Status status =
          output->Read([](const StoredResult&) { return absl::OkStatus(); });
      ASSERT_TRUE(status.ok()) << size << status;
      ASSERT_TRUE(output->KeepSuccesses().ok());
      EXPECT_EQ(scratch.Read("out"),
                size + 1 < row.size() ? before : before + row);
    }
  }
}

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

TEST(PausesTest, TheFileLastsAsLongAsThePause) {
  const Scratch scratch;
  const std::string path = scratch.Path("pause");
  const absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  const absl::Time until = now + absl::Minutes(59);
  Pauses first(path, "ours");
  first.Extend("m\"", {.until = until});
  first.Save(now);

  EXPECT_FALSE(Pauses(path, "theirs").Find("m\"", now));
  Pauses second(path, "ours");
  EXPECT_TRUE(second.Find("m\"", until));
  EXPECT_FALSE(second.Find("other", now));
  second.Save(until + absl::Seconds(1));
  EXPECT_FALSE(std::filesystem::exists(path));
}

constexpr Tally kHalfway = {.rows = 2000,
                            .all_read = true,
                            .succeeded = 1000,
                            .tokens = 200'000,
                            .tokens_per_minute_limit = 450'000,
                            .throttles = 2};

TEST(ProgressTest, ALogGetsPlainLinesNowAndThen) {
  std::ostringstream out;
  Progress progress(out, std::nullopt, kStart);
  progress.Update(kHalfway, kStart + 1s);
  progress.Update(kHalfway, kStart + 30s);
  progress.Update(kHalfway, kStart + 31s);
  EXPECT_EQ(out.str(),
            "1,000/2,000 rows, 200,000/450,000 tokens/min, 2 429s, 30s left\n");
}

TEST(ProgressTest, ABarNeverWraps) {
  for (size_t columns = 1; columns < 120; ++columns) {
    std::ostringstream out;
    Progress(out, columns, kStart).Update(kHalfway, kStart + 30s);
    const std::string line = out.str().substr(std::size("\r\033[K") - 1);
    EXPECT_LT(line.size(), columns);
    if (columns == 80) {
      EXPECT_THAT(line, HasSubstr("[#######-------] 1,000/"));
    }
  }
}

}  // namespace
}  // namespace limiter::job
