// Whether a gateway answered with another model than the one asked for.

#ifndef LIMITER_BODIES_REPLY_MODEL_H_
#define LIMITER_BODIES_REPLY_MODEL_H_

#include <string_view>

namespace limiter::internal {

// False if the names differ only in letter case, punctuation, vendor, snapshot
// date or a tag such as "latest"; if either is empty; or if `asked` leaves the
// choice to a router.
bool IsOtherModel(std::string_view asked, std::string_view answered);

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REPLY_MODEL_H_
