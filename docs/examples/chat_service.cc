// A chat service that sends each question within five seconds, while background
// work on the same key takes the rest of the quota.
//
//   limiter sandbox --port 8080 --rpm 120 --reply-time 0.5,3 &
//   chat_service http://127.0.0.1:8080/v1

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <thread>

#include "absl/strings/str_cat.h"
#include "limiter/client/client.h"

namespace {

using namespace std::chrono_literals;

// Real text needs a JSON library to escape it.
limiter::Request Ask(std::string_view text, const limiter::RetryPolicy& retry) {
  return {.path = "/chat/completions",
          .body = absl::StrCat(R"({"model": "gpt-4o", "max_tokens": 300,)",
                               R"( "messages": [{"role": "user", "content": ")",
                               std::string(text), R"("}]})"),
          .retry = retry};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: [API_KEY=KEY] chat_service BASE_URL\n";
    return 2;
  }
  const char* const key = std::getenv("API_KEY");
  const auto client = limiter::Client::Create(
      {.base_url = argv[1], .api_key = key != nullptr ? key : ""});
  if (!client.ok()) {
    std::cerr << client.status() << '\n';
    return 1;
  }

  // More than a minute's quota, all queued at once. The callbacks run on one
  // thread, so the count needs no lock.
  int summaries = 0;
  for (int i = 0; i < 150; ++i) {
    (*client)->PostAsync(Ask(absl::StrCat("Summarise ticket ", i),
                             limiter::RetryPolicy::Background()),
                         [&](const limiter::Response& response) {
                           if (response.ok()) {
                             ++summaries;
                           } else {
                             std::cerr << response.status << '\n';
                           }
                         });
  }

  // Interactive calls go ahead of that queue. One that cannot be sent within
  // five seconds, retries included, fails in time to tell the user.
  int answers = 0;
  for (int i = 0; i < 10; ++i) {
    std::this_thread::sleep_for(1s);
    const limiter::Response response = (*client)->Post(
        Ask(absl::StrCat("Question ", i), limiter::RetryPolicy::Interactive()));
    if (response.ok()) {
      ++answers;
    } else {
      std::cerr << "Busy, please try again: " << response.status << '\n';
    }
  }

  (*client)->WaitUntilIdle();
  std::cout << answers << " answers and " << summaries << " summaries\n";
}
