// Internal: libcurl's multi interface, driven by poll().

#ifndef LIMITER_CLIENT_MULTI_H_
#define LIMITER_CLIENT_MULTI_H_

#include <curl/curl.h>
#include <poll.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "limiter/clock.h"

namespace limiter::internal {

// Not thread-safe. Unlike curl_multi_perform, it visits only the transfers that
// have something to do, which matters when thousands are waiting for replies.
class Multi {
 public:
  struct Finished {
    void* owner = nullptr;  // The transfer's CURLOPT_PRIVATE.
    CURLcode code = CURLE_OK;
  };

  // Keeps up to `connections` open for reuse. Run() returns when `wake` is
  // readable.
  Multi(int connections, int wake);
  Multi(const Multi&) = delete;
  Multi& operator=(const Multi&) = delete;
  ~Multi();

  void Add(CURL* transfer) { curl_multi_add_handle(multi_, transfer); }
  void Remove(CURL* transfer) { curl_multi_remove_handle(multi_, transfer); }

  // Waits for something to do, until `limit` in real time at most, and does it.
  void Run(Instant limit);
  std::optional<Finished> NextFinished();

 private:
  static int OnSocket(CURL*, curl_socket_t socket, int what, void* self, void*);
  static int OnTimer(CURLM*, long milliseconds, void* self);
  void Watch(curl_socket_t socket, int what);
  void Act(curl_socket_t socket, int events);

  std::vector<pollfd> watched_;  // The first is `wake`.
  absl::flat_hash_map<curl_socket_t, size_t> places_;
  std::vector<pollfd> ready_;
  Instant timer_ = kNever;
  CURLM* const multi_ = curl_multi_init();
};

}  // namespace limiter::internal

#endif  // LIMITER_CLIENT_MULTI_H_
