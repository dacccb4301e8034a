#include "limiter/demo/backoff_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace limiter::demo {
namespace {

size_t Discard(char*, size_t size, size_t count, void*) { return size * count; }

CURL* NewHandle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  return started == CURLE_OK ? curl_easy_init() : nullptr;
}

}  // namespace

BackoffClient::BackoffClient(std::string base_url, Clock& clock, uint64_t seed)
    : base_url_(std::move(base_url)),
      clock_(clock),
      random_(seed, sim::Random::Use::kJitter),
      curl_(NewHandle(), &curl_easy_cleanup) {}

bool BackoffClient::Send(const sandbox::Post& post,
                         const std::stop_token& stop) {
  CURL* const curl = curl_.get();
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"),
      &curl_slist_free_all);
  curl_easy_setopt(curl, CURLOPT_URL, (base_url_ + post.path).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, post.body.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Discard);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);

  for (Duration wait = kFirstWait;; wait = std::min(2 * wait, kLongestWait)) {
    if (curl_easy_perform(curl) != CURLE_OK) return false;
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 429) return status == 200;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    const Instant retry = clock_.Now() + std::chrono::seconds(retry_after) +
                          FromSeconds(random_.Uniform(0, ToSeconds(wait)));
    if (!clock_.SleepUntil(retry, stop) || stop.stop_requested()) return false;
  }
}

}  // namespace limiter::demo
