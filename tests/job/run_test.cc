// `limiter run` as its users meet it: a process, files and a loopback server.

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "limiter/job/json.h"
#include "limiter/sandbox/requests.h"
#include "limiter/sandbox/sandbox.h"
#include "tests/job/scratch.h"

namespace limiter::job {
namespace {

using namespace std::chrono_literals;
using sandbox::HttpReply;
using sandbox::HttpRequest;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

std::string Body(int number, const std::string& model = "m") {
  return absl::StrCat(R"({"model":")", model,
                      R"(","messages":[{"role":"user","content":"row )", number,
                      "\"}]}");
}

std::string Batch(int first, int last, const std::string& model = "m") {
  std::string rows;
  for (int number = first; number <= last; ++number) {
    absl::StrAppend(&rows, R"({"custom_id":"r)", number,
                    R"(","url":"/v1/chat/completions","body":)",
                    Body(number, model), "}\n");
  }
  return rows;
}

HttpReply Answer(int status, Instant at, std::string body = R"({"id":"x"})") {
  return {.status = status,
          .headers = {{"content-type", "application/json"}},
          .parts = {{at, std::move(body)}}};
}

bool Mentions(const HttpRequest& request, std::string_view text) {
  return request.body.find(text) != std::string_view::npos;
}

void Await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 2min;
  while (!condition()) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::sleep_for(2ms);
  }
}

class RunTest : public testing::Test {
 protected:
  using Script = std::function<HttpReply(const HttpRequest&, Instant)>;

  RunTest() {
    Serve([](const HttpRequest&, Instant now) { return Answer(200, now); });
    server_ = *sandbox::HttpServer::Start(
        0, SteadyClock(), [this](const HttpRequest& request, Instant now) {
          const std::lock_guard lock(mutex_);
          ++sends_[std::string(request.body)];
          ++calls_;
          return script_(request, now);
        });
    url_ = absl::StrCat("http://127.0.0.1:", server_->port());
  }

  void Serve(Script script) {
    const std::lock_guard lock(mutex_);
    script_ = std::move(script);
  }

  // Answers bodies that mention `text` with `status`, and the rest with 200.
  void Refuse(const std::string& text, int status) {
    Serve([=](const HttpRequest& request, Instant now) {
      return Answer(Mentions(request, text) ? status : 200, now);
    });
  }

  std::unique_ptr<sandbox::Sandbox> UseSandbox(
      const sandbox::SandboxOptions& options) {
    auto started = *sandbox::Sandbox::Start(options);
    url_ = started->url();
    return started;
  }

  // `arguments` follow the URL, and `prefix` is shell text before the program.
  pid_t Start(const std::string& arguments = "in -o out",
              const std::string& prefix = "") {
    std::filesystem::remove(files_.Path("said"));
    std::string command = absl::StrCat(
        "cd '", files_.Path(""), "'; ", prefix, " exec '", LIMITER_PROGRAM,
        "' run >said 2>&1 --url ", url_, " ", arguments);
    std::string shell = "sh";
    std::string flag = "-c";
    char* const argv[] = {shell.data(), flag.data(), command.data(), nullptr};
    pid_t pid = 0;
    EXPECT_EQ(posix_spawnp(&pid, "sh", nullptr, nullptr, argv, environ), 0);
    return pid;
  }

