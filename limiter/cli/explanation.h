// A Signal, for people and for programs.

#ifndef LIMITER_CLI_EXPLANATION_H_
#define LIMITER_CLI_EXPLANATION_H_

#include <string>

#include "limiter/signal.h"

namespace limiter::cli {

// What the reply means, which limit binds and what to do, a line each.
std::string Explanation(const Signal& signal);

// One line: "class", "wait_ms", and any "limits" and "usage".
std::string ExplanationJson(const Signal& signal);

}  // namespace limiter::cli

#endif  // LIMITER_CLI_EXPLANATION_H_
