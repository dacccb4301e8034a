#include "limiter/sandbox/requests.h"

#include "absl/strings/substitute.h"
#include "limiter/sandbox/call.h"
#include "limiter/sandbox/text.h"

namespace limiter::sandbox {

Post PostFor(Dialect dialect, int64_t number, const sim::Call& call) {
  const auto post = [&](const char* path, const char* body) {
    const std::string prompt = Prompt(
        number, call.input_tokens - 2 * kFramingTokens, call.output_tokens);
    return Post{path, absl::Substitute(absl::string_view(body),
                                       call.max_output_tokens, prompt)};
  };
  constexpr const char* kChat =
      R"({"model":"gpt-4o","max_tokens":$0,)"
      R"("messages":[{"role":"user","content":"$1"}]})";
  switch (dialect) {
    case Dialect::kAzure:
      return post(
          "/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21",
          kChat);
    case Dialect::kAnthropic:
      return post("/v1/messages",
                  R"({"model":"claude-sonnet-4-5","max_tokens":$0,)"
                  R"("messages":[{"role":"user","content":"$1"}]})");
    case Dialect::kGemini:
      return post("/v1beta/models/gemini-2.5-flash:generateContent",
                  R"({"generationConfig":{"maxOutputTokens":$0},)"
                  R"("contents":[{"role":"user","parts":[{"text":"$1"}]}]})");
    case Dialect::kBedrock:
      return post("/model/anthropic.claude-sonnet-4-5/converse",
                  R"({"inferenceConfig":{"maxTokens":$0},)"
                  R"("messages":[{"role":"user","content":[{"text":"$1"}]}]})");
    default:
      return post("/v1/chat/completions", kChat);
  }
}

absl::Status WriteJob(Dialect dialect, const sim::Workload& workload,
                      std::ostream& out) {
  for (const sim::Request& request : workload) {
    if (request.call.input_tokens <= kMaxPromptTokens) continue;
    return absl::OutOfRangeError(
        absl::Substitute("a prompt of $0 tokens is over the limit of $1",
                         request.call.input_tokens, kMaxPromptTokens));
  }
  int64_t number = 0;
  for (const sim::Request& request : workload) {
    const Post post = PostFor(dialect, ++number, request.call);
    out << R"({"custom_id":"row-)" << number << "\",";
    if (dialect == Dialect::kAnthropic) {
      out << R"("params":)";
    } else {
      out << R"("method":"POST","url":")" << post.path << R"(","body":)";
    }
    out << post.body << "}\n";
  }
  return out.flush() ? absl::OkStatus()
                     : absl::DataLossError("cannot write the job");
}

}  // namespace limiter::sandbox
