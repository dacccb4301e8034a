// Internal: libcurl's multi interface, driven by poll().

#ifndef LIMITER_CLIENT_MULTI_H_
#define LIMITER_CLIENT_MULTI_H_

#include <curl/curl.h>
#include <poll.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "limiter/clock.h"

namespace limiter::internal {

// Not thread-safe. Unlike curl_multi_perform, it visits only the transfers that
// have something to do, which matters when thousands are waiting for replies.
class Multi {
 public:
  // One multi handle and its connections. libcurl walks all of those whenever a
  // transfer starts or ends, so thousands are split among several lanes.
  struct Lane;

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

  // Requires fewer than `connections` transfers.
  Lane& Add(CURL* transfer);
  static void Remove(Lane& lane, CURL* transfer);

  // Waits for something to do, until `limit` in real time at most, and does it.
  void Run(Instant limit);
  std::optional<Finished> NextFinished();

 private:
  struct Socket {
    Lane* lane = nullptr;
    size_t place = 0;  // In `watched_`.
  };

  Lane& LaneWithRoom();
  void Watch(Lane& lane, curl_socket_t socket, int what);

  int connections_left_;         // Not yet given to a lane.
  std::vector<pollfd> watched_;  // The first is `wake`.
  absl::flat_hash_map<curl_socket_t, Socket> sockets_;
  std::vector<pollfd> ready_;
  // Last, since closing a lane stops the watch on its sockets.
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace limiter::internal

#endif  // LIMITER_CLIENT_MULTI_H_
