// The client over real HTTP, against servers that these tests start on
// loopback. The limiter and the servers share a clock that runs fast.

#include "limiter/client/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "limiter/limiter.h"
#include "limiter/sandbox/http_server.h"
#include "limiter/sandbox/sandbox.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;
using sandbox::HttpReply;
using sandbox::HttpRequest;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

constexpr Duration kLong = 10'000h;
constexpr char kEvent[] =
    R"(data: {"choices": [{"delta": {"content": "a"}, "finish_reason": null}]})"
    "\n\n";
constexpr char kEnd[] = "data: [DONE]\n\n";
constexpr char kErrorEvent[] =
    "data: {\"error\": {\"type\": \"overloaded_error\"}}\n\n";

Request Chat(int number = 0, bool stream = false) {
  return {.path = "/v1/chat/completions",
          .body = absl::StrCat(
              R"({"model": "m", "max_tokens": 20, "stream": )",
              stream ? "true" : "false",
              R"(, "messages": [{"role": "user", "content": "Question )",
              number, "\"}]}")};
}

// Times in these scripts count from the request's arrival.
HttpReply Json(int status = 200, HeaderList headers = {}, Duration after = 0s) {
  return {status, std::move(headers), {{Instant() + after, "{}"}}};
}

HttpReply Stream(const std::vector<std::string>& events,
                 std::optional<Duration> hang_up = std::nullopt) {
  HttpReply reply = {.headers = {{"content-type", "text/event-stream"}}};
  Instant at;
  for (const std::string& event : events) {
    reply.parts.push_back({at += 1s, event});
  }
  if (hang_up) reply.hang_up = at + *hang_up;
  return reply;
}

class ClientTest : public testing::Test {
 protected:
  // Starts a server that gives `script` in turn, and then repeats the last.
  void Serve(std::vector<HttpReply> script) {
    server_ = *sandbox::HttpServer::Start(
        0, clock_,
        [this, script = std::move(script)](const HttpRequest& request,
                                           Instant now) {
          if (inspect_) inspect_(request);
          HttpReply reply = script[std::min(seen_++, script.size() - 1)];
          for (auto& part : reply.parts) part.at += now - Instant();
          if (reply.hang_up) *reply.hang_up += now - Instant();
          return reply;
        });
    options_.base_url = absl::StrCat("http://127.0.0.1:", server_->port());
  }

  void Serve(sandbox::SandboxOptions options) {
    options.clock = clock_;
    sandbox_ = *sandbox::Sandbox::Start(options);
    options_.base_url = sandbox_->url();
  }

  std::shared_ptr<Limiter> MakeLimiter(Options options) {
    options.ramp_up = false;
    options.clock = clock_;
    return *Limiter::Create(options);
  }

  Client& client() {
    if (!client_) client_ = Client::Create(options_).value();
    return *client_;
  }

  std::future<Response> Start(Request request) {
    std::packaged_task<Response(Response)> done([](Response r) { return r; });
    std::future<Response> future = done.get_future();
    client().PostAsync(std::move(request), std::move(done));
    return future;
  }

  // How many of `count` calls made at once succeed.
  int PostMany(int count) {
    int succeeded = 0;
    for (int i = 0; i < count; ++i) {
      client().PostAsync(
          Chat(i), [&](const Response& reply) { succeeded += reply.ok(); });
    }
    client().WaitUntilIdle();
    return succeeded;
  }

  void AwaitRequests(size_t count) const {
    while (seen_ < count) std::this_thread::sleep_for(1ms);
  }

  Request Streamed() {
    Request request = Chat(0, /*stream=*/true);
    request.on_data = [this](std::string_view piece) { streamed_ += piece; };
    return request;
  }

  const std::shared_ptr<Clock> clock_ = FastClock(200);
  ClientOptions options_ = {.limiter = MakeLimiter({})};
  std::function<void(const HttpRequest&)> inspect_;
  std::atomic<size_t> seen_ = 0;
  std::string streamed_;
  std::unique_ptr<sandbox::HttpServer> server_;
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  std::unique_ptr<Client> client_;
};

