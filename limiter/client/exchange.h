// Internal: one attempt of a client's call, from its permit to its verdict.

#ifndef LIMITER_CLIENT_EXCHANGE_H_
#define LIMITER_CLIENT_EXCHANGE_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "limiter/bodies/reply.h"
#include "limiter/client/client.h"
#include "limiter/client/transfer.h"
#include "limiter/limiter.h"
#include "limiter/retry/attempt.h"

namespace limiter::internal {

// Passes a reply, as it arrives, to the limiter and to the caller.
class Exchange final : public Transfer::Listener {
 public:
  // Fills in `response`. It and `request` must outlive this.
  Exchange(const Request& request, Permit permit, ReplyReader reader,
           size_t max_reply_bytes, Response& response);

  void OnHeaders(int status, HeaderList headers) override;
  absl::Status OnData(std::string_view piece) override;

  Attempt& attempt() { return attempt_; }
  // Puts all that is known on the attempt, once the transfer has ended.
  Attempt& Conclude(bool sent, bool permanent);

 private:
  const Request& request_;
  const size_t max_reply_bytes_;
  Response& response_;
  Attempt attempt_;
  ReplyReader reader_;
  bool streaming_ = false;
};

}  // namespace limiter::internal

#endif  // LIMITER_CLIENT_EXCHANGE_H_
