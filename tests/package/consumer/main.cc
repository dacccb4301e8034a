#include "limiter/limiter.h"

int main() {
  auto gate = limiter::Limiter::Create({.requests_per_minute = 1});
  if (!gate.ok()) return 1;
  const bool first = (*gate)->TryAcquire({.input_tokens = 1}).ok();
  const bool second = (*gate)->TryAcquire({.input_tokens = 1}).ok();
  return first && !second ? 0 : 1;
}
