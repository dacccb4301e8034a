// Internal: what each thread keeps for the lock-free path.

#ifndef LIMITER_CORE_THREAD_STATE_H_
#define LIMITER_CORE_THREAD_STATE_H_

#include "absl/base/optimization.h"
#include "limiter/bucket/ledger.h"
#include "limiter/bucket/pages.h"

namespace limiter::internal {

// The pool of every limiter in the process. Never destroyed.
PagePool& SharedPages();

extern constinit thread_local Workspace* thread_workspace;
Workspace& MakeThreadWorkspace();

// Usable to the thread's very end. Its pages go back to the pool at exit.
inline Workspace& ThreadWorkspace() {
  Workspace* const work = thread_workspace;
  return ABSL_PREDICT_TRUE(work != nullptr) ? *work : MakeThreadWorkspace();
}

}  // namespace limiter::internal

#endif  // LIMITER_CORE_THREAD_STATE_H_
