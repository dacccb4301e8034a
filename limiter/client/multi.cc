#include "limiter/client/multi.h"

#include <algorithm>
#include <chrono>
#include <iterator>

namespace limiter::internal {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Not smaller, because each lane parses the certificate bundle for itself.
constexpr int kLaneWidth = 256;

}  // namespace

struct Multi::Lane {
  Lane(Multi& parent, int width) : multi(parent), room(width) {
    curl_multi_setopt(handle, CURLMOPT_MAXCONNECTS, long{width});
    curl_multi_setopt(handle, CURLMOPT_SOCKETFUNCTION, &OnSocket);
    curl_multi_setopt(handle, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(handle, CURLMOPT_TIMERFUNCTION, &OnTimer);
    curl_multi_setopt(handle, CURLMOPT_TIMERDATA, this);
  }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() { curl_multi_cleanup(handle); }

  static int OnSocket(CURL*, curl_socket_t socket, int what, void* self,
                      void*) {
    Lane& lane = *static_cast<Lane*>(self);
    lane.multi.Watch(lane, socket, what);
    return 0;
  }

  static int OnTimer(CURLM*, long wait, void* self) {
    static_cast<Lane*>(self)->timer =
        wait < 0 ? kNever : steady_clock::now() + milliseconds(wait);
    return 0;
  }

  void Act(curl_socket_t socket, int events) const {
    int running = 0;
    curl_multi_socket_action(handle, socket, events, &running);
  }

  void RunTimer() {
    Act(CURL_SOCKET_TIMEOUT, 0);
    // libcurl names a time only when it changes, so if it finds this call a
    // little early it will not ask for another.
    long left = -1;
    curl_multi_timeout(handle, &left);
    OnTimer(handle, left, this);
  }

  Multi& multi;
  CURLM* const handle = curl_multi_init();
  int room;
  Instant timer = kNever;
};

Multi::Multi(int connections, int wake)
    : connections_left_(connections), watched_{{wake, POLLIN, 0}} {}

Multi::~Multi() = default;

Multi::Lane& Multi::Add(CURL* transfer) {
  Lane& lane = LaneWithRoom();
  --lane.room;
  curl_multi_add_handle(lane.handle, transfer);
  return lane;
}

void Multi::Remove(Lane& lane, CURL* transfer) {
  curl_multi_remove_handle(lane.handle, transfer);
  ++lane.room;
}

void Multi::Run(Instant limit) {
  for (const auto& lane : lanes_) limit = std::min(limit, lane->timer);
  const Duration wait = std::clamp<Duration>(
      limit - steady_clock::now(), Duration::zero(), std::chrono::hours(1));
  const auto timeout = std::chrono::ceil<milliseconds>(wait).count();
  if (poll(watched_.data(), watched_.size(), static_cast<int>(timeout)) > 0) {
    // Acting on one socket changes `watched_`.
    ready_.clear();
    std::copy_if(watched_.begin() + 1, watched_.end(),
                 std::back_inserter(ready_),
                 [](const pollfd& socket) { return socket.revents != 0; });
    for (const pollfd& socket : ready_) {
      const auto entry = sockets_.find(socket.fd);
      if (entry == sockets_.end()) continue;
      // With no events named, libcurl would ask the kernel again.
      entry->second.lane->Act(
          socket.fd, ((socket.revents & ~POLLOUT) ? CURL_CSELECT_IN : 0) |
                         ((socket.revents & POLLOUT) ? CURL_CSELECT_OUT : 0));
    }
  }
  const Instant now = steady_clock::now();
  for (const auto& lane : lanes_) {
    if (lane->timer <= now) lane->RunTimer();
  }
}

std::optional<Multi::Finished> Multi::NextFinished() {
  for (const auto& lane : lanes_) {
    int left = 0;
    if (const CURLMsg* message = curl_multi_info_read(lane->handle, &left)) {
      char* owner = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
      return Finished{owner, message->data.result};
    }
  }
  return std::nullopt;
}

// The first, so that a light load keeps to a few warm connections.
Multi::Lane& Multi::LaneWithRoom() {
  for (const auto& lane : lanes_) {
    if (lane->room > 0) return *lane;
  }
  const int width = std::min(kLaneWidth, connections_left_);
  connections_left_ -= width;
  return *lanes_.emplace_back(std::make_unique<Lane>(*this, width));
}

void Multi::Watch(Lane& lane, curl_socket_t socket, int what) {
  const auto [entry, added] =
      sockets_.try_emplace(socket, Socket{&lane, watched_.size()});
  if (added) watched_.push_back({socket, 0, 0});
  const size_t place = entry->second.place;
  if (what == CURL_POLL_REMOVE) {
    watched_[place] = watched_.back();
    sockets_[watched_[place].fd].place = place;
    watched_.pop_back();
    sockets_.erase(socket);
    return;
  }
  entry->second.lane = &lane;
  watched_[place].events =
      static_cast<short>(((what & CURL_POLL_IN) ? POLLIN : 0) |
                         ((what & CURL_POLL_OUT) ? POLLOUT : 0));
}

}  // namespace limiter::internal
