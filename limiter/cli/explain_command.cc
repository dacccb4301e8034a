#include <cstddef>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "absl/time/clock.h"
#include "limiter/bodies/reply_saved.h"
#include "limiter/cli/command.h"
#include "limiter/cli/explanation.h"
#include "limiter/headers/retry_after.h"
#include "limiter/provider.h"

namespace limiter::cli {
namespace {

constexpr size_t kMaxReply = size_t{256} << 20;

struct Flags {
  std::string file;
  std::string provider = "generic";
  std::optional<std::string> now;
  bool json = false;
};

int Run(const Flags& flags) {
  const absl::StatusOr<Provider> provider = FindProvider(flags.provider);
  if (!provider.ok()) return Fail(provider.status());
  const absl::StatusOr<absl::Time> now =
      flags.now ? ParseRfc3339(*flags.now) : absl::Now();
  if (!now.ok()) return Fail(now.status());
  const absl::StatusOr<std::string> text = ReadInput(flags.file, kMaxReply);
  if (!text.ok()) return Fail(text.status());
  const absl::StatusOr<Signal> signal =
      internal::ReadSavedReply(*text, *provider, *now);
  if (!signal.ok()) return Fail(signal.status());
  std::cout << (flags.json ? ExplanationJson(*signal) : Explanation(*signal));
  return 0;
}

}  // namespace

void AddExplainCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = AddCommand(
      app, "explain",
      "Say what a saved reply means, which limit binds and what to do",
      "curl -si \"$URL\" --json @request.json | limiter explain --provider "
      "openai",
      [flags] { return Run(*flags); });
  std::string names;
  for (const Provider& provider : Providers()) {
    names.append(names.empty() ? "One of " : ", ").append(provider.name);
  }
  command.add_option("FILE", flags->file,
                     "A reply as curl -i saves it; standard input if absent");
  command.add_option("--provider", flags->provider, names)
      ->type_name("NAME")
      ->capture_default_str();
  command
      .add_option("--now", flags->now,
                  "When it arrived, in RFC 3339; used if it has no Date header")
      ->type_name("DATE");
  command.add_flag("--json", flags->json, "Print one line of JSON");
}

}  // namespace limiter::cli
