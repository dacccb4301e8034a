#include "limiter/sandbox/call.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "limiter/sandbox/text.h"

namespace limiter::sandbox {
namespace {

using Json = simdjson::dom::element;

constexpr int64_t kMaxOutputTokens = 1'000'000;
constexpr int64_t kMaxCompletions = 128;
constexpr int64_t kMaxVectors = 2048;
// An image of 1024 x 1024 on GPT-4o.
constexpr int64_t kAttachmentTokens = 765;
constexpr size_t kMaxModelBytes = 256;

// The path is `before`, or else `before`, the model's name and `after`.
struct Route {
  Dialect dialect;
  Api api;
  std::string_view before;
  std::string_view after = {};
  bool stream = false;
};

constexpr auto kRoutes = [] {
  using enum Dialect;
  using enum Api;
  return std::to_array<Route>({
      {kOpenAi, kChat, "/v1/chat/completions"},
      {kOpenAi, kResponses, "/v1/responses"},
      {kOpenAi, kEmbeddings, "/v1/embeddings"},
      {kAzure, kChat, "/openai/deployments/", "/chat/completions"},
      {kAzure, kEmbeddings, "/openai/deployments/", "/embeddings"},
      {kAzure, kResponses, "/openai/responses"},
      {kAzure, kChat, "/openai/v1/chat/completions"},
      {kAzure, kResponses, "/openai/v1/responses"},
      {kAzure, kEmbeddings, "/openai/v1/embeddings"},
      {kAnthropic, kMessages, "/v1/messages"},
      {kGemini, kGenerateContent, "/v1beta/models/", ":generateContent"},
      {kGemini, kGenerateContent, "/v1beta/models/", ":streamGenerateContent",
       true},
      {kGemini, kGenerateContent, "/v1/models/", ":generateContent"},
      {kGemini, kGenerateContent, "/v1/models/", ":streamGenerateContent",
       true},
      {kBedrock, kConverse, "/model/", "/converse"},
      {kBedrock, kConverse, "/model/", "/converse-stream", true},
  });
}();

absl::StatusOr<Call> FindRoute(Dialect dialect, const HttpRequest& request) {
  std::string known;
  for (const Route& route : kRoutes) {
    if (route.dialect != dialect) continue;
    std::string_view name = request.path;
    if (request.post && name.starts_with(route.before)) {
      name.remove_prefix(route.before.size());
      if (route.after.empty() ? name.empty() : name.ends_with(route.after)) {
        name.remove_suffix(route.after.size());
        return Call{.api = route.api,
                    .model = std::string(name),
                    .stream = route.stream};
      }
    }
    known.append(" ").append(route.before);
    if (!route.after.empty()) known.append("MODEL").append(route.after);
  }
  return absl::NotFoundError("Invalid URL. The sandbox serves POST at" + known);
}

// Where an API keeps things, as JSON pointers.
struct Fields {
  const char* prompt;
  std::array<const char*, 2> output_limit = {};
  const char* choices = nullptr;
};

Fields FieldsOf(Api api) {
  switch (api) {
    case Api::kChat:
      return {"/messages", {"/max_completion_tokens", "/max_tokens"}, "/n"};
    case Api::kResponses:
      return {"/input", {"/max_output_tokens"}};
    case Api::kEmbeddings:
      return {"/input"};
    case Api::kMessages:
      return {"/messages", {"/max_tokens"}};
    case Api::kGenerateContent:
      return {"/contents",
              {"/generationConfig/maxOutputTokens",
               "/generation_config/max_output_tokens"},
              "/generationConfig/candidateCount"};
    default:
      return {"/messages", {"/inferenceConfig/maxTokens"}};
  }
}

constexpr std::array kOtherPromptFields = {
    "system", "instructions", "systemInstruction", "system_instruction",
    "tools",  "toolConfig"};

// Adds up the text in any API's prompt, whatever its shape.
struct PromptReader {
  int64_t tokens = 0;
  std::optional<int64_t> requested_length;

  // The parser bounds the depth.
  void Read(Json value) {
    if (std::string_view text; value.get(text) == simdjson::SUCCESS) {
      tokens += CountTokens(text);
      if (auto length = RequestedLength(text)) requested_length = length;
    } else if (value.is_array()) {
      for (const Json item : simdjson::dom::array(value)) Read(item);
    } else if (value.is_object()) {
      for (const auto [key, item] : simdjson::dom::object(value)) {
        if (key == "image_url" || key == "source" || key == "inlineData" ||
            key == "inline_data") {
          tokens += kAttachmentTokens;
        } else if (key == "role") {
          tokens += kFramingTokens;
        } else if (key != "type") {
          Read(item);
        }
      }
    } else {
      ++tokens;
    }
  }
};

template <typename T>
T ValueOrDefault(Json body, const char* pointer) {
  T value{};
  return body.at_pointer(pointer).get(value) == simdjson::SUCCESS ? value : T{};
}

// Leaves `count` alone if the field is absent or null.
absl::Status ReadCount(Json body, const char* pointer, int64_t most,
                       auto& count) {
  Json field;
  if (pointer == nullptr ||
      body.at_pointer(pointer).get(field) != simdjson::SUCCESS ||
      field.is_null()) {
    return absl::OkStatus();
  }
  int64_t value = 0;
  if (field.get(value) != simdjson::SUCCESS || value < 1 || value > most) {
    return absl::InvalidArgumentError(
        absl::StrCat(pointer + 1, " must be an integer from 1 to ", most, "."));
  }
  count = value;
  return absl::OkStatus();
}

bool IsModelName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxModelBytes &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isprint(c) && c != '"' && c != '\\';
         });
}

