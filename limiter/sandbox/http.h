// HTTP messages as values. A reply is a script of what to send and when, so
// that deciding on one needs no socket and no sleep.

#ifndef LIMITER_SANDBOX_HTTP_H_
#define LIMITER_SANDBOX_HTTP_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "limiter/clock.h"

namespace limiter::sandbox {

struct HttpRequest {
  bool post = true;  // Otherwise GET.
  std::string_view path = {};
  std::string_view query = {};
  // Names are in lower case.
  std::vector<std::pair<std::string, std::string_view>> headers = {};
  std::string_view body = {};

  // Empty if absent.
  std::string_view Header(std::string_view lower_case_name) const {
    for (const auto& [name, value] : headers) {
      if (name == lower_case_name) return value;
    }
    return {};
  }
};

struct HttpReply {
  struct Part {
    Instant at = {};
    std::string bytes = {};
  };

  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers = {};
  // In order of time. The status and headers go out with the first.
  std::vector<Part> parts = {};
  // If set, the connection is closed then, with the reply unfinished.
  std::optional<Instant> hang_up = std::nullopt;
};

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_HTTP_H_