  static int Finish(pid_t pid) {
    int status = 0;
    waitpid(pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  int Job(const std::string& arguments = "in -o out",
          const std::string& prefix = "") {
    return Finish(Start(arguments, prefix));
  }

  std::string Said() const { return files_.Read("said"); }

  // The error code of each id in the output, or "ok". A row with no id goes by
  // its line number.
  std::map<std::string, std::string> Results() const {
    std::map<std::string, std::string> results;
    for (const auto piece :
         absl::StrSplit(files_.Read("out"), '\n', absl::SkipEmpty())) {
      const std::string line(piece);
      EXPECT_TRUE(IsJson(line)) << line;
      const JsonObject row = JsonObject::Parse(line).value_or(JsonObject());
      const JsonObject error = row.Object("error").value_or(JsonObject());
      const std::string id =
          row.String("custom_id")
              .value_or("line " + std::string(error.Raw("line")));
      EXPECT_FALSE(results.contains(id)) << "two rows for " << id;
      results[id] = error.String("code").value_or("ok");
    }
    return results;
  }

  void ExpectAnswered(size_t rows) const {
    const auto results = Results();
    EXPECT_THAT(results, SizeIs(rows));
    EXPECT_THAT(results, Each(Pair(testing::_, "ok")));
  }

  std::map<std::string, int> Sends() {
    const std::lock_guard lock(mutex_);
    return sends_;
  }

  Scratch files_;
  std::string url_;
  std::atomic<int> calls_ = 0;

 private:
  std::mutex mutex_;
  Script script_;
  std::map<std::string, int> sends_;
  std::unique_ptr<sandbox::HttpServer> server_;
};

TEST_F(RunTest, EachDialectGetsItsOwnPathsAndCredentials) {
  for (const std::string name :
       {"openai", "anthropic", "azure", "gemini", "bedrock"}) {
    SCOPED_TRACE(name);
    sandbox::SandboxOptions options = *sandbox::PresetOptions(name);
    options.api_key = "made-up-key";
    const auto provider = UseSandbox(options);
    std::ostringstream job;
    const sim::Call call = {.input_tokens = 30, .max_output_tokens = 9};
    ASSERT_TRUE(
        WriteJob(options.dialect, sim::Workload(3, {.call = call}), job).ok());
    files_.Write("in", job.str());
    files_.Write("out", "");
    EXPECT_EQ(Job("in -o out --api-key-env KEY --provider " + name,
                  "KEY=made-up-key"),
              0)
        << Said();
    ExpectAnswered(3);
    EXPECT_EQ(provider->stats().calls(), 3);
  }
}

TEST_F(RunTest, PipedBodiesGoOutUnchangedAndResumeByLineNumber) {
  const std::string odd = R"({ "query": "caf\u00e9",  "top_n": 1.50 })";
  files_.Write("in", Body(1) + "\r\n\r\n" + odd);
  EXPECT_EQ(Job("-o out", "cat in |"), 0) << Said();
  EXPECT_EQ(Job("- -o out", "cat in |"), 0) << Said();
  EXPECT_THAT(Results(), ElementsAre(Pair("1", "ok"), Pair("3", "ok")));
  EXPECT_THAT(Sends(), ElementsAre(Pair(odd, 1), Pair(Body(1), 1)));
}

TEST_F(RunTest, BadRowsFailAloneAndMayBeEditedBeforeResuming) {
  Refuse("typo", 400);
  const std::string broken = R"({"custom_id":"r4","body":{"input":[1,]}})";
  files_.Write("in", Batch(1, 1) + "oops\n" + Batch(1, 2) +
                         Batch(3, 3, "typo") + broken);
  EXPECT_EQ(Job(), 1);
  EXPECT_THAT(
      Results(),
      ElementsAre(Pair("line 2", "invalid_row"), Pair("line 3", "duplicate_id"),
                  Pair("r1", "ok"), Pair("r2", "ok"), Pair("r3", "fatal_error"),
                  Pair("r4", "invalid_row")));

  files_.Write("in", Batch(1, 4));
  EXPECT_EQ(Job(), 0) << Said();
  ExpectAnswered(4);
  EXPECT_THAT(Sends(), Each(Pair(testing::_, 1)));
}

// Never edit these bytes: users have files like them.
TEST_F(RunTest, AnOutputOfTheFirstReleaseStillResumes) {
  const std::string stored =
      R"({"id":"limiter_line_1","custom_id":"r1","response":{"status_code":200,)"
      R"("request_id":"","body":{"id":"x"}},"error":null,"limiter":{"version":1,)"
      R"("digest":"a59a68fe9f09a1f3","attempts":1,"unknown_outcomes":0,)"
      R"("body_encoding":"json"}})"
      "\n";
  files_.Write("in", Batch(1, 2));
  files_.Write("out", stored);
  EXPECT_EQ(Job(), 0) << Said();
  EXPECT_THAT(files_.Read("out"), testing::StartsWith(stored));
  EXPECT_THAT(Sends(), ElementsAre(Pair(Body(2), 1)));
}

TEST_F(RunTest, AResumeThatCouldLoseResultsIsRefusedAndTouchesNothing) {
  files_.Write("in", Batch(1, 2));
  ASSERT_EQ(Job(), 0);
  files_.Write("changed", Batch(1, 1) + Batch(2, 2, "other"));
  files_.Write("shorter", Batch(1, 1));
  files_.Write("another", Batch(3, 4));
  files_.Write("notes", "my notes");
  std::filesystem::create_symlink("in", files_.Path("link"));
  const auto all = [&] {
    return files_.Read("in") + files_.Read("out") + files_.Read("notes") +
           files_.Read("another");
  };
  const std::string before = all();
  const std::pair<const char*, const char*> cases[] = {
      {"changed -o out", "line 2 of the input has changed"},
      {"shorter -o out", "lacks 1 of the rows"},
      {"another -o out", "output of another job"},
      {"in -o notes", "cannot resume from notes"},
      {"in -o another", "not written by `limiter run`"},
      {"in -o link", "the input file itself"},
      {"in -o out --log out", "a file of its own"},
      {"missing -o out", "cannot open missing"},
      {"in -o out --rpm 0", "requests"},
      {"in -o out --provider nobody", "unknown provider"},
      {"in -o out --api-key-env LIMITER_UNSET", "LIMITER_UNSET is not set"},
      {"in", "--output is required"},
  };
  for (const auto& [arguments, message] : cases) {
    EXPECT_EQ(Job(arguments), 2) << arguments;
    EXPECT_THAT(Said(), HasSubstr(message));
  }
  EXPECT_EQ(all(), before);
  EXPECT_EQ(calls_, 2);
}

TEST_F(RunTest, ASecondRunIsRefusedAndASecondInterruptStopsAtOnce) {
  Serve([](const HttpRequest&, Instant now) { return Answer(200, now + 1h); });
  files_.Write("in", Batch(1, 1));
  const pid_t first = Start("in -o out 2>first");
  Await([&] { return calls_ == 1; });
  EXPECT_EQ(Job(), 2);
  EXPECT_THAT(Said(), HasSubstr("another run is writing"));

  kill(first, SIGINT);
  Await([&] {
    return files_.Read("first").find("Interrupted") != std::string::npos;
  });
  kill(first, SIGINT);
  EXPECT_EQ(Finish(first), 130);
}

TEST_F(RunTest, AnInterruptWaitsForTheCallsInFlight) {
  Serve(
      [](const HttpRequest&, Instant now) { return Answer(200, now + 500ms); });
  files_.Write("in", Batch(1, 1000));
  const pid_t pid = Start("in -o out --rpm 100");
  Await([&] { return calls_ > 0; });
  kill(pid, SIGINT);
  EXPECT_EQ(Finish(pid), 130);
  ExpectAnswered(calls_);
  EXPECT_LT(calls_, 1000);
}

TEST_F(RunTest, KilledFiftyTimesItAnswersEveryRowOnce) {
  constexpr int kRows = 1500;
  std::mt19937 random(1);
  // Calls past a run's ration get no reply, so that rows last all fifty runs.
  std::atomic<int> ration = 0;
  Serve([&](const HttpRequest&, Instant now) {
    return Answer(200, now + (--ration < 0 ? 1h : 0h));
  });
  files_.Write("in", Batch(1, kRows));
  for (int kills = 0; kills < 50; ++kills) {
    // Every row that is whole in the file by now must never be sent again.
    const std::string kept = files_.Read("out");
    const std::map<std::string, int> before = Sends();
    ration = 20;
    const int target = calls_ + static_cast<int>(random() % 6);
    const pid_t pid = Start();
    Await([&] { return calls_ >= target; });
    std::this_thread::sleep_for(1us * (random() % 20'000));
    kill(pid, SIGKILL);
    ASSERT_EQ(Finish(pid), -SIGKILL) << Said();

    const std::string whole = kept.substr(0, kept.rfind('\n') + 1);
    ASSERT_TRUE(files_.Read("out").starts_with(whole));
    const std::map<std::string, int> after = Sends();
    for (const auto line : absl::StrSplit(whole, '\n', absl::SkipEmpty())) {
      const std::string text(line);
      const std::string id = *JsonObject::Parse(text)->String("custom_id");
      const std::string body = Body(std::stoi(id.substr(1)));
      ASSERT_EQ(after.at(body), before.at(body)) << id;
    }
  }
  EXPECT_THAT(files_.Read("out"), HasSubstr("\n"));
  Refuse("nothing", 500);
  EXPECT_EQ(Job(), 0) << Said();
  ExpectAnswered(kRows);
}

TEST_F(RunTest, AFullDiskStopsTheRunAndLeavesWholeRows) {
  files_.Write("in", Batch(1, 40));
  EXPECT_EQ(Job("in -o out", "ulimit -f 4;"), 3);
  EXPECT_THAT(Said(), HasSubstr("cannot write out"));
  EXPECT_THAT(Results(), SizeIs(testing::Lt(40)));
  EXPECT_EQ(Job(), 0);
  ExpectAnswered(40);
}

TEST_F(RunTest, DropsStallsOutagesAndCutRepliesLoseNothing) {
  Serve([seen = std::map<std::string, int>()](const HttpRequest& request,
                                              Instant now) mutable {
    HttpReply reply = Answer(200, now);
    if (seen[std::string(request.body)]++ > 0) return reply;
    if (Mentions(request, "drop")) return HttpReply{.hang_up = now};
    if (Mentions(request, "stall")) return Answer(200, now + 1h);
    if (Mentions(request, "down")) return Answer(502, now, "<html>");
    if (Mentions(request, "busy")) return Answer(429, now);
    reply.parts[0].bytes.resize(4);
    if (Mentions(request, "cut")) reply.hang_up = now;
    return reply;
  });
  files_.Write("in", Batch(1, 1, "drop") + Batch(2, 2, "stall") +
                         Batch(3, 3, "down") + Batch(4, 4, "busy") +
                         Batch(5, 5, "cut") + Batch(6, 6, "short"));
  EXPECT_EQ(Job("in -o out --stall-timeout 1"), 0) << Said();
  ExpectAnswered(6);
  EXPECT_THAT(Sends(), Each(Pair(testing::_, testing::Ge(2))));
  EXPECT_THAT(files_.Read("out"), HasSubstr(R"("unknown_outcomes":1)"));
  EXPECT_THAT(Said(), HasSubstr("attempts had an unknown outcome"));
}

TEST_F(RunTest, WhatNoRowCanOvercomeStopsTheRunWithOneMessage) {
  const struct {
    int status;
    const char* body;
    const char* message;
  } cases[] = {
      {401, "{}", "rejected the key"},
      {402, "{}", "spend cap"},
      {404, "{}", "check --url"},
      {301, "{}", "check --url"},
      {200, "<!DOCTYPE html><html></html>", "web page"},
      {400, "<html>Plain HTTP was sent to an HTTPS port", "check --url"},
      {400, R"({"error":{"message":"API key not valid."}})", "the key"},
      {429, R"({"error":{"message":"Rate limit exceeded: models-per-day"}})",
       "daily quota"},
      {429,
       R"({"error":{"message":"Rate limit reached on requests per day (RPD).)"
       R"( Please try again in 5h0m0s.","code":"rate_limit_exceeded"}})",
       "Stopping"},
  };
  files_.Write("in", Batch(1, 200));
  for (const auto& test : cases) {
    SCOPED_TRACE(test.status);
    Serve([test](const HttpRequest&, Instant now) {
      return Answer(test.status, now, test.body);
    });
    calls_ = 0;
    EXPECT_EQ(Job(), 3);
    const std::string said = Said();
    EXPECT_THAT(said, HasSubstr(test.message));
    EXPECT_EQ(said.find("Stopping"), said.rfind("Stopping"));
    EXPECT_LT(calls_, 50);
    EXPECT_EQ(files_.Read("out"), "");
  }
  calls_ = 0;
  EXPECT_EQ(Job(), 3);
  EXPECT_THAT(Said(), HasSubstr("daily quota is used up"));
  EXPECT_EQ(calls_, 0);
}

