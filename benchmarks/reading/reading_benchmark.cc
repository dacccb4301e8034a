// How long it takes to read a reply's headers, and the usage from its body.

#include <benchmark/benchmark.h>
#include <simdjson.h>

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "limiter/bodies/reply.h"
#include "limiter/headers/reader.h"

namespace limiter {
namespace {

using Header = std::pair<std::string_view, std::string_view>;

constexpr Header kOpenAi[] = {
    {"Date", "Sat, 02 Jan 2027 12:00:00 GMT"},
    {"Content-Type", "application/json"},
    {"Transfer-Encoding", "chunked"},
    {"Connection", "keep-alive"},
    {"access-control-expose-headers", "X-Request-ID"},
    {"openai-organization", "example"},
    {"openai-processing-ms", "812"},
    {"openai-project", "proj_0123456789abcdefghijklmn"},
    {"openai-version", "2020-10-01"},
    {"x-envoy-upstream-service-time", "840"},
    {"x-ratelimit-limit-requests", "5000"},
    {"x-ratelimit-limit-tokens", "800000"},
    {"x-ratelimit-remaining-requests", "4999"},
    {"x-ratelimit-remaining-tokens", "796000"},
    {"x-ratelimit-reset-requests", "12ms"},
    {"x-ratelimit-reset-tokens", "1.3s"},
    {"x-request-id", "req_0123456789abcdef0123456789abcdef"},
    {"x-openai-proxy-wasm", "v0.1"},
    {"cf-cache-status", "DYNAMIC"},
    {"Set-Cookie", "id=0123456789abcdef; path=/; HttpOnly; Secure"},
    {"Strict-Transport-Security", "max-age=31536000; includeSubDomains"},
    {"X-Content-Type-Options", "nosniff"},
    {"Server", "cloudflare"},
    {"CF-RAY", "0123456789abcdef-AMS"},
    {"alt-svc", "h3=\":443\"; ma=86400"},
};

constexpr Header kAnthropic[] = {
    {"Date", "Sat, 02 Jan 2027 12:00:00 GMT"},
    {"Content-Type", "application/json"},
    {"Transfer-Encoding", "chunked"},
    {"Connection", "keep-alive"},
    {"anthropic-ratelimit-input-tokens-limit", "450000"},
    {"anthropic-ratelimit-input-tokens-remaining", "448000"},
    {"anthropic-ratelimit-input-tokens-reset", "2027-01-02T12:00:02Z"},
    {"anthropic-ratelimit-output-tokens-limit", "90000"},
    {"anthropic-ratelimit-output-tokens-remaining", "89000"},
    {"anthropic-ratelimit-output-tokens-reset", "2027-01-02T12:00:01Z"},
    {"anthropic-ratelimit-requests-limit", "1000"},
    {"anthropic-ratelimit-requests-remaining", "999"},
    {"anthropic-ratelimit-requests-reset", "2027-01-02T12:00:00Z"},
    {"anthropic-ratelimit-tokens-limit", "540000"},
    {"anthropic-ratelimit-tokens-remaining", "537000"},
    {"anthropic-ratelimit-tokens-reset", "2027-01-02T12:00:01Z"},
    {"request-id", "req_0123456789abcdefghijklmn"},
    {"strict-transport-security", "max-age=31536000; includeSubDomains"},
    {"anthropic-organization-id", "01234567-89ab-cdef-0123-456789abcdef"},
    {"x-envoy-upstream-service-time", "840"},
    {"via", "1.1 google"},
    {"cf-cache-status", "DYNAMIC"},
    {"X-Robots-Tag", "none"},
    {"Server", "cloudflare"},
    {"CF-RAY", "0123456789abcdef-AMS"},
};

void Headers(benchmark::State& state, std::span<const Header, 25> headers) {
  const Provider provider;
  for (auto _ : state) {
    benchmark::DoNotOptimize(headers);
    Signal signal = ReadHeaders(200, headers, provider);
    benchmark::DoNotOptimize(signal);
  }
  if (!ReadHeaders(200, headers).limits.tokens.reset) {
    state.SkipWithError("the headers were not read");
  }
}
BENCHMARK_CAPTURE(Headers, OpenAi, kOpenAi);
BENCHMARK_CAPTURE(Headers, Anthropic, kAnthropic);

void Throttle(benchmark::State& state) {
  for (auto _ : state) {
    Signal signal = ReadReply(
        429, kOpenAi,
        R"({"error":{"message":"Rate limit reached on tokens per min (TPM): )"
        R"(Limit 30000, Used 28600, Requested 2000. Please try again in )"
        R"(1.2s.","type":"tokens","code":"rate_limit_exceeded"}})");
    benchmark::DoNotOptimize(signal);
  }
}
BENCHMARK(Throttle);

constexpr char kUsage[] =
    R"("usage":{"prompt_tokens":3900,"completion_tokens":85,"total_tokens":3985})";