TEST_F(ClientTest, GeminisOpenAiCompatibleApiGetsABearerKey) {
  std::string sent;
  inspect_ = [&](const HttpRequest& request) {
    sent = request.Header("authorization");
  };
  Serve({Json()});
  options_.base_url += "/v1beta/openai/";
  options_.provider = *FindProvider("gemini");
  options_.api_key = "made-up-key";
  EXPECT_TRUE(client().Post(Chat()).ok());
  EXPECT_EQ(sent, "Bearer made-up-key");
}

TEST_F(ClientTest, SpeaksEachDialectWithItsOwnCredentials) {
  const std::pair<const char*, Request> calls[] = {
      {"openai", Chat()},
      {"anthropic", {.path = "/v1/messages", .body = Chat().body}},
      {"azure",
       {.path = "/openai/deployments/d/chat/completions?api-version=1",
        .body = Chat().body}},
      {"gemini",
       {.path = "/v1beta/models/m:generateContent",
        .body = R"({"contents": [{"parts": [{"text": "Hello"}]}]})"}}};
  for (const auto& [name, request] : calls) {
    SCOPED_TRACE(name);
    sandbox::SandboxOptions server = *sandbox::PresetOptions(name);
    server.api_key = "key";
    Serve(server);
    options_.provider = *FindProvider(name);
    options_.api_key = "key\n";
    const Response response = Client::Create(options_).value()->Post(request);
    ASSERT_EQ(response.status, absl::OkStatus()) << response.body;
    EXPECT_EQ(response.report.last.signal.usage,
              (Usage{sandbox_->stats().input_tokens,
                     sandbox_->stats().output_tokens}));
  }
}

TEST_F(ClientTest, SendsTheBodyUnchangedUnderTheBaseUrl) {
  Request request = Chat();
  request.path = "chat?b=2";
  request.body += std::string(3 << 20, ' ');
  inspect_ = [&](const HttpRequest& seen) {
    EXPECT_EQ(seen.path, "/base/chat");
    EXPECT_EQ(seen.query, "a=1&b=2");
    EXPECT_EQ(seen.Header("x-team"), "blue");
    EXPECT_EQ(seen.Header("authorization"), "");
    EXPECT_TRUE(seen.body == request.body);
  };
  Serve({Json(200, {{"X-Request-Id", "7"}})});
  options_.base_url += "/base/?a=1";
  options_.headers = {{"X-Team", "blue"}};
  const Response response = client().Post(request);
  EXPECT_EQ(response.body, "{}");
  EXPECT_THAT(response.headers, Contains(Pair("x-request-id", "7")));
}

TEST_F(ClientTest, FinishesAJobAboveTheLimitWithNoLimitsGiven) {
  sandbox::SandboxOptions server;
  server.server.limits.requests_per_minute = 60;
  Serve(server);
  EXPECT_EQ(PostMany(120), 120);
  EXPECT_EQ(sandbox_->stats().served, 120);
}

TEST_F(ClientTest, WaitsAsLongAsTheServerSaysAndLogsIt) {
  Serve({Json(429, {{"Retry-After", "20"}}), Json()});
  std::vector<Event> events;
  options_.log = [&](const Event& event) { events.push_back(event); };
  EXPECT_TRUE(client().Post(Chat()).ok());
  ASSERT_EQ(events.size(), 2);
  EXPECT_GE(events[1].attempt->sent_at - events[0].attempt->received_at, 20s);
  EXPECT_EQ(options_.limiter->GetStats().admitted, 2);
}

TEST_F(ClientTest, PersistentPolicyLosesNothingToFaults) {
  Serve(sandbox::SandboxOptions{
      .faults = {.drop = 0.1, .stall = 0.05, .truncate = 0.1, .outage = 0.02}});
  options_.retry = RetryPolicy::Persistent();
  options_.stall_timeout = 300ms;
  EXPECT_EQ(PostMany(200), 200);
  EXPECT_GT(sandbox_->stats().broken, 20);
  EXPECT_EQ(options_.limiter->GetStats().in_flight, 0);
}

