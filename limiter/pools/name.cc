#include "limiter/pools/name.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace limiter {

std::string ToString(const PoolName& name) {
  const auto escape = [](const std::string& label) {
    return absl::StrReplaceAll(label,
                               {{"%", "%25"}, {"/", "%2F"}, {"@", "%40"}});
  };
  return absl::StrCat(escape(name.tenant), name.tenant.empty() ? "" : "@",
                      escape(name.key), "/", name.model);
}

}  // namespace limiter
