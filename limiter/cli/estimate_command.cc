#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "limiter/bodies/request.h"
#include "limiter/cli/command.h"
#include "limiter/estimate/text.h"
#include "limiter/text.h"

namespace limiter::cli {
namespace {

struct Flags {
  std::string file;
  std::string model;
  bool request = false;
};

int PrintTokens(std::string_view text) {
  if (internal::IsUtf16(text)) {
    return Fail(
        absl::InvalidArgumentError("the text is UTF-16; save it as UTF-8"));
  }
  internal::TakeByteOrderMark(text);
  std::cout << EstimateTokens(text) << '\n';
  return 0;
}

int PrintCost(std::string_view body, std::string_view model) {
  const absl::StatusOr<RequestEstimate> estimate =
      RequestEstimator().Estimate(body, model);
  if (!estimate.ok()) return Fail(estimate.status());
  const Cost& cost = estimate->cost;
  std::cout
      << nlohmann::ordered_json{{"input_tokens", cost.input_tokens},
                                {"input_error_tokens", cost.input_error_tokens},
                                {"max_output_tokens", cost.max_output_tokens},
                                {"max_output_is_guess",
                                 cost.max_output_is_guess},
                                {"choices", cost.choices}}
      << '\n';
  return 0;
}

int Run(const Flags& flags) {
  const absl::StatusOr<std::string> input =
      ReadInput(flags.file, kMaxRequestBytes);
  if (!input.ok()) return Fail(input.status());
  return flags.request ? PrintCost(*input, flags.model) : PrintTokens(*input);
}

}  // namespace

void AddEstimateCommand(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command = AddCommand(
      app, "estimate", "Estimate the tokens of a text or the cost of a request",
      "limiter estimate report.md\n  limiter estimate --request < body.json",
      [flags] { return Run(*flags); });
  command.add_option("FILE", flags->file, "Standard input if absent or -");
  CLI::Option* const request =
      command.add_flag("--request", flags->request,
                       "Read a JSON request body, and print its cost as JSON");
  command
      .add_option("--model", flags->model,
                  "The model, for an API that names it in the URL")
      ->needs(request);
}

}  // namespace limiter::cli
