#include "limiter/permit.h"

#include <utility>

#include "limiter/core/core.h"

namespace limiter {

const Provider& Permit::provider() const { return core_->options().provider; }

void Permit::Report(const Signal& signal) {
  if (core_ == nullptr) return;
  if (signal.other_model && !std::exchange(other_model_, true)) {
    core_->OnOtherModel();
  }
  if (signal.reply_class != ReplyClass::kOk) {
    return core_->OnError(call_, signal,
                          std::exchange(verdict_, signal.reply_class));
  }
  if (failed()) return;
  verdict_ = ReplyClass::kOk;
  core_->OnGoodReply(call_, signal);
  // A reply that was cut short has used more than it had time to say.
  if (signal.usage && signal.body != BodyState::kTruncated)
    Settle(*signal.usage);
}

void Permit::Cancel() {
  if (!*this) return;
  // A call that has had a reply was sent.
  verdict_ ? Drop() : std::exchange(core_, nullptr)->Cancel(call_);
}

void Permit::Drop() {
  internal::Core* const core = std::exchange(core_, nullptr);
  failed() ? core->Forget() : core->Drop(call_, verdict_.has_value());
}

}  // namespace limiter
