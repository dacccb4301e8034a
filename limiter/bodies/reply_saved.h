// A reply as `curl -i` saves it.

#ifndef LIMITER_BODIES_REPLY_SAVED_H_
#define LIMITER_BODIES_REPLY_SAVED_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "limiter/provider.h"
#include "limiter/signal.h"

namespace limiter::internal {

// Reads the last reply in `text`: interim replies, redirects and a proxy's
// answer may come first. InvalidArgument, with the cause, if there is none.
absl::StatusOr<Signal> ReadSavedReply(std::string_view text,
                                      const Provider& provider,
                                      absl::Time received);

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REPLY_SAVED_H_