TEST_F(ClientTest, RequestOnAConnectionThatDiesIsNotSentAgain) {
  Serve({Json(), {.hang_up = Instant()}, Json()});
  EXPECT_TRUE(client().Post(Chat()).ok());
  EXPECT_EQ(client().Post(Chat()).report.stop, Stop::kOutcomeUnknown);
  EXPECT_EQ(seen_, 2);
}

TEST_F(ClientTest, SpendCapFailsTheQueueWithoutSendingIt) {
  Serve(sandbox::SandboxOptions{.faults = {.spend_cap_after = 3}});
  options_.limiter =
      MakeLimiter({.max_in_flight = 1, .provider = *FindProvider("openai")});
  EXPECT_EQ(PostMany(50), 3);
  EXPECT_LT(sandbox_->stats().calls(), 10);
}

TEST_F(ClientTest, StreamAndItsHeadersArriveBeforeItEnds) {
  HttpReply reply = Stream({kEvent}, kLong);
  reply.headers.emplace_back("x-ratelimit-limit-requests", "500");
  reply.headers.emplace_back("x-ratelimit-remaining-requests", "499");
  Serve({reply});
  std::stop_source source;
  Request request = Chat();
  request.stop = source.get_token();
  request.on_data = [&](std::string_view) {
    EXPECT_FALSE(options_.limiter->GetStats().limits.empty());
    source.request_stop();
  };
  EXPECT_TRUE(absl::IsCancelled(client().Post(request).status));
  EXPECT_EQ(options_.limiter->GetStats().in_flight, 0);
}

TEST_F(ClientTest, StreamThatDeliveredDataIsNeverRestarted) {
  Serve(
      {Stream({kEvent}, 1s), Stream({kEvent}), Stream({kEvent, kErrorEvent})});
  options_.retry = RetryPolicy::Persistent();
  for (size_t call = 1; call <= 3; ++call) {
    EXPECT_EQ(client().Post(Streamed()).report.stop, Stop::kOutputUsed);
    EXPECT_EQ(seen_, call);
  }
}

TEST_F(ClientTest, StreamThatFailsBeforeAnyDataIsRetriedUnseen) {
  Serve({Json(500), Stream({kErrorEvent}), Stream({kEvent, kEnd})});
  const Response response = client().Post(Streamed());
  EXPECT_EQ(response.status, absl::OkStatus());
  EXPECT_EQ(streamed_, absl::StrCat(kEvent, kEnd));
  EXPECT_EQ(response.body, "");
}

TEST_F(ClientTest, SilentReplyStalls) {
  Serve({Json(200, {}, kLong)});
  options_.stall_timeout = 50ms;
  const Response response = client().Post(Chat());
  EXPECT_TRUE(absl::IsDeadlineExceeded(response.status));
  EXPECT_EQ(response.report.stop, Stop::kOutcomeUnknown);
}

TEST_F(ClientTest, SlowStreamOutlastsTheStallAndRetryTimeouts) {
  std::vector<std::string> events(500, kEvent);  // 2.5 s in real time.
  events.emplace_back(kEnd);
  Serve({Stream(events)});
  options_.stall_timeout = 2s;
  options_.retry.timeout = 400s;
  EXPECT_EQ(client().Post(Streamed()).status, absl::OkStatus());
}

TEST_F(ClientTest, DeadlineCutsACallInFlight) {
  Serve({Json(200, {}, kLong)});
  Request request = Chat();
  request.deadline = clock_->Now() + 30s;
  EXPECT_TRUE(absl::IsDeadlineExceeded(client().Post(request).status));
  EXPECT_EQ(options_.limiter->GetStats().in_flight, 0);
}

