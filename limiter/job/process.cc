#include "limiter/job/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "limiter/job/run.h"

namespace limiter::job {
namespace {

std::atomic<bool> defer = false;
std::atomic<bool> interrupted = false;
static_assert(std::atomic<bool>::is_always_lock_free);

void OnInterrupt(int /*signal*/) {
  // Nothing is buffered, so exiting here loses only the calls in flight.
  if (!defer.exchange(false)) _exit(static_cast<int>(Exit::kInterrupted));
  interrupted = true;
}

}  // namespace

void PrepareProcess() {
  struct sigaction action = {};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  RaiseDescriptorLimit();
}

void RaiseDescriptorLimit() {
  rlimit descriptors = {};
  if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
  }
}

void DeferFirstInterrupt() { defer = true; }

bool Interrupted() { return interrupted; }

}  // namespace limiter::job
