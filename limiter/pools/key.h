// What a pool is known by, in place of an API key.

#ifndef LIMITER_POOLS_KEY_H_
#define LIMITER_POOLS_KEY_H_

#include <string>
#include <string_view>
#include <utility>

namespace limiter {

// Names an account or a tenant. It holds no secret, so it may be shown in
// statistics, metrics and errors, and stored in Redis.
class PoolKey {
 public:
  // A name of your own, shown as it is. Keys that draw on one quota, such as
  // those of one organisation, should be given one label.
  static PoolKey Label(std::string label) { return PoolKey(std::move(label)); }

  // "key-" and the first 16 hexadecimal digits of the key's SHA-256: the same
  // in every process and release. It costs more than a look-up, so keep it.
  static PoolKey Digest(std::string_view api_key);

  const std::string& label() const { return label_; }

 private:
  explicit PoolKey(std::string label) : label_(std::move(label)) {}

  std::string label_;
};

}  // namespace limiter

#endif  // LIMITER_POOLS_KEY_H_