TEST_F(ClientTest, CancelledWaiterIsNeverSent) {
  Serve({Json()});
  options_.limiter = MakeLimiter({.max_in_flight = 1});
  Admission held = options_.limiter->TryAcquire({});
  std::stop_source source;
  Request request = Chat();
  request.stop = source.get_token();
  std::future<Response> waiter = Start(request);
  while (options_.limiter->GetStats().waiting == 0) std::this_thread::yield();
  source.request_stop();
  EXPECT_TRUE(absl::IsCancelled(waiter.get().status));
  held->Cancel();
  EXPECT_TRUE(client().Post(Chat()).ok());
  EXPECT_EQ(seen_, 1);
}

TEST_F(ClientTest, StopSendingLetsOnlyCallsInFlightFinish) {
  inspect_ = [this](const HttpRequest&) { client_->StopSending(); };
  Serve({Json(200, {}, 5s)});
  options_.limiter = MakeLimiter({.max_in_flight = 1});
  EXPECT_EQ(PostMany(10), 1);
  EXPECT_EQ(seen_, 1);
}

TEST_F(ClientTest, ThousandsFlyAtOnceAndDestructionAnswersEachOnce) {
  // Both ends of every connection are in this process.
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 8192);
  setrlimit(RLIMIT_NOFILE, &files);
  const size_t count = files.rlim_cur / 3;

  Serve({Json(200, {}, kLong)});
  size_t cancelled = 0;
  for (size_t i = 0; i < count; ++i) {
    client().PostAsync(Chat(), [&](const Response& response) {
      cancelled += absl::IsCancelled(response.status);
    });
  }
  AwaitRequests(count);
  client_.reset();
  EXPECT_EQ(cancelled, count);
  EXPECT_EQ(options_.limiter->GetStats().in_flight, 0);
}

TEST_F(ClientTest, CallsBeyondMaxConnectionsWaitTheirTurn) {
  Serve({Json(200, {}, 2s)});
  options_.max_connections = 2;
  const Instant start = clock_->Now();
  EXPECT_EQ(PostMany(40), 40);
  EXPECT_GE(clock_->Now() - start, 40s);
  EXPECT_EQ(seen_, 40);
}

TEST_F(ClientTest, CallWaitsOutAWantOfFileDescriptors) {
  Serve({Json()});
  client();
  rlimit usual = {};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none = {.rlim_cur = 3, .rlim_max = usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  std::future<Response> call = Start(Chat());
  EXPECT_EQ(call.wait_for(200ms), std::future_status::timeout);
  setrlimit(RLIMIT_NOFILE, &usual);
  const Response response = call.get();
  EXPECT_EQ(response.status, absl::OkStatus());
  EXPECT_EQ(response.report.attempts, 1);
}

TEST_F(ClientTest, RefusedConnectionIsRetriedAndCostsNothing) {
  // A port of our own, on which nothing listens.
  const int closed = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof(address);
  ASSERT_EQ(bind(closed, reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(closed, reinterpret_cast<sockaddr*>(&address), &size);
  options_.base_url =
      absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port));
  options_.retry.max_retries = 2;

  const Response response = client().Post(Chat());
  close(closed);
  EXPECT_THAT(response.status.ToString(), HasSubstr("Connection refused"));
  EXPECT_EQ(response.report.attempts, 3);
  EXPECT_EQ(options_.limiter->GetStats().cancelled, 3);
}

TEST_F(ClientTest, ThrottleOnOneModelHoldsNoOther) {
  Serve({Json(429, {{"Retry-After", "600"}}), Json()});
  options_.limiter = nullptr;
  options_.retry.max_retries = 0;
  EXPECT_FALSE(client().Post(Chat()).ok());
  Request other = Chat();
  other.model = "other";
  EXPECT_TRUE(client().Post(other).ok());
  EXPECT_GT(client().LimiterFor("m")->GetStats().paused_for, 5min);
}

TEST_F(ClientTest, ModelsThatServedNothingDoNotPileUp) {
  Serve({Json()});
  options_.limiter = nullptr;
  EXPECT_TRUE(client().Post(Chat()).ok());
  EXPECT_TRUE(client().LimiterFor("capped")->SetMaxInFlight(3).ok());
  const std::shared_ptr<Limiter> held = client().LimiterFor("held");
  const std::weak_ptr<Limiter> mistyped = client().LimiterFor("mistyped");
  for (int i = 0; i < 300; ++i) client().LimiterFor(std::to_string(i));

  EXPECT_TRUE(mistyped.expired());
  EXPECT_EQ(client().LimiterFor("held"), held);
  EXPECT_EQ(client().LimiterFor("capped")->GetStats().max_in_flight, 3);
  EXPECT_EQ(client().LimiterFor("m")->GetStats().admitted, 1);
}

TEST_F(ClientTest, ReplyFromAnotherModelIsCountedOnce) {
  Serve({{.parts = {{.bytes = R"({"model": "cheaper"})"}}}});
  EXPECT_TRUE(client().Post(Chat()).report.last.signal.other_model);
  EXPECT_EQ(options_.limiter->GetStats().other_model, 1);
}

TEST_F(ClientTest, IsSharedByThreads) {
  Serve(sandbox::SandboxOptions());
  Client& shared = client();
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 50; ++i) EXPECT_TRUE(shared.Post(Chat(i)).ok());
    });
  }
  threads.clear();
  EXPECT_EQ(sandbox_->stats().served, 400);
}

