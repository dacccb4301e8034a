// The framing of streamed replies.

#ifndef LIMITER_SANDBOX_EVENTS_H_
#define LIMITER_SANDBOX_EVENTS_H_

#include <string>

namespace limiter::sandbox {

// A server-sent event with data alone.
std::string DataEvent(const std::string& data);

// A server-sent event whose data is an object that repeats its `type`, followed
// by `members` (JSON, without braces) if there are any.
std::string TypedEvent(const std::string& type, const std::string& members);

// Binary frames of AWS's event stream encoding.
std::string AwsEvent(const std::string& type, const std::string& json);
std::string AwsException(const std::string& type, const std::string& json);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_EVENTS_H_
