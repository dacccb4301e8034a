// Prints the figures of docs/batches.md. Takes the number of seeds.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "benchmarks/batch/jobs.h"
#include "limiter/batch/merge.h"
#include "limiter/batch/plan.h"
#include "limiter/sim/random.h"

namespace limiter::bench {
namespace {

using namespace std::chrono_literals;

// Three buckets, and a rolling window.
constexpr const char* kServers[] = {"openai", "anthropic", "bedrock", "gemini"};
constexpr std::pair<Sender, const char*> kSenders[] = {
    {Sender::kBatcher, "batcher"},
    {Sender::kBackgroundCalls, "background calls"},
    {Sender::kFirstComeFirstServed, "first come, first served"}};

template <typename Run>
auto OverSeeds(Trial trial, uint64_t seeds, Run run) {
  std::vector<decltype(run(trial))> results;
  for (; trial.seed < seeds; ++trial.seed) results.push_back(run(trial));
  return results;
}

// "median (worst)".
template <typename Result, typename Value, typename Better = std::ranges::less>
std::string Cell(std::vector<Result> results, Value value, int decimals,
                 Better better = {}) {
  std::ranges::sort(results, better, value);
  const auto of = [&](const Result& result) {
    return static_cast<double>(std::invoke(value, result));
  };
  return absl::StrFormat("%.*f (%.*f)", decimals,
                         of(results[results.size() / 2]), decimals,
                         of(results.back()));
}

void PrintChat(uint64_t seeds, const sim::Trace& backlog) {
  const sim::Trace chat = ReadTrace("azure_conv");
  absl::PrintF(
      "| Server | Backlog sent by | Chat p99 wait, ms | Quota used, %% | 429s "
      "| Longest backlog wait, s |\n|---|---|---|---|---|---|\n");
  for (const char* server : kServers) {
    for (const auto& [sender, name] : kSenders) {
      const auto all =
          OverSeeds({server, sender, 60min}, seeds, [&](const Trial& trial) {
            return RunChatBesideBacklog(trial, chat, backlog);
          });
      const auto p99 = [](auto& r) { return ToSeconds(r.p99_wait) * 1000; };
      const auto used = [](auto& r) { return r.quota_used * 100; };
      const auto longest = [](auto& r) {
        return ToSeconds(r.longest_background_wait);
      };
      absl::PrintF("| %s | %s | %s | %s | %s | %s |\n", server, name,
                   Cell(all, p99, 0),
                   Cell(all, used, 1, std::ranges::greater()),
                   Cell(all, &ChatResult::throttled, 0), Cell(all, longest, 0));
    }
  }
}

void PrintBacklog(uint64_t seeds, const sim::Trace& trace) {
  absl::PrintF(
      "\n| Server | Batcher | Its 429s | Its plan | First come, first served "
      "|\n|---|---|---|---|---|\n");
  const auto run = [&](const Trial& trial) {
    return RunSortedBacklog(trial, trace);
  };
  for (const char* server : kServers) {
    const auto ours = OverSeeds({server, Sender::kBatcher, 20min}, seeds, run);
    const auto in_order =
        OverSeeds({server, Sender::kFirstComeFirstServed, 20min}, seeds, run);
    absl::PrintF("| %s | %s | %s | %s | %s |\n", server,
                 Cell(ours, &BacklogResult::time, 3),
                 Cell(ours, &BacklogResult::throttled, 0),
                 Cell(ours, &BacklogResult::planned, 3),
                 Cell(in_order, &BacklogResult::time, 3));
  }
}

// Prints a row with the result of `work`, and the processor time that it took.
void PrintTimed(const std::string& name,
                absl::FunctionRef<std::string()> work) {
  const std::clock_t start = std::clock();
  const std::string result = work();
  absl::PrintF("| %s | %s | %d |\n", name, result,
               (std::clock() - start) * 1000 / CLOCKS_PER_SEC);
}

void PrintSpeed() {
  constexpr size_t kCount = 1'000'000;
  absl::PrintF("\n| 1,000,000 of | Result | ms |\n|---|---|---|\n");
  for (const char* name : {"azure_conv", "mooncake_long"}) {
    const sim::Trace trace = ReadTrace(name);
    std::vector<Cost> costs;
    costs.reserve(kCount);
    for (size_t i = 0; i < kCount; ++i) {
      costs.push_back({trace[i % trace.size()].input_tokens, 2048});
    }
    for (const char* profile : {"openai", "azure"}) {
      PrintTimed(absl::StrFormat("%s, planned for %s", name, profile), [&] {
        const Options options = {.requests_per_minute = 500,
                                 .tokens_per_minute = 450'000,
                                 .provider = FindProvider(profile).value()};
        return absl::StrFormat("%d batches",
                               PlanBatches(options, costs).value().batches);
      });
    }
  }

  // Sorted items are the hard case: each cap binds in turn.
  constexpr MergeCaps kCaps = {.items = 2048, .tokens = 300'000};
  sim::Random random(0, sim::Random::Use::kTraffic);
  std::vector<int64_t> tokens(kCount);
  int64_t total = 0;
  for (int64_t& count : tokens) {
    total += count = static_cast<int64_t>(random.LogUniform(5, 800));
  }
  std::ranges::sort(tokens);
  PrintTimed("items of 5 to 800 tokens, sorted, merged", [&] {
    return absl::StrFormat("%d requests; the least possible is %d",
                           Merge(tokens, kCaps).value().requests.size(),
                           std::max((total - 1) / kCaps.tokens,
                                    (std::ssize(tokens) - 1) / kCaps.items) +
                               1);
  });
}

}  // namespace
}  // namespace limiter::bench

int main(int argc, char** argv) {
  uint64_t seeds = 20;
  if (argc > 2 ||
      (argc == 2 && (!absl::SimpleAtoi(argv[1], &seeds) || seeds == 0))) {
    absl::FPrintF(stderr, "Usage: batch_table [NUMBER_OF_SEEDS]\n");
    return 2;
  }
  absl::PrintF("Median (worst) of %d seeds.\n\n", seeds);
  const auto long_contexts = limiter::bench::ReadTrace("mooncake_long");
  limiter::bench::PrintChat(seeds, long_contexts);
  limiter::bench::PrintBacklog(seeds, long_contexts);
  limiter::bench::PrintSpeed();
}
