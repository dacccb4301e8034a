#include <benchmark/benchmark.h>

#include <cstddef>
#include <random>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "limiter/bodies/request.h"
#include "limiter/estimate/text.h"

namespace limiter {
namespace {

// Random words, which reach more of the weights than any language does.
std::string Words(size_t bytes) {
  std::mt19937 random(1);
  std::string text(bytes, ' ');
  for (char& letter : text) {
    if (random() % 6 != 0) letter = static_cast<char>('a' + random() % 26);
  }
  return text;
}

std::string Chat(int64_t messages, size_t bytes_each) {
  const std::string message =
      absl::StrCat(R"({"role":"user","content":")", Words(bytes_each), "\"}");
  std::string body = R"({"model":"gpt-4o","max_tokens":300,"messages":[)";
  for (int64_t i = 1; i < messages; ++i) absl::StrAppend(&body, message, ",");
  return body + message + "]}";
}

void Text(benchmark::State& state) {
  const std::string text = Words(state.range(0));
  for (auto _ : state) benchmark::DoNotOptimize(EstimateTokens(text));
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(Text)->Arg(64)->Arg(4 << 10)->Arg(128 << 10)->Arg(1 << 20)->Arg(
    64 << 20);

void TimeRequest(benchmark::State& state, const std::string& body) {
  const RequestEstimator estimator;
  if (!estimator.Estimate(body).ok()) state.SkipWithError("a bad body");
  for (auto _ : state) benchmark::DoNotOptimize(estimator.Estimate(body));
  state.SetBytesProcessed(state.iterations() * std::ssize(body));
}

void ChatRequest(benchmark::State& state) {
  TimeRequest(state, Chat(state.range(0), state.range(1)));
}
BENCHMARK(ChatRequest)
    ->ArgNames({"messages", "bytes"})
    ->Args({1, 200})
    ->Args({20, 1000})
    ->Args({1, 1 << 20})
    ->Args({100'000, 20});

void ImageRequest(benchmark::State& state) {
  TimeRequest(
      state,
      absl::StrCat(
          R"({"messages":[{"content":[{"image_url":"data:image/png;base64,)",
          absl::Base64Escape(Words(3 << 20)), "\"}]}]}"));
}
BENCHMARK(ImageRequest);

void LearnFromUsage(benchmark::State& state) {
  RequestEstimator estimator;
  const RequestEstimate estimate = *estimator.Estimate(Chat(20, 1000));
  const Usage usage = {.input_tokens = estimate.cost.input_tokens};
  for (auto _ : state) estimator.Learn(estimate, usage);
}
BENCHMARK(LearnFromUsage);

}  // namespace
}  // namespace limiter
