// Leave to send one call, and the way to tell the limiter how it went.

#ifndef LIMITER_PERMIT_H_
#define LIMITER_PERMIT_H_

#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "limiter/bucket/call.h"
#include "limiter/clock.h"
#include "limiter/cost.h"
#include "limiter/headers/reader.h"
#include "limiter/provider.h"
#include "limiter/refusal.h"
#include "limiter/signal.h"

namespace limiter {
namespace internal {
class Core;
}  // namespace internal

// Holds a call's charge and its slot among the calls in flight. Send the call
// promptly, Report() the reply, and then Settle() with its usage.
//
// A permit ends once: by Settle(), by Cancel(), by a report of usage or of an
// error, or by being dropped. Dropped, it frees its slot and keeps its charge,
// since the call may have been served. After the end those methods do nothing.
//
// It may move between threads and outlive its limiter. Not thread-safe.
class Permit {
 public:
  // Holds nothing.
  Permit() = default;
  Permit(Permit&& other) noexcept
      : core_(std::exchange(other.core_, nullptr)),
        call_(other.call_),
        verdict_(other.verdict_),
        other_model_(other.other_model_) {}
  Permit& operator=(Permit&& other) noexcept {
    if (this == &other) return *this;
    const Permit old = std::move(*this);
    core_ = std::exchange(other.core_, nullptr);
    call_ = other.call_;
    verdict_ = other.verdict_;
    other_model_ = other.other_model_;
    return *this;
  }
  ~Permit() {
    if (core_ != nullptr) Drop();
  }

  // True until it ends.
  explicit operator bool() const { return core_ != nullptr && !failed(); }

  // On the limiter's clock; up to a few milliseconds early.
  Instant admitted_at() const { return call_.sent; }

  // Tells the limiter what the server said: as soon as the headers arrive, and
  // again if the body says more. The last error reported is the one that
  // counts, so a throttle inside a 200 stream is a throttle.
  //
  // An error ends the permit, and returns the call's tokens unless the server
  // may have worked on it. A good reply with usage settles it.
  void Report(const Signal& signal);

  // The same, from a status and any range of header names and values.
  template <typename Headers = HeaderPairs>
  void Report(int status, const Headers& headers) {
    if (core_ != nullptr) Report(ReadHeaders(status, headers, provider()));
  }

  // The same, when all that is known is that the call was throttled.
  void Throttled(std::optional<Duration> wait = std::nullopt) {
    Report({.reply_class = ReplyClass::kRateLimited, .wait = wait});
  }

  // Corrects the charge to what the call used: the rest is refunded, if the
  // provider does that, and an overrun becomes debt. Usage that is negative or
  // out of bounds counts as unknown, and the charge stands.
  void Settle(const Usage& usage) {
    if (*this) SettleOpen(usage);
  }

  // Returns everything, for a call that was never sent.
  void Cancel();

 private:
  friend class internal::Core;

  Permit(internal::Core* core, const internal::Call& call)
      : core_(core), call_(call) {}

  bool failed() const { return verdict_ && *verdict_ != ReplyClass::kOk; }
  const Provider& provider() const;
  void SettleOpen(const Usage& usage);
  void Drop();

  // Alive for as long as any permit points to it.
  internal::Core* core_ = nullptr;
  internal::Call call_ = {};
  std::optional<ReplyClass> verdict_;  // The last one reported.
  bool other_model_ = false;
};

// A permit, or the reason why there is none.
class [[nodiscard]] Admission {
 public:
  explicit Admission(Permit permit) : result_(std::move(permit)) {}
  explicit Admission(Refusal refusal) : result_(std::move(refusal)) {}

  bool ok() const { return result_.index() == 0; }

  // These require ok().
  Permit* operator->() { return &std::get<Permit>(result_); }
  Permit& operator*() & { return std::get<Permit>(result_); }
  Permit&& operator*() && { return std::get<Permit>(std::move(result_)); }

  // Requires !ok().
  const Refusal& refusal() const { return std::get<Refusal>(result_); }

  absl::Status status() const {
    return ok() ? absl::OkStatus() : refusal().ToStatus();
  }

 private:
  friend class internal::Core;

  // Builds what `make` returns in place.
  template <typename Make>
  Admission(std::in_place_t, Make make)
      : result_(std::in_place_type<decltype(make())>, Deferred<Make>{make}) {}

  template <typename Make>
  struct Deferred {
    // NOLINTNEXTLINE(google-explicit-constructor)
    operator std::invoke_result_t<Make>() const { return make(); }
    Make make;
  };

  std::variant<Permit, Refusal> result_;
};

}  // namespace limiter

#endif  // LIMITER_PERMIT_H_
