#include "limiter/cli/sim_flags.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "limiter/cli/command.h"

namespace limiter::cli {

void AddServerFlags(CLI::App& command, sim::ServerOptions& server) {
  const auto add_limit = [&](const char* name, std::optional<int64_t>& limit,
                             const std::string& help) {
    const auto set = [&limit](int64_t amount) {
      limit = amount == 0 ? std::nullopt : std::optional(amount);
    };
    command.add_option_function<int64_t>(name, set, help)
        ->default_str(limit ? std::to_string(*limit) : "");
  };
  sim::Quotas& limits = server.limits;
  add_limit("--rpm", limits.requests_per_minute,
            "Requests a minute; 0 for no limit");
  add_limit("--tpm", limits.tokens_per_minute,
            "Tokens a minute; 0 for no limit");
  add_limit("--input-tpm", limits.input_tokens_per_minute,
            "Input tokens a minute");
  add_limit("--output-tpm", limits.output_tokens_per_minute,
            "Output tokens a minute");
  add_limit("--rpd", limits.requests_per_day, "Requests a day");
  add_limit("--tpd", limits.tokens_per_day, "Tokens a day");

  AddTime(command, "--burst", server.burst, "How much refill a bucket holds")
      ->default_str("60");
  command.add_option("--neighbour", server.neighbour.share,
                     "The share that someone else on the key uses");
  AddTime(command, "--neighbour-spell", server.neighbour.spell,
          "How long they are active, then idle, in turn");
  using Changes = std::vector<std::pair<double, double>>;
  command
      .add_option_function<Changes>(
          "--change",
          [&server](const Changes& changes) {
            for (const auto& [after, factor] : changes) {
              server.changes.push_back({FromSeconds(after), factor});
            }
          },
          "SECONDS,FACTOR: scale the limits from then on; repeatable")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void AddReplyTime(CLI::App& command, Duration& fastest, Duration& slowest) {
  const auto set = [&](const std::vector<int64_t>& times) {
    fastest = Duration(times.front());
    slowest = Duration(times.back());
  };
  command
      .add_option_function<std::vector<int64_t>>(
          "--reply-time", set,
          "One time, or FASTEST,SLOWEST for a log-uniform spread")
      ->transform(AsNanoseconds())
      ->type_name("TIME")
      ->delimiter(',')
      ->expected(1, 2)
      ->allow_extra_args(false)
      ->default_str(absl::StrCat(ToSeconds(fastest), ",", ToSeconds(slowest)));
}

absl::StatusOr<sim::Trace> ReadTrace(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadInput(path, sim::kMaxTraceBytes);
  return text.ok() ? sim::ParseTrace(*text) : text.status();
}

}  // namespace limiter::cli