TEST_F(RunTest, APortThatDoesNotSpeakHttpStopsTheRunAtOnce) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  ASSERT_EQ(bind(listener, generic, size), 0);
  ASSERT_EQ(listen(listener, 1), 0);
  ASSERT_EQ(getsockname(listener, generic, &size), 0);
  url_ = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port));

  files_.Write("in", Batch(1, 1));
  const pid_t pid = Start();
  const int connection = accept(listener, nullptr, nullptr);
  const std::string_view greeting = "220 A mail server is ready.\r\n";
  send(connection, greeting.data(), greeting.size(), MSG_NOSIGNAL);
  EXPECT_EQ(Finish(pid), 3);
  EXPECT_THAT(Said(), HasSubstr("the reply is not HTTP"));
  close(connection);
  close(listener);
}

TEST_F(RunTest, AnUnknownModelFailsItsOwnRowsOnEveryRun) {
  Refuse("typo", 404);
  files_.Write("in", Batch(1, 8, "typo") + Batch(9, 9));
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Job(), 1) << Said();
    EXPECT_THAT(Results(), SizeIs(9));
    EXPECT_THAT(Results(), Contains(Pair("r9", "ok")));
  }
}

TEST_F(RunTest, ForbiddenRowsAtTheStartDoNotHoldUpTheRest) {
  Serve([](const HttpRequest& request, Instant now) {
    return Answer(Mentions(request, "row 10") ? 403 : 200, now);
  });
  files_.Write("in", Batch(100, 115));
  EXPECT_EQ(Job(), 1) << Said();
  EXPECT_THAT(Results(), SizeIs(16));
}

