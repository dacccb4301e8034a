#include "limiter/core/thread_state.h"

#include <cstddef>
#include <new>
#include <type_traits>

namespace limiter::internal {

constinit thread_local Workspace* thread_workspace = nullptr;
constinit thread_local int clock_callbacks = 0;
constinit thread_local int inline_callbacks = 0;

PagePool& SharedPages() {
  // Enough that a few dozen threads never make it grow: 256 KiB.
  static PagePool* const pool = new PagePool(511);
  return *pool;
}

Workspace& MakeThreadWorkspace() {
  // Never destroyed, since another thread-local's destructor may drop a permit.
  static_assert(std::is_trivially_destructible_v<Workspace>);
  alignas(Workspace) thread_local std::byte storage[sizeof(Workspace)];
  struct AtExit {
    ~AtExit() { thread_workspace->ReturnPages(SharedPages()); }
  };
  thread_workspace = new (storage) Workspace;
  thread_local const AtExit at_exit;
  return *thread_workspace;
}

}  // namespace limiter::internal
