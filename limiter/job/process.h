// What a run changes about the process as a whole.

#ifndef LIMITER_JOB_PROCESS_H_
#define LIMITER_JOB_PROCESS_H_

namespace limiter::job {

// Makes SIGINT and SIGTERM exit with Exit::kInterrupted, turns a closed pipe
// and a file size limit into write errors, and calls RaiseDescriptorLimit().
void PrepareProcess();

// Allows as many connections as the system does.
void RaiseDescriptorLimit();

// From now on the first SIGINT or SIGTERM only makes Interrupted() true.
void DeferFirstInterrupt();
bool Interrupted();

}  // namespace limiter::job

#endif  // LIMITER_JOB_PROCESS_H_
