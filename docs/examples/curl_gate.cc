// Existing libcurl code, with a gate added in the ten lines marked "+". Calls
// now wait for the quota, which is learned from the replies.
//
//   limiter sandbox --port 8080 --rpm 30 --reply-time 0 &
//   curl_gate http://127.0.0.1:8080/v1

#include <curl/curl.h>

#include <cstddef>
#include <iostream>
#include <map>
#include <string>

#include "limiter/bodies/reply.h"
#include "limiter/estimate/text.h"
#include "limiter/limiter.h"

namespace {

constexpr int kMaxTokens = 50;

size_t Append(char* data, size_t, size_t size, void* text) {
  static_cast<std::string*>(text)->append(data, size);
  return size;
}

// Returns the HTTP status, or 0 if there was no reply.
int Post(CURL* curl, const std::string& json, std::string& reply) {
  static const auto gate = limiter::Limiter::Create().value();             // +
  const limiter::Cost cost = {limiter::EstimateTokens(json), kMaxTokens};  // +
  limiter::Admission permit = gate->Acquire(cost);                         // +
  if (!permit.ok()) return 0;                                              // +

  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
  long code = 0;
  if (curl_easy_perform(curl) == CURLE_OK) {
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
  }
  const int status = static_cast<int>(code);

  std::multimap<std::string, std::string> headers;                 // +
  curl_header* h = nullptr;                                        // +
  while ((h = curl_easy_nextheader(curl, CURLH_HEADER, -1, h))) {  // +
    headers.emplace(h->name, h->value);                            // +
  }  // +
  permit->Report(limiter::ReadReply(status, headers, reply));  // +
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: curl_gate BASE_URL\n";
    return 2;
  }
  const std::string url = std::string(argv[1]) + "/chat/completions";
  const std::string json =
      R"({"model": "gpt-4o", "max_tokens": )" + std::to_string(kMaxTokens) +
      R"(, "messages": [{"role": "user", "content": "Name a colour."}]})";

  CURL* const curl = curl_easy_init();
  curl_slist* const type =
      curl_slist_append(nullptr, "Content-Type: application/json");
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, type);
  constexpr int kCalls = 35;
  int served = 0;
  for (int i = 0; i < kCalls; ++i) {
    std::string reply;
    if (Post(curl, json, reply) == 200) ++served;
  }
  curl_easy_cleanup(curl);
  curl_slist_free_all(type);
  std::cout << served << " of " << kCalls << " calls were served\n";
  return served == kCalls ? 0 : 1;
}
