// Streams a question about each of twenty 100,000-token documents, and cancels
// the rest, queued or streaming, once five have been answered.
//
//   limiter sandbox --port 8080 --tpm 2000000 --reply-time 2,10 &
//   fan_out http://127.0.0.1:8080/v1

#include <cstdlib>
#include <iostream>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "limiter/client/client.h"

namespace {

constexpr int kDocuments = 20;
constexpr int kEnough = 5;

// A stream has no usage unless asked, and its whole charge would then stand.
std::string Body(int document) {
  std::string text = absl::StrCat("Who signed contract ", document, "?");
  for (int i = 0; i < 100'000; ++i) text += " word";
  return absl::StrCat(
      R"({"model": "gpt-4o", "max_tokens": 500, "stream": true,)",
      R"( "stream_options": {"include_usage": true},)",
      R"( "messages": [{"role": "user", "content": ")", text, R"("}]})");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: [API_KEY=KEY] fan_out BASE_URL\n";
    return 2;
  }
  const char* const key = std::getenv("API_KEY");
  const auto client = limiter::Client::Create(
      {.base_url = argv[1], .api_key = key != nullptr ? key : ""});
  if (!client.ok()) {
    std::cerr << client.status() << '\n';
    return 1;
  }

  // The callbacks run on one thread, so these need no lock.
  std::vector<std::string> events(kDocuments);
  int answered = 0;
  std::stop_source enough;
  for (int i = 0; i < kDocuments; ++i) {
    (*client)->PostAsync(
        {.path = "/chat/completions",
         .body = Body(i),
         .stop = enough.get_token(),
         .on_data = [&, i](std::string_view bytes) { events[i] += bytes; }},
        [&, i](const limiter::Response& response) {
          std::cout << "Document " << i << ": " << events[i].size()
                    << " bytes, " << response.status << '\n';
          if (response.ok() && ++answered == kEnough) enough.request_stop();
        });
  }
  (*client)->WaitUntilIdle();
  return answered >= kEnough ? 0 : 1;
}
