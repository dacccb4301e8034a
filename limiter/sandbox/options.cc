#include "limiter/sandbox/options.h"

#include "limiter/range.h"

namespace limiter::sandbox {
namespace {

Dialect DialectOf(sim::ChargeRule rule) {
  switch (rule) {
    case sim::ChargeRule::kAzure:
      return Dialect::kAzure;
    case sim::ChargeRule::kAnthropic:
      return Dialect::kAnthropic;
    case sim::ChargeRule::kGemini:
      return Dialect::kGemini;
    case sim::ChargeRule::kBedrock:
      return Dialect::kBedrock;
    default:
      return Dialect::kOpenAi;
  }
}

}  // namespace

absl::StatusOr<SandboxOptions> PresetOptions(std::string_view name,
                                             SandboxOptions options) {
  const absl::StatusOr<sim::ServerOptions> server =
      sim::FindPreset(name, options.server);
  if (!server.ok()) return server.status();
  options.dialect = DialectOf(server->rule);
  options.server = *server;
  return options;
}

absl::Status Validate(const SandboxOptions& options) {
  absl::Status status = sim::Validate(options.server);
  const auto check = [&](const char* what, auto value, double low,
                         double high) {
    status.Update(
        internal::InRange(what, static_cast<double>(value), low, high));
  };
  constexpr double kDay = 86'400;
  const Faults& faults = options.faults;
  for (const double share : {faults.drop, faults.stall, faults.truncate,
                             faults.stream_error, faults.outage}) {
    check("a fault's share", share, 0, 1);
  }
  check("the sum of the shares of faulty replies",
        static_cast<float>(faults.drop + faults.stall + faults.truncate +
                           faults.stream_error),
        0, 1);
  check("a stall in seconds", ToSeconds(faults.stall_time), 0, kDay);
  check("an outage's length", faults.outage_length, 1, 1e12);
  check("the number of calls before the spend cap",
        faults.spend_cap_after.value_or(0), 0, 1e12);
  const double slowest = ToSeconds(options.slowest_reply);
  check("the slowest reply in seconds", slowest, 0, kDay);
  check("the fastest reply in seconds", ToSeconds(options.fastest_reply),
        slowest > 0 ? 1e-9 : 0, slowest);
  check("the length of an answer", options.output_tokens, 0, 1e6);
  check("the port", options.port, 0, 65'535);
  if (options.clock == nullptr) {
    status.Update(absl::InvalidArgumentError("the sandbox needs a clock"));
  }
  return status;
}

}  // namespace limiter::sandbox
