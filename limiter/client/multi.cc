#include "limiter/client/multi.h"

#include <algorithm>
#include <chrono>
#include <iterator>

namespace limiter::internal {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

Multi::Multi(int connections, int wake) : watched_{{wake, POLLIN, 0}} {
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, long{connections});
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &OnSocket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &OnTimer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

Multi::~Multi() { curl_multi_cleanup(multi_); }

void Multi::Run(Instant limit) {
  const Duration wait =
      std::clamp<Duration>(std::min(limit, timer_) - steady_clock::now(),
                           Duration::zero(), std::chrono::hours(1));
  const auto timeout = std::chrono::ceil<milliseconds>(wait).count();
  if (poll(watched_.data(), watched_.size(), static_cast<int>(timeout)) > 0) {
    // Acting on one socket changes `watched_`.
    ready_.clear();
    std::copy_if(watched_.begin() + 1, watched_.end(),
                 std::back_inserter(ready_),
                 [](const pollfd& socket) { return socket.revents != 0; });
    // With no events named, libcurl would ask the kernel again.
    for (const pollfd& socket : ready_) {
      Act(socket.fd, ((socket.revents & ~POLLOUT) ? CURL_CSELECT_IN : 0) |
                         ((socket.revents & POLLOUT) ? CURL_CSELECT_OUT : 0));
    }
  }
  if (timer_ <= steady_clock::now()) {
    // libcurl names a time only when it changes, so if it finds this call a
    // little early it will not ask for another.
    Act(CURL_SOCKET_TIMEOUT, 0);
    long left = -1;
    curl_multi_timeout(multi_, &left);
    OnTimer(multi_, left, this);
  }
}

std::optional<Multi::Finished> Multi::NextFinished() {
  int left = 0;
  const CURLMsg* const message = curl_multi_info_read(multi_, &left);
  if (message == nullptr) return std::nullopt;
  char* owner = nullptr;
  curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
  return Finished{owner, message->data.result};
}

int Multi::OnSocket(CURL*, curl_socket_t socket, int what, void* self, void*) {
  static_cast<Multi*>(self)->Watch(socket, what);
  return 0;
}

int Multi::OnTimer(CURLM*, long wait, void* self) {
  static_cast<Multi*>(self)->timer_ =
      wait < 0 ? kNever : steady_clock::now() + milliseconds(wait);
  return 0;
}

void Multi::Watch(curl_socket_t socket, int what) {
  const auto [entry, added] = places_.try_emplace(socket, watched_.size());
  if (added) watched_.push_back({socket, 0, 0});
  const size_t place = entry->second;
  if (what == CURL_POLL_REMOVE) {
    watched_[place] = watched_.back();
    places_[watched_[place].fd] = place;
    watched_.pop_back();
    places_.erase(socket);
    return;
  }
  watched_[place].events =
      static_cast<short>(((what & CURL_POLL_IN) ? POLLIN : 0) |
                         ((what & CURL_POLL_OUT) ? POLLOUT : 0));
}

void Multi::Act(curl_socket_t socket, int events) {
  int running = 0;
  curl_multi_socket_action(multi_, socket, events, &running);
}

}  // namespace limiter::internal
