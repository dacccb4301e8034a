// How an attempt ended, and how a call of several attempts did.

#ifndef LIMITER_RETRY_OUTCOME_H_
#define LIMITER_RETRY_OUTCOME_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "limiter/refusal.h"
#include "limiter/signal.h"

namespace limiter {

// How far an attempt got.
enum class Delivery : uint8_t {
  kNotSent,    // It never connected, so the server has not seen it.
  kUnknown,    // It was sent, and no reply came.
  kTruncated,  // A successful reply began, and broke off.
  kReplied,    // The server gave its answer, good or bad.
};

// "not_sent", "unknown", "truncated" or "replied".
std::string_view Name(Delivery delivery);

// One attempt.
struct Outcome {
  Delivery delivery = Delivery::kNotSent;
  // What the server said, for kTruncated and kReplied.
  Signal signal = {};
  // What went wrong in transport, for all but kReplied.
  absl::Status error = absl::OkStatus();
  // Trying again cannot help, as with a certificate that does not verify.
  bool permanent = false;
  // Part of the reply has reached its reader, who would get it twice.
  bool output_used = false;

  bool ok() const {
    return delivery == Delivery::kReplied &&
           signal.reply_class == ReplyClass::kOk;
  }
  // Whether the server may have served the request without our learning so.
  bool unknown() const {
    return delivery == Delivery::kUnknown || delivery == Delivery::kTruncated;
  }
};

// Why no further attempt was made.
enum class Stop : uint8_t {
  kSucceeded,
  kNotRetryable,    // Too large, fatal, invalid or a permanent failure.
  kSpendCap,        // This call's reply said so; for others', see kRefused.
  kOutputUsed,      // A stream is never restarted.
  kOutcomeUnknown,  // And the policy does not allow a repeat.
  kUnexplained,     // Three bare 429s, and no other call succeeded meanwhile.
  kOutOfRetries,
  kOutOfBudget,  // The retry budget that calls share is spent.
  kWaitTooLong,  // The server asked for more than the policy's `longest_wait`.
  kDeadline,
  kCancelled,
  kRefused,  // By the limiter, for a reason other than the two above.
};

// "succeeded", "not_retryable" and so on.
std::string_view Name(Stop stop);

// One call, from its first wait to its last attempt.
struct CallReport {
  Stop stop = Stop::kSucceeded;
  int attempts = 0;
  // How many of them the server may have served without our learning so.
  int unknown_outcomes = 0;
  // The last attempt, if there was one.
  Outcome last = {};
  // Set if the call ended because the limiter did not admit it.
  std::optional<Refusal> refusal = std::nullopt;

  // OK if the call succeeded. Otherwise the message gives the last cause and
  // why the call stopped, and holds nothing from a request or a reply's body.
  absl::Status ToStatus() const;
};

}  // namespace limiter

#endif  // LIMITER_RETRY_OUTCOME_H_