TEST_F(RunTest, AWaitOfHoursIsObeyedByTheNextRun) {
  Serve([](const HttpRequest&, Instant now) {
    HttpReply reply = Answer(429, now);
    reply.headers.emplace_back("retry-after", "7200");
    return reply;
  });
  files_.Write("in", Batch(1, 1));
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Job(), 3);
    EXPECT_THAT(Said(), HasSubstr("asks for a wait of"));
  }
  EXPECT_EQ(calls_, 1);

  Refuse("nothing", 500);
  EXPECT_EQ(Job("in -o out --api-key-env KEY", "KEY=another-key"), 0) << Said();
}

TEST_F(RunTest, MessagesDoNotOverwriteRowsOnStandardOutput) {
  files_.Write("in", Batch(1, 1));
  EXPECT_EQ(Job("in -o -"), 0);
  EXPECT_THAT(Said(), HasSubstr(R"({"id":"limiter_line_1","custom_id":"r1")"));
}

TEST_F(RunTest, AnOutageThatDoesNotEndFailsNoRowAndDrawsNoStorm) {
  Refuse("row", 503);
  files_.Write("in", Batch(1, 2000));
  EXPECT_EQ(Job("in -o out --give-up-after 2"), 3);
  EXPECT_THAT(Sends(), SizeIs(testing::Lt(400)));
  EXPECT_THAT(Said(), HasSubstr("no call has succeeded"));
  EXPECT_EQ(files_.Read("out"), "");
}

