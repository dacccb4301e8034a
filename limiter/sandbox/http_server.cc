#include "limiter/sandbox/http_server.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace limiter::sandbox {
namespace {

template <auto Free>
struct Deleter {
  void operator()(auto* object) const { Free(object); }
};
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Deleter<Free>>;

std::string_view OrEmpty(const char* text) {
  return text == nullptr ? "" : text;
}

HttpRequest View(evhttp_request* request) {
  const evhttp_uri* uri = evhttp_request_get_evhttp_uri(request);
  evbuffer* body = evhttp_request_get_input_buffer(request);
  HttpRequest view{
      .post = evhttp_request_get_command(request) == EVHTTP_REQ_POST,
      .path = OrEmpty(evhttp_uri_get_path(uri)),
      .query = OrEmpty(evhttp_uri_get_query(uri)),
      .body = {reinterpret_cast<const char*>(evbuffer_pullup(body, -1)),
               evbuffer_get_length(body)}};
  for (const evkeyval* header =
           evhttp_request_get_input_headers(request)->tqh_first;
       header != nullptr; header = header->next.tqe_next) {
    view.headers.emplace_back(absl::AsciiStrToLower(header->key),
                              header->value);
  }
  return view;
}

// Until when this thread's server counts as short of descriptors. It cannot be
// a member: libevent gives the listener's callbacks its own argument.
thread_local Instant crowded_until;

// A connection that cannot be accepted stays ready, and would spin the loop.
void PauseAccepting(evconnlistener* listener, void*) {
  constexpr timeval kPause = {.tv_sec = 0, .tv_usec = 50'000};
  const auto resume = [](evutil_socket_t, int16_t, void* paused) {
    evconnlistener_enable(static_cast<evconnlistener*>(paused));
  };
  crowded_until = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  evconnlistener_disable(listener);
  event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume,
                  listener, &kPause);
}

// A reply in progress. Dropping an unfinished one closes its connection.
class Playback {
 public:
  Playback(evhttp_request* request, HttpReply reply)
      : request_(request), reply_(std::move(reply)) {}

  // Sends what is due. Returns when to call again, or nullopt at the end.
  std::optional<Instant> Play(Instant now) {
    // libevent detaches a request from a connection that has failed.
    if (evhttp_request_get_connection(request_.get()) == nullptr) return {};
    for (; sent_ < reply_.parts.size(); ++sent_) {
      if (reply_.parts[sent_].at > now) return reply_.parts[sent_].at;
      Send(reply_.parts[sent_].bytes);
    }
    return reply_.hang_up > now ? reply_.hang_up : std::nullopt;
  }

 private:
  static void HangUp(evhttp_request* request) {
    evhttp_connection* connection = evhttp_request_get_connection(request);
    if (connection == nullptr) return evhttp_request_free(request);
    // Parts that are still buffered belong before the cut.
    bufferevent* socket = evhttp_connection_get_bufferevent(connection);
    evbuffer* unsent = bufferevent_get_output(socket);
    evbuffer_unfreeze(unsent, /*at_front=*/1);
    evbuffer_write(unsent, bufferevent_getfd(socket));
    // Inside its own callback, libevent would watch the closed socket for a
    // while.
    bufferevent_disable(socket, EV_READ | EV_WRITE);
    evhttp_connection_free(connection);
  }

  void Send(const std::string& bytes) {
    const bool first = sent_ == 0;
    const bool last = sent_ + 1 == reply_.parts.size() && !reply_.hang_up;
    if (first) {
      evkeyvalq* headers = evhttp_request_get_output_headers(request_.get());
      for (const auto& [name, value] : reply_.headers) {
        evhttp_add_header(headers, name.c_str(), value.c_str());
      }
      // Left idle, this connection would keep a waiting one out for good.
      if (std::chrono::steady_clock::now() < crowded_until) {
        evhttp_add_header(headers, "Connection", "close");
      }
    }
    const Owned<evbuffer, evbuffer_free> buffer(evbuffer_new());
    evbuffer_add(buffer.get(), bytes.data(), bytes.size());
    // libevent knows the reasons of older statuses only.
    const char* reason = reply_.status == 429 ? "Too Many Requests" : nullptr;
    if (first && last) {
      return evhttp_send_reply(request_.release(), reply_.status, reason,
                               buffer.get());
    }
    if (first) evhttp_send_reply_start(request_.get(), reply_.status, reason);
    evhttp_send_reply_chunk(request_.get(), buffer.get());
    if (last) evhttp_send_reply_end(request_.release());
  }

