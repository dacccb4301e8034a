#include "limiter/bodies/request.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "limiter/bodies/request_json.h"
#include "limiter/bodies/request_prompt.h"
#include "limiter/estimate/model.h"

namespace limiter {
namespace {

using internal::Json;

// A thread keeps its parser between bodies up to this size.
constexpr size_t kReusedParserBytes = 1 << 20;

// What a request says about its reply.
class Settings {
 public:
  // The largest counts, if it spells one several ways.
  std::optional<int64_t> output_limit;
  std::optional<int64_t> choices;
  bool embeds = false;
  bool streams = false;

  absl::Status Read(simdjson::dom::object members, std::string_view within) {
    absl::Status status;
    for (const auto [key, value] : members) {
      if (value.is_null()) continue;
      if (IsOneOf(key, "max_tokens", "max_completion_tokens",
                  "max_output_tokens", "maxOutputTokens", "maxTokens",
                  "max_tokens_to_sample", "max_new_tokens")) {
        if (!ReadCount(value, within, 0, output_limit)) {
          return Invalid(within, key, "a whole number, 0 or more");
        }
      } else if (IsOneOf(key, "n", "best_of", "candidateCount",
                         "candidate_count")) {
        if (!ReadCount(value, within, 1, choices) || *choices > kMaxChoices) {
          return Invalid(
              within, key,
              absl::StrCat("a whole number from 1 to ", kMaxChoices));
        }
      } else if (IsOneOf(key, "generationConfig", "generation_config",
                         "inferenceConfig")) {
        simdjson::dom::object nested;
        if (value.get(nested)) return Invalid(within, key, "an object");
        status.Update(Read(nested, key));
      } else if (key == "stream") {
        if (value.get(streams)) return Invalid(within, key, "true or false");
      } else if (key == "input") {
        // A list for Responses holds objects.
        embeds |= value.is_array() && !value.at(0).is_object();
      } else {
        embeds |= IsOneOf(key, "encoding_format", "dimensions", "input_type",
                          "content", "requests", "query", "texts");
      }
    }
    return status;
  }

 private:
  static bool IsOneOf(std::string_view key, const auto&... names) {
    return ((key == names) || ...);
  }

  static bool ReadCount(Json value, std::string_view within, double least,
                        std::optional<int64_t>& most) {
    double count = 0;
    bool read = !value.get(count);
    // Gemini's configuration is a protocol buffer, whose numbers may be quoted.
    if (std::string_view text;
        within.starts_with("generation") && !value.get(text)) {
      read = absl::SimpleAtod({text.data(), text.size()}, &count);
    }
    if (!read || count < least || count != std::floor(count)) return false;
    most = std::max(most.value_or(0),
                    static_cast<int64_t>(std::min<double>(count, kMaxTokens)));
    return true;
  }

  static absl::Status Invalid(std::string_view within, std::string_view key,
                              const std::string& expected) {
    return absl::InvalidArgumentError(
        absl::StrCat(std::string(within), within.empty() ? "" : ".",
                     std::string(key), " must be ", expected));
  }
};

// The completions API answers each prompt of a list. A list of numbers is one.
int64_t PromptCount(Json body) {
  simdjson::dom::array prompts;
  if (body["prompt"].get(prompts) || prompts.at(0).is_number()) return 1;
  return std::max<int64_t>(std::ssize(prompts), 1);
}

// Fills in all but the cost of the input.
absl::StatusOr<RequestEstimate> Read(Json body, std::string_view model,
                                     const RequestOptions& options) {
  simdjson::dom::object members;
  if (body.get(members)) {
    return absl::InvalidArgumentError("the request must be a JSON object");
  }
  if (model.empty()) model = internal::StringAt(body, {"model"});
  RequestEstimate estimate = {.model = std::string(model),
                              .prompt = Prompt(model)};
  Settings settings;
  absl::Status status =
      internal::ReadPrompt(members, options.tokenizer, estimate.prompt);
  status.Update(settings.Read(members, ""));
  if (!status.ok()) return status;

  const bool embeds = settings.embeds || internal::IsEmbeddingModel(model);
  estimate.cost.max_output_tokens = settings.output_limit.value_or(
      embeds ? 0 : options.default_max_output_tokens);
  estimate.cost.max_output_is_guess = !settings.output_limit && !embeds;
  estimate.cost.choices =
      std::min(settings.choices.value_or(1) * PromptCount(body), kMaxChoices);
  estimate.streams = settings.streams;
  return estimate;
}

}  // namespace

RequestEstimator::RequestEstimator(RequestOptions options)
    : options_(std::move(options)) {
  if (!options_.clock) options_.clock = SteadyClock();
}

absl::StatusOr<RequestEstimate> RequestEstimator::Estimate(
    std::string_view body, std::string_view model) const {
  if (body.size() > kMaxRequestBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the request is longer than the limit of ",
                     kMaxRequestBytes, " bytes"));
  }
  // Taken while in use, since a tokenizer may call back in.
  thread_local std::unique_ptr<simdjson::dom::parser> spare;
  auto parser =
      spare ? std::move(spare) : std::make_unique<simdjson::dom::parser>();
  const absl::StatusOr<Json> root = internal::ParseRequest(body, *parser);
  absl::StatusOr<RequestEstimate> estimate =
      root.ok() ? Read(*root, model, options_) : root.status();
  if (body.size() <= kReusedParserBytes) spare = std::move(parser);

  if (estimate.ok()) {
    const Cost input =
        estimator_.Estimate(estimate->prompt, options_.clock->Now());
    estimate->cost.input_tokens = input.input_tokens;
    estimate->cost.cached_input_tokens = input.cached_input_tokens;
    estimate->cost.input_error_tokens = input.input_error_tokens;
  }
  return estimate;
}

void RequestEstimator::Learn(const RequestEstimate& estimate,
                             const Usage& usage) {
  estimator_.Learn(estimate.prompt, usage, options_.clock->Now());
}

}  // namespace limiter
