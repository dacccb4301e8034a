// The sandbox as an HTTP client meets it.

#include "limiter/sandbox/sandbox.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "limiter/manual_clock.h"
#include "limiter/sandbox/requests.h"

namespace limiter::sandbox {
namespace {

using namespace std::chrono_literals;

constexpr const char* kChat = "/v1/chat/completions";
constexpr const char* kPlain = R"({"model":"m","messages":[]})";
constexpr const char* kStream = R"({"model":"m","messages":[],"stream":true})";

struct Fetched {
  CURLcode result = CURLE_OK;
  long status = 0;
  std::string body;
};

size_t Append(char* bytes, size_t, size_t size, void* body) {
  static_cast<std::string*>(body)->append(bytes, size);
  return size;
}

// A GET if there is no `body`. `adjust` may set further options.
Fetched Fetch(const std::string& url, const char* body = nullptr,
              void (*adjust)(CURL*) = nullptr) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  EXPECT_EQ(started, CURLE_OK);
  Fetched fetched;
  CURL* const curl = curl_easy_init();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &fetched.body);
  if (body != nullptr) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
  if (adjust != nullptr) adjust(curl);
  fetched.result = curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &fetched.status);
  curl_easy_cleanup(curl);
  return fetched;
}

// Returns once the sandbox has the call.
std::future<Fetched> StartCall(const Sandbox& sandbox) {
  const int64_t before = sandbox.stats().calls();
  auto call = std::async(std::launch::async, [url = sandbox.url()] {
    return Fetch(url + kChat, kPlain);
  });
  while (sandbox.stats().calls() == before) std::this_thread::sleep_for(1ms);
  return call;
}

TEST(SandboxTest, ServesCallsAndStatistics) {
  const auto sandbox = Sandbox::Start({}).value();
  EXPECT_EQ(Fetch(sandbox->url() + kChat, kPlain).status, 200);
  EXPECT_TRUE(
      Fetch(sandbox->url() + kChat, kStream).body.ends_with("[DONE]\n\n"));
  EXPECT_TRUE(
      Fetch(sandbox->url() + "/stats").body.starts_with(R"({"served":2,)"));
}

TEST(SandboxTest, CountsALongContextExactly) {
  const auto sandbox = Sandbox::Start({}).value();
  const Post post = PostFor(
      Dialect::kOpenAi, 1, {.input_tokens = 1'000'000, .max_output_tokens = 1});
  EXPECT_EQ(Fetch(sandbox->url() + post.path, post.body.c_str()).status, 200);
  EXPECT_EQ(sandbox->stats().input_tokens, 1'000'000);
}

TEST(SandboxTest, ReadsTheKeyInAnyLetterCaseOfItsHeader) {
  const auto sandbox = Sandbox::Start({.api_key = "k"}).value();
  EXPECT_EQ(Fetch(sandbox->url() + kChat, kPlain).status, 401);
  const auto with_key = [](CURL* curl) {
    static curl_slist* const headers =
        curl_slist_append(nullptr, "AUTHORIZATION: Bearer k");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  };
  EXPECT_EQ(Fetch(sandbox->url() + kChat, kPlain, with_key).status, 200);
}

TEST(SandboxTest, SlowRepliesWaitSideBySideOnItsClock) {
  const auto clock = std::make_shared<ManualClock>();
  const auto sandbox =
      Sandbox::Start({.fastest_reply = 1h, .slowest_reply = 1h, .clock = clock})
          .value();
  std::vector<std::future<Fetched>> calls(20);
  for (auto& call : calls) call = StartCall(*sandbox);
  clock->Advance(59min);
  EXPECT_EQ(calls.front().wait_for(20ms), std::future_status::timeout);
  clock->Advance(2min);
  for (auto& call : calls) EXPECT_EQ(call.get().status, 200);
}

TEST(SandboxTest, DropClosesTheConnectionWithNoReply) {
  const auto sandbox = Sandbox::Start({.faults = {.drop = 1}}).value();
  EXPECT_EQ(Fetch(sandbox->url() + kChat, kPlain).result, CURLE_GOT_NOTHING);
}

TEST(SandboxTest, TruncationDeliversTheFirstHalf) {
  const auto sandbox = Sandbox::Start({.faults = {.truncate = 1}}).value();
  for (const char* body : {kPlain, kStream}) {
    const Fetched fetched = Fetch(sandbox->url() + kChat, body);
    EXPECT_EQ(fetched.result, CURLE_PARTIAL_FILE);
    EXPECT_EQ(fetched.status, 200);
    EXPECT_NE(fetched.body, "");
  }
}

TEST(SandboxTest, OutlivesAClientThatLeavesMidStream) {
  const auto sandbox =
      Sandbox::Start({.fastest_reply = 50ms, .slowest_reply = 50ms}).value();
  const auto leave = [](CURL* curl) {
    curl_easy_setopt(
        curl, CURLOPT_WRITEFUNCTION,
        +[](char*, size_t, size_t, void*) { return size_t{0}; });
  };
  EXPECT_EQ(Fetch(sandbox->url() + kChat, kStream, leave).result,
            CURLE_WRITE_ERROR);
  EXPECT_EQ(Fetch(sandbox->url() + kChat, kStream).result, CURLE_OK);
}

TEST(SandboxTest, StoppingEndsAStalledCall) {
  auto sandbox = Sandbox::Start({.faults = {.stall = 1}}).value();
  std::future<Fetched> call = StartCall(*sandbox);
  EXPECT_EQ(call.wait_for(20ms), std::future_status::timeout);
  sandbox.reset();
  EXPECT_EQ(call.get().result, CURLE_GOT_NOTHING);
}

TEST(SandboxTest, OutOfDescriptorsItServesEveryoneInTurnAndLogsNothing) {
  const auto sandbox = Sandbox::Start({}).value();
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(static_cast<uint16_t>(sandbox->port()));
  // UBSan needs descriptors of its own the first time that it checks a type.
  ASSERT_EQ(Fetch(sandbox->url() + "/stats").status, 200);
  testing::internal::CaptureStderr();
  std::array<int, 6> clients = {};
  for (int& client : clients) client = socket(AF_INET, SOCK_STREAM, 0);

  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const int spare = dup(clients[0]);
  close(spare);
  const rlimit tight = {static_cast<rlim_t>(spare) + 1, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &tight);

  constexpr std::string_view kGet = "GET /stats HTTP/1.1\r\nHost: x\r\n\r\n";
  constexpr timeval kPatience = {.tv_sec = 10, .tv_usec = 0};
  for (const int client : clients) {
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof(kPatience));
    EXPECT_EQ(
        connect(client, reinterpret_cast<sockaddr*>(&address), sizeof(address)),
        0);
    send(client, kGet.data(), kGet.size(), MSG_NOSIGNAL);
  }
  for (const int client : clients) {
    char first = 0;
    EXPECT_EQ(recv(client, &first, 1, 0), 1);
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  for (const int client : clients) close(client);
  EXPECT_EQ(testing::internal::GetCapturedStderr().size(), 0);
}

TEST(SandboxTest, ErrorNamesAPortThatIsTaken) {
  const auto first = Sandbox::Start({}).value();
  const std::string error =
      Sandbox::Start({.port = first->port()}).status().ToString();
  EXPECT_NE(error.find(std::to_string(first->port())), error.npos) << error;
}

}  // namespace
}  // namespace limiter::sandbox