TEST_F(ClientTest, BlockingInACallbackFailsInsteadOfHanging) {
  Serve({Json()});
  absl::Status inner;
  client().PostAsync(
      Chat(), [&](const Response&) { inner = client_->Post(Chat()).status; });
  client().WaitUntilIdle();
  EXPECT_TRUE(absl::IsFailedPrecondition(inner));
}

TEST_F(ClientTest, RedirectIsNotFollowed) {
  Serve({Json(307, {{"Location", "/elsewhere"}}), Json()});
  const Response response = client().Post(Chat());
  EXPECT_FALSE(response.ok());
  EXPECT_EQ(response.http_status, 307);
  EXPECT_EQ(seen_, 1);
}

TEST_F(ClientTest, OversizeReplyFailsItsCall) {
  Serve({Json()});
  options_.max_reply_bytes = 1;
  EXPECT_TRUE(absl::IsOutOfRange(client().Post(Chat()).status));
  EXPECT_EQ(seen_, 1);
}

TEST_F(ClientTest, BadRequestIsRefusedUnsent) {
  Serve({Json()});
  for (const char* path : {"/a\r\nX-Evil: 1", "//localhost/", "/a/../../b",
                           "/%2e%2E/b", "http://localhost/"}) {
    const Response response =
        client().Post({.path = path, .body = Chat().body});
    EXPECT_TRUE(absl::IsInvalidArgument(response.status)) << path;
  }
  EXPECT_TRUE(absl::IsInvalidArgument(client().Post({.body = "{"}).status));
  EXPECT_EQ(seen_, 0);
}

// Create() opens no connection.
TEST(ClientOptionsTest, UnsafeOptionsAreRefusedWithoutQuotingSecrets) {
  const std::pair<ClientOptions, const char*> cases[] = {
      {{.base_url = "http://host.invalid", .api_key = "s3cr3t"}, "plain HTTP"},
      {{.base_url = "http://host.invalid/?key=s3cr3t"}, "plain HTTP"},
      {{.base_url = "http://127.0.0.1.invalid",
        .headers = {{"X-Api-Key", "s3cr3t"}}},
       "plain HTTP"},
      {{.base_url = "https://me:s3cr3t@host.invalid"}, "password"},
      {{.base_url = "host.invalid/?key=s3cr3t"}, "https://"},
      {{.base_url = "https://host.invalid", .api_key = "s3cr3t\r\nX: 1"},
       "control character"},
      {{.base_url = "https://host.invalid", .headers = {{"Host", "s3cr3t"}}},
       "cannot be set"},
      {{.base_url = "https://host.invalid", .max_connections = 0},
       "max_connections"}};
  for (const auto& [options, cause] : cases) {
    const std::string message(Client::Create(options).status().message());
    EXPECT_THAT(message, HasSubstr(cause));
    EXPECT_THAT(message, Not(HasSubstr("s3cr3t")));
  }
}

}  // namespace
}  // namespace limiter