  Owned<evhttp_request, HangUp> request_;
  HttpReply reply_;
  size_t sent_ = 0;
};

// Lets a task on the clock's thread wake a server that may be gone by then.
struct Doorbell {
  std::mutex mutex;
  event* wake = nullptr;

  void Ring() {
    const std::lock_guard lock(mutex);
    if (wake != nullptr) event_active(wake, 0, 0);
  }
};

class EventServer final : public HttpServer {
 public:
  EventServer(std::shared_ptr<Clock> clock, Handler handler)
      : clock_(std::move(clock)), handler_(std::move(handler)) {}

  ~EventServer() override {
    if (!thread_.joinable()) return;
    event_base_loopexit(base_.get(), nullptr);
    thread_.join();
    const std::lock_guard lock(doorbell_->mutex);
    doorbell_->wake = nullptr;
  }

  absl::Status Listen(int port) {
    static const int locking = evthread_use_pthreads();
    base_.reset(locking == 0 ? event_base_new() : nullptr);
    if (base_ == nullptr) return absl::InternalError("cannot start libevent");

    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(static_cast<uint16_t>(port));
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    evconnlistener* listener = evconnlistener_new_bind(
        base_.get(), nullptr, nullptr,
        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, generic, sizeof(address));
    if (listener == nullptr) {
      return absl::ErrnoToStatus(
          errno, absl::StrCat("cannot listen on 127.0.0.1:", port));
    }
    const int socket = evconnlistener_get_fd(listener);
    const int on = 1;  // Connections inherit it.
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    getsockname(socket, generic, &size);
    port_ = ntohs(address.sin_port);

    http_.reset(evhttp_new(base_.get()));
    evhttp_bind_listener(http_.get(), listener);
    evconnlistener_set_error_cb(listener, &PauseAccepting);
    evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_POST);
    evhttp_set_max_headers_size(http_.get(), 64 << 10);
    evhttp_set_max_body_size(http_.get(), kMaxBodyBytes);
    evhttp_set_gencb(http_.get(), &OnRequest, this);
    wake_.reset(event_new(base_.get(), -1, 0, &OnWake, this));
    doorbell_->wake = wake_.get();
    thread_ = std::thread([this] { Serve(); });
    return absl::OkStatus();
  }

  int port() const override { return port_; }

 private:
  void Serve() {
    // Writing to a client that has left must not end the process.
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

    event_base_dispatch(base_.get());
    waiting_.clear();
    if (alarm_) clock_->Cancel(*alarm_);
  }

  static void OnRequest(evhttp_request* request, void* server) {
    auto& self = *static_cast<EventServer*>(server);
    self.Continue(
        Playback(request, self.handler_(View(request), self.clock_->Now())));
    self.SetAlarm();
  }

  static void OnWake(evutil_socket_t, int16_t, void* server) {
    auto& self = *static_cast<EventServer*>(server);
    const Instant now = self.clock_->Now();
    while (!self.waiting_.empty() && self.waiting_.begin()->first <= now) {
      self.Continue(
          std::move(self.waiting_.extract(self.waiting_.begin()).mapped()));
    }
    self.SetAlarm();
  }

  void Continue(Playback playback) {
    if (const std::optional<Instant> next = playback.Play(clock_->Now())) {
      waiting_.emplace(*next, std::move(playback));
    }
  }

  // Keeps one timer on the clock, for the earliest waiting reply.
  void SetAlarm() {
    if (waiting_.empty()) return;
    const Instant due = waiting_.begin()->first;
    if (alarm_ && alarm_->due == due) return;
    if (alarm_) clock_->Cancel(*alarm_);
    alarm_ = clock_->Schedule(due, [bell = doorbell_] { bell->Ring(); });
    // A manual clock that has just passed `due` may never move again.
    if (due <= clock_->Now()) doorbell_->Ring();
  }

  const std::shared_ptr<Clock> clock_;
  Handler handler_;
  int port_ = 0;
  Owned<event_base, event_base_free> base_;
  Owned<evhttp, evhttp_free> http_;
  Owned<event, event_free> wake_;
  const std::shared_ptr<Doorbell> doorbell_ = std::make_shared<Doorbell>();
  std::multimap<Instant, Playback> waiting_;
  std::optional<Clock::Timer> alarm_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    int port, std::shared_ptr<Clock> clock, Handler handler) {
  auto server =
      std::make_unique<EventServer>(std::move(clock), std::move(handler));
  if (absl::Status status = server->Listen(port); !status.ok()) return status;
  return server;
}

}  // namespace limiter::sandbox