// `size` bytes of what `next` makes of one random word after another.
template <typename Next>
std::string Repeat(int64_t size, Next next) {
  static constexpr const char* kWords[] = {
      "the ", "limiter ", "of ",   "requests ",  "and ",  "a ",     "returns ",
      "in ",  "window, ", "that ", "\\\"x\\\" ", "f[i] ", "{}.\\n", "\\u00e9 "};
  std::mt19937 random(1);
  std::string text;
  while (std::ssize(text) < size) {
    text += next(kWords[random() % std::size(kWords)], random() % 100'000'000);
  }
  return text;
}

std::string Text(int64_t size) {
  return absl::StrCat(
      R"({"id":"c","object":"chat.completion","model":"m","choices":[)"
      R"({"index":0,"message":{"role":"assistant","content":")",
      Repeat(size, [](const char* word, uint64_t) { return word; }),
      R"("},"finish_reason":"stop"}],)", kUsage, "}");
}

std::string Embeddings(int64_t size) {
  return absl::StrCat(
      R"({"object":"list","data":[{"index":0,"embedding":[)",
      Repeat(size, [](const char*,
                      uint64_t n) { return absl::StrCat("0.", n, ","); }),
      R"(0]}],"model":"m",)", kUsage, "}");
}

std::string Logprobs(int64_t size) {
  return absl::StrCat(R"({"choices":[{"logprobs":{"content":[)",
                      Repeat(size,
                             [](const char* word, uint64_t n) {
                               return absl::StrCat(
                                   R"({"token":")", word, R"(","logprob":-0.)",
                                   n,
                                   R"(,"bytes":[116,104],"top_logprobs":[]},)");
                             }),
                      R"({}]},"finish_reason":"stop"}],)", kUsage, "}");
}

std::string OpenAiStream(int64_t size) {
  return absl::StrCat(
      Repeat(size,
             [](const char* word, uint64_t) {
               return absl::StrCat(
                   R"(data: {"id":"chatcmpl-0123456789abcdefghijklmnopqrs",)"
                   R"("object":"chat.completion.chunk","created":1798891200,)"
                   R"("model":"gpt-4o-2024-08-06","service_tier":"default",)"
                   R"("system_fingerprint":"fp_0123456789","choices":[{)"
                   R"("index":0,"delta":{"content":")",
                   word,
                   R"("},"logprobs":null,"finish_reason":null}],"usage":null})"
                   "\n\n");
             }),
      R"(data: {"choices":[],)", kUsage, "}\n\ndata: [DONE]\n\n");
}

std::string AnthropicStream(int64_t size) {
  return absl::StrCat(
      Repeat(size,
             [](const char* word, uint64_t) {
               return absl::StrCat(
                   "event: content_block_delta\n"
                   R"(data: {"type":"content_block_delta","index":0,)"
                   R"("delta":{"type":"text_delta","text":")",
                   word, "\"}}\n\n");
             }),
      "event: message_delta\n"
      R"(data: {"usage":{"input_tokens":3900,"output_tokens":85}})"
      "\n\n");
}

// In the pieces that libcurl delivers.
void Body(benchmark::State& state, std::string (*make)(int64_t)) {
  constexpr size_t kPiece = 16 << 10;
  const std::string body = make(state.range(0));
  for (auto _ : state) {
    ReplyReader reader;
    reader.headers().Start(200);
    for (size_t at = 0; at < body.size(); at += kPiece) {
      reader.Feed(std::string_view(body).substr(at, kPiece));
    }
    if (reader.Finish().usage != Usage{3900, 85}) {
      return state.SkipWithError("wrong usage");
    }
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(body));
}
BENCHMARK_CAPTURE(Body, Text, Text)->Arg(1'000)->Arg(1'000'000);
BENCHMARK_CAPTURE(Body, Embeddings, Embeddings)->Arg(1'000'000);
BENCHMARK_CAPTURE(Body, Logprobs, Logprobs)->Arg(1'000'000);
BENCHMARK_CAPTURE(Body, OpenAiStream, OpenAiStream)->Arg(1'000'000);
BENCHMARK_CAPTURE(Body, AnthropicStream, AnthropicStream)->Arg(1'000'000);

// The baseline: On Demand, with a reused parser and the whole body already in
// one padded buffer.
void Simdjson(benchmark::State& state, std::string (*make)(int64_t)) {
  const simdjson::padded_string body(make(state.range(0)));
  simdjson::ondemand::parser parser;
  for (auto _ : state) {
    simdjson::ondemand::document reply = parser.iterate(body);
    if (reply["usage"]["prompt_tokens"].get_int64().value() != 3900) {
      return state.SkipWithError("wrong usage");
    }
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(body));
}
BENCHMARK_CAPTURE(Simdjson, Text, Text)->Arg(1'000'000);
BENCHMARK_CAPTURE(Simdjson, Embeddings, Embeddings)->Arg(1'000'000);
BENCHMARK_CAPTURE(Simdjson, Logprobs, Logprobs)->Arg(1'000'000);

}  // namespace
}  // namespace limiter
