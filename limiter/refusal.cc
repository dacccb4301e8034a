#include "limiter/refusal.h"

#include <array>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace limiter {
namespace {

struct Wording {
  std::string_view name;
  absl::StatusCode code;
  const char* message;
};

const Wording& WordingOf(Refusal::Reason reason) {
  using enum absl::StatusCode;
  static constexpr std::array<Wording, Refusal::kReasons> kWordings = {{
      {"not_yet", kResourceExhausted, "not admitted yet"},
      {"never_fits", kOutOfRange, "the call is too large ever to be admitted"},
      {"deadline", kDeadlineExceeded, "cannot be admitted by its deadline"},
      {"cancelled", kCancelled, "cancelled before it was admitted"},
      {"queue_full", kResourceExhausted, "the queue is full"},
      {"shut_down", kAborted, "the limiter was shut down"},
      {"spend_cap", kFailedPrecondition,
       "the provider has stopped serving this key (a spend cap, or a wait of "
       "hours)"},
      {"daily_quota", kResourceExhausted, "the daily quota is used up"},
      {"invalid", kInvalidArgument, "invalid call"},
  }};
  return kWordings[static_cast<size_t>(reason)];
}

std::string Cause(const Refusal& refusal) {
  switch (refusal.constraint) {
    case Refusal::Constraint::kLimit:
      return absl::StrCat(
          ": the limit is ", ToString(refusal.limit),
          refusal.limit.burst
              ? absl::StrCat(" with a burst of ", *refusal.limit.burst)
              : "");
    case Refusal::Constraint::kInFlight:
      return ": too many calls are in flight";
    case Refusal::Constraint::kPause:
      return ": the server asked for a pause";
    case Refusal::Constraint::kRamp:
      return ": calls are paced until the server shows its limits";
    case Refusal::Constraint::kQueue:
      return ": other calls are ahead of it";
    case Refusal::Constraint::kNone:
      break;
  }
  return "";
}

}  // namespace

std::string_view Name(Refusal::Reason reason) { return WordingOf(reason).name; }

absl::Status Refusal::ToStatus() const {
  if (!error.ok()) return error;
  const Wording& wording = WordingOf(reason);
  std::string message = absl::StrCat(wording.message, Cause(*this));
  if (wait > Duration::zero()) {
    const absl::Duration rounded =
        absl::Ceil(absl::FromChrono(wait), absl::Milliseconds(1));
    absl::StrAppend(&message, "; wait ", absl::FormatDuration(rounded));
  }
  return {wording.code, message};
}

}  // namespace limiter