absl::Status ReadBody(Json body, int64_t default_output_tokens, Call& call) {
  if (call.model.empty()) {
    call.model = ValueOrDefault<std::string_view>(body, "/model");
  }
  if (!IsModelName(call.model)) {
    return absl::InvalidArgumentError("You must provide a valid model name.");
  }

  const Fields fields = FieldsOf(call.api);
  Json prompt;
  if (body.at_pointer(fields.prompt).get(prompt) != simdjson::SUCCESS ||
      prompt.is_null()) {
    return absl::InvalidArgumentError(
        absl::StrCat(fields.prompt + 1, ": Field required."));
  }
  PromptReader reader;
  for (const char* name : kOtherPromptFields) {
    if (Json field; body[name].get(field) == simdjson::SUCCESS) {
      reader.Read(field);
    }
  }
  reader.Read(prompt);
  call.input_tokens = reader.tokens;

  if (call.api == Api::kEmbeddings) {
    // An array of numbers is one input, already tokenized.
    if (prompt.is_array() && !prompt.at(0).is_number()) {
      call.choices = static_cast<int64_t>(simdjson::dom::array(prompt).size());
    }
    call.base64 =
        ValueOrDefault<std::string_view>(body, "/encoding_format") == "base64";
    if (call.choices >= 1 && call.choices <= kMaxVectors) return {};
    return absl::InvalidArgumentError(
        absl::StrCat("input must have from 1 to ", kMaxVectors, " items."));
  }

  absl::Status status =
      ReadCount(body, fields.choices, kMaxCompletions, call.choices);
  const int64_t most = kMaxOutputTokens / call.choices;
  for (const char* pointer : fields.output_limit) {
    status.Update(ReadCount(body, pointer, most, call.max_output_tokens));
  }
  if (call.api == Api::kMessages && !call.max_output_tokens) {
    status.Update(absl::InvalidArgumentError("max_tokens: Field required."));
  }
  call.input_tokens += kFramingTokens;
  call.output_tokens =
      std::min(reader.requested_length.value_or(default_output_tokens),
               call.max_output_tokens.value_or(most));
  call.stream |= ValueOrDefault<bool>(body, "/stream");
  call.usage_in_stream =
      ValueOrDefault<bool>(body, "/stream_options/include_usage");
  return status;
}

bool HasParameter(const HttpRequest& request, const std::string& start) {
  return absl::StrContains("&" + std::string(request.query) + "&", "&" + start);
}

}  // namespace

absl::StatusOr<Call> ReadCall(Dialect dialect, const HttpRequest& request,
                              int64_t default_output_tokens) {
  absl::StatusOr<Call> call = FindRoute(dialect, request);
  if (!call.ok()) return call;
  thread_local simdjson::dom::parser parser;  // Keeps its buffers.
  Json body;
  if (request.body.empty() ||
      parser.parse(request.body.data(), request.body.size()).get(body) !=
          simdjson::SUCCESS ||
      !body.is_object()) {
    return absl::InvalidArgumentError("The body is not a valid JSON object.");
  }
  const absl::Status status = ReadBody(body, default_output_tokens, *call);
  return status.ok() ? call : status;
}

absl::Status CheckCredentials(Dialect dialect, const HttpRequest& request,
                              std::string_view key) {
  const auto expect = [&](const std::string& header, std::string scheme) {
    return request.Header(header) == scheme.append(key)
               ? absl::OkStatus()
               : absl::UnauthenticatedError("Incorrect API key provided in " +
                                            header + ".");
  };
  switch (dialect) {
    case Dialect::kAnthropic:
      if (request.Header("anthropic-version").empty()) {
        return absl::InvalidArgumentError(
            "anthropic-version: header is required.");
      }
      // Its SDKs have sent the key in each of these.
      if (expect("authorization", "Bearer ").ok()) return absl::OkStatus();
      return expect("x-api-key", "");
    case Dialect::kAzure:
      // The v1 endpoints have no version, and take OpenAI's header too.
      if (request.path.starts_with("/openai/v1/")) {
        if (expect("authorization", "Bearer ").ok()) return absl::OkStatus();
      } else if (!HasParameter(request, "api-version=")) {
        return absl::NotFoundError("Resource not found: no api-version.");
      }
      return expect("api-key", "");
    case Dialect::kGemini:
      return expect("x-goog-api-key", "");
    default:
      return expect("authorization", "Bearer ");
  }
}

}  // namespace limiter::sandbox