TEST_F(RunTest, APauseOutlastsAKillAndHoldsOnlyItsModel) {
  Serve([](const HttpRequest& request, Instant now) {
    if (!Mentions(request, "paused")) return Answer(200, now);
    HttpReply reply = Answer(429, now);
    reply.headers.emplace_back("retry-after", "3000");
    return reply;
  });
  files_.Write("in", Batch(1, 1, "paused"));
  pid_t pid = Start();
  Await([&] { return std::filesystem::exists(files_.Path("out.pause")); });
  kill(pid, SIGKILL);
  Finish(pid);

  files_.Write("in", Batch(1, 1, "paused") + Batch(2, 9));
  pid = Start();
  Await([&] { return std::ranges::count(files_.Read("out"), '\n') == 8; });
  kill(pid, SIGINT);
  EXPECT_EQ(Finish(pid), 130);
  EXPECT_THAT(Sends(), Each(Pair(testing::_, 1)));
}

TEST_F(RunTest, NoKeyIsSentUnlessNamedAndNoneIsWritten) {
  Serve([](const HttpRequest& request, Instant now) {
    return Answer(200, now,
                  "{\"echo\":" + Quote(request.Header("authorization")) + "}");
  });
  files_.Write("in", Batch(1, 1));
  const std::string environment = "OPENAI_API_KEY=sk-made-up-0123";
  EXPECT_EQ(Job("in -o out --provider openai", environment), 0);
  EXPECT_THAT(files_.Read("out"), HasSubstr(R"("echo":"")"));

  EXPECT_EQ(
      Job("in -o new --log log --api-key-env OPENAI_API_KEY", environment), 0);
  EXPECT_THAT(files_.Read("new"), HasSubstr("Bearer [redacted]"));
  EXPECT_THAT(files_.Read("log"), HasSubstr("succeeded"));
  EXPECT_THAT(files_.Read("log") + Said(),
              Not(testing::AnyOf(HasSubstr("sk-made"), HasSubstr("row 1"))));
}

TEST_F(RunTest, ADryRunPlansWhatIsLeftAndSendsNothing) {
  const auto batch = [](int rows) {
    return absl::StrReplaceAll(
        Batch(1, rows), {{R"("messages")", R"("max_tokens":4000,"messages")"}});
  };
  files_.Write("in", batch(300));
  EXPECT_EQ(Job("in -o out --dry-run --tpm 100000 --provider azure"), 0);
  EXPECT_THAT(Said(), HasSubstr("100000 tokens per minute"));
  EXPECT_THAT(Said(), HasSubstr("max_tokens would"));
  EXPECT_EQ(Job("in --dry-run --tpm 100000 --rpm 20 --provider anthropic"), 0);
  EXPECT_THAT(Said(), HasSubstr("20 requests per minute"));
  EXPECT_THAT(Said(), Not(HasSubstr("max_tokens would")));
  EXPECT_EQ(calls_, 0);
  EXPECT_FALSE(std::filesystem::exists(files_.Path("out")));

  files_.Write("in", batch(2));
  ASSERT_EQ(Job(), 0);
  files_.Write("in", batch(5));
  EXPECT_EQ(Job("in -o out --dry-run"), 0);
  EXPECT_THAT(Said(), testing::ContainsRegex("to send +3\n"));
  EXPECT_EQ(calls_, 2);
}

}  // namespace
}  // namespace limiter::job
