// What a pool is called in statistics, metrics, errors and Redis.

#ifndef LIMITER_POOLS_NAME_H_
#define LIMITER_POOLS_NAME_H_

#include <string>

namespace limiter {

struct PoolName {
  std::string key = {};     // The label of a PoolKey.
  std::string model = {};   // Or the name of its ModelGroup.
  std::string tenant = {};  // Empty, except for a tenant's own limiter.
};

// "key/model" or "tenant@key/model". Different names give different text.
std::string ToString(const PoolName& name);

}  // namespace limiter

#endif  // LIMITER_POOLS_NAME_H_
