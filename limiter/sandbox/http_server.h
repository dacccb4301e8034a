// A loopback HTTP server that plays scripted replies.

#ifndef LIMITER_SANDBOX_HTTP_SERVER_H_
#define LIMITER_SANDBOX_HTTP_SERVER_H_

#include <cstddef>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/sandbox/http.h"

namespace limiter::sandbox {

// One thread serves every connection, so a slow reply costs only its memory.
// Destroying the server closes them all at once.
class HttpServer {
 public:
  // Runs on the server's thread.
  using Handler =
      absl::AnyInvocable<HttpReply(const HttpRequest&, Instant now)>;

  // A longer body is answered with 413 before it is read.
  static constexpr size_t kMaxBodyBytes = size_t{128} << 20;

  // Listens on 127.0.0.1; port 0 picks a free port. The times in replies are on
  // `clock`.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      int port, std::shared_ptr<Clock> clock, Handler handler);

  virtual ~HttpServer() = default;
  virtual int port() const = 0;
};

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_HTTP_SERVER_H_
