// A record of what the server said and of what the client did about it.

#ifndef LIMITER_RETRY_EVENT_LOG_H_
#define LIMITER_RETRY_EVENT_LOG_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "limiter/clock.h"
#include "limiter/refusal.h"
#include "limiter/retry/outcome.h"

namespace limiter {

// The end of an attempt, or of a call between attempts. It has no place for a
// key, a URL, a prompt or a body.
struct Event {
  struct Attempt {
    int number = 0;  // From 1.
    Instant sent_at = {};
    // When the reply's headers came, or else when the attempt failed.
    Instant received_at = {};
    // An error from your own send function is reduced to its code.
    Outcome outcome = {};
  };

  int64_t call = 0;
  // The same moment on the limiter's clock and on the wall clock.
  Instant now = {};
  absl::Time wall_time = {};
  // Absent if the call ended while it waited.
  std::optional<Attempt> attempt = std::nullopt;
  // Set if the call is over.
  std::optional<Stop> stop = std::nullopt;
  std::optional<Refusal::Reason> refusal = std::nullopt;
  // Otherwise the earliest time of the next send. The limiter may hold it
  // longer: the next event's `sent_at` says when it left.
  Instant next_send = {};
};

// Called on the thread that ran the attempt, so possibly on several at once.
using EventLog = std::function<void(const Event&)>;

// One JSON object on one line, with "server" and "client" members.
std::string ToJson(const Event& event);

// A log that writes and flushes a line for each event. `out` must outlive it,
// and its state tells whether a write failed.
EventLog JsonLinesLog(std::ostream& out);

}  // namespace limiter

#endif  // LIMITER_RETRY_EVENT_LOG_H_
