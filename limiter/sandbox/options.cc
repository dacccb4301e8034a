#include "limiter/sandbox/options.h"

#include "absl/strings/str_cat.h"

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

absl::StatusOr<SandboxOptions> PresetOptions(std::string_view name) {
  const absl::StatusOr<sim::ServerOptions> server = sim::FindPreset(name);
  if (!server.ok()) return server.status();
  return SandboxOptions{.dialect = DialectOf(server->rule), .server = *server};
}

absl::Status Validate(const SandboxOptions& options) {
  absl::Status status = sim::Validate(options.server);
  const auto check = [&](const char* what, auto value, double low,
                         double high) {
    const auto number = static_cast<double>(value);
    if (number >= low && number <= high) return;
    status.Update(absl::InvalidArgumentError(absl::StrCat(
        what, " must be from ", low, " to ", high, ", not ", value)));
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
  check("a stall's seconds", ToSeconds(faults.stall_time), 0, kDay);
  check("an outage's length", faults.outage_length, 1, 1e12);
  check("the calls before the spend cap", faults.spend_cap_after.value_or(0), 0,
        1e12);
  const double slowest = ToSeconds(options.slowest_reply);
  check("the slowest reply's seconds", slowest, 0, kDay);
  check("the fastest reply's seconds", ToSeconds(options.fastest_reply),
        slowest > 0 ? 1e-9 : 0, slowest);
  check("the output tokens", options.output_tokens, 0, 1e6);
  check("the port", options.port, 0, 65'535);
  if (options.clock == nullptr) {
    status.Update(absl::InvalidArgumentError("the sandbox needs a clock"));
  }
  return status;
}

}  // namespace limiter::sandbox
