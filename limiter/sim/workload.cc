#include "limiter/sim/workload.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "limiter/sim/random.h"
#include "limiter/sim/server.h"

namespace limiter::sim {
namespace {

constexpr Duration kLongestSpan = std::chrono::days(31);

absl::Status Validate(const WorkloadOptions& options) {
  if (options.quota && *options.quota <= Duration::zero()) {
    return absl::InvalidArgumentError("the job's length must be above 0");
  }
  if (options.max_output_tokens < 0 ||
      options.max_output_tokens > 1'000'000'000) {
    return absl::InvalidArgumentError(absl::StrCat(
        "max_tokens must be from 0 to 10^9, not ", options.max_output_tokens));
  }
  if (!(options.estimate_error >= 0 && options.estimate_error <= 1)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the estimates' error must be from 0 to 1, not ",
                     options.estimate_error));
  }
  if (options.fastest_reply <= Duration::zero() ||
      options.slowest_reply < options.fastest_reply ||
      options.slowest_reply > std::chrono::hours(1)) {
    return absl::InvalidArgumentError(
        "reply times must be above 0 and at most 3600 seconds, the fastest "
        "first");
  }
  return absl::OkStatus();
}

Request MakeRequest(const TraceRow& row, const WorkloadOptions& options,
                    Random& random) {
  const double reply_time = random.LogUniform(ToSeconds(options.fastest_reply),
                                              ToSeconds(options.slowest_reply));
  const double error = random.Uniform(-1, 1) * options.estimate_error;
  return {.call = {.input_tokens = row.input_tokens,
                   .max_output_tokens = options.max_output_tokens,
                   .output_tokens =
                       std::min(row.output_tokens, options.max_output_tokens),
                   .reply_time = FromSeconds(reply_time)},
          .estimated_input_tokens = std::llround(
              static_cast<double>(row.input_tokens) * (1 + error))};
}

}  // namespace

absl::StatusOr<Workload> MakeWorkload(const Trace& trace,
                                      const ServerOptions& server,
                                      const WorkloadOptions& options,
                                      uint64_t seed) {
  if (absl::Status status = Validate(options); !status.ok()) return status;
  if (options.quota && List(server.limits).empty()) {
    return absl::InvalidArgumentError(
        "a job's length is measured in the server's quota, so the server needs "
        "a limit");
  }
  Random random(seed, Random::Use::kWorkload);
  size_t row = options.quota ? static_cast<size_t>(random.Uniform(
                                   0, static_cast<double>(trace.size())))
                             : 0;
  QuotaUse use(server);
  Workload workload;
  Duration ready = Duration::zero();
  while (options.quota ? use.tightest() < *options.quota
                       : workload.size() < trace.size()) {
    if (std::ssize(workload) == kMaxRequests) {
      return absl::InvalidArgumentError(
          absl::StrCat("the job has over ", kMaxRequests,
                       " requests; shorten it or lower the server's limits"));
    }
    if (ready > kLongestSpan) {
      return absl::InvalidArgumentError(
          "the requests arrive over more than 31 days; is arrival_ms in "
          "milliseconds?");
    }
    workload.push_back(MakeRequest(trace[row], options, random));
    workload.back().ready = ready;
    use.Add(workload.back().call);
    const size_t next = (row + 1) % trace.size();
    if (options.timed && next != 0) {
      ready = After(Instant(ready), trace[next].arrival - trace[row].arrival)
                  .time_since_epoch();
    }
    row = next;
  }
  return workload;
}

Duration EarliestFinish(const Workload& workload, const ServerOptions& server) {
  Server ideal(server);
  Instant last;
  for (const Request& request : workload) {
    if (const auto accepted =
            ideal.AcceptWhenItFits(request.call, Instant(request.ready))) {
      last = *accepted;
    } else if (!ideal.IsTooLarge(request.call)) {
      return kForever;
    }
  }
  return last.time_since_epoch();
}

}  // namespace limiter::sim
