// Internal: what each thread keeps.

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

// How deep this thread is in callbacks: those that the clock runs, and those
// that run inside the call that asked.
extern constinit thread_local int clock_callbacks;
extern constinit thread_local int inline_callbacks;

class Nested {
 public:
  explicit Nested(int& depth) : depth_(++depth) {}
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() { --depth_; }

 private:
  int& depth_;
};

// Blocking here would stop every limiter's timers.
inline bool InCallback() { return clock_callbacks > 0; }

// A chain of callbacks that each ask again must not overflow the stack.
inline bool MayCallInline() { return inline_callbacks < 64; }

}  // namespace limiter::internal

#endif  // LIMITER_CORE_THREAD_STATE_H_
