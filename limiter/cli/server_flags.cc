#include "limiter/cli/server_flags.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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

  const auto add_seconds = [&](const char* name, Duration& duration,
                               const char* help) {
    command.add_option_function<double>(
        name, [&duration](double seconds) { duration = FromSeconds(seconds); },
        help);
  };
  add_seconds("--burst", server.burst,
              "Seconds of refill that a bucket holds; 60 if absent");
  command.add_option("--neighbour", server.neighbour.share,
                     "The share that someone else on the key uses");
  add_seconds("--neighbour-spell", server.neighbour.spell,
              "Seconds that they are active, then idle, in turn");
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

}  // namespace limiter::cli
