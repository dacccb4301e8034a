#include "limiter/job/dry_run.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "limiter/batch/plan.h"
#include "limiter/job/destination.h"
#include "limiter/job/estimate.h"
#include "limiter/job/input.h"
#include "limiter/job/ledger.h"
#include "limiter/job/models.h"
#include "limiter/job/output.h"
#include "limiter/job/text.h"

namespace limiter::job {
namespace {

struct Job {
  std::map<std::string, std::vector<Cost>> costs;  // By model.
  int64_t earlier = 0;
  int64_t bad = 0;
  std::string first_bad;
};

absl::StatusOr<Ledger> LedgerOf(Input& input, const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return Ledger();
  absl::StatusOr<Output> output = Output::Open(path);
  if (!output.ok()) return output.status();
  return Ledger::Resume(input, *output);
}

absl::StatusOr<Job> ReadJob(const Settings& settings,
                            const Destination& destination) {
  absl::StatusOr<Input> input = Input::Open(settings.input);
  if (!input.ok()) return input.status();
  absl::StatusOr<Ledger> ledger = LedgerOf(*input, settings.output);
  if (!ledger.ok()) return ledger.status();

  Job job;
  const RequestEstimator estimator;
  absl::Status status = input->ScanToEnd([&](Row& row, const Bookmark&) {
    if (ledger->Claim(row) == Ledger::State::kSucceeded) {
      ++job.earlier;
      return absl::OkStatus();
    }
    const std::string model = destination.ModelOf(row);
    const absl::StatusOr<RequestEstimate> estimate =
        row.error ? absl::InvalidArgumentError(row.error->message)
                  : Estimate(estimator, row.body, model);
    if (estimate.ok()) {
      job.costs[Models::PoolOf(job.costs, model)].push_back(estimate->cost);
    } else if (++job.bad == 1) {
      job.first_bad =
          absl::StrCat("line ", row.line, ": ", estimate.status().message());
    }
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return job;
}

std::string Entry(const char* name, const std::string& value) {
  return absl::StrFormat("  %-16s%s\n", name, value);
}

std::string Sizes(const std::vector<Cost>& costs) {
  int64_t input = 0;
  int64_t output = 0;
  bool guessed = false;
  for (const Cost& cost : costs) {
    input = std::min(kMaxAmount, input + cost.input_tokens);
    output =
        std::min(kMaxAmount, output + cost.max_output_tokens * cost.choices);
    guessed |= cost.max_output_is_guess;
  }
  return Entry("Rows to send", Grouped(std::ssize(costs))) +
         Entry("Input tokens", "about " + Grouped(input)) +
         Entry(
             "Output tokens",
             "up to " + Grouped(output) +
                 (guessed ? ", with a guess for rows that set no limit" : ""));
}

absl::StatusOr<std::string> Schedule(const Options& options,
                                     std::vector<Cost> costs) {
  const auto plan = [&](int64_t output_tokens) {
    return PlanBatches(options, costs, {.keep_order = true}, output_tokens);
  };
  const absl::StatusOr<BatchPlan> longest = plan(kMaxTokens);
  const absl::StatusOr<BatchPlan> shortest = plan(0);
  // With no output at all, a gain can only come from what is charged unused.
  for (Cost& cost : costs) {
    if (!cost.max_output_is_guess) cost.max_output_tokens /= 2;
  }
  const absl::StatusOr<BatchPlan> halved = plan(0);
  for (const auto* result : {&longest, &shortest, &halved}) {
    if (!result->ok()) return result->status();
  }

  const std::string least = Roughly(shortest->finish);
  const std::string most = Roughly(longest->finish);
  std::string text =
      Entry("Batches", Grouped(longest->batches)) +
      Entry("Finish time",
            least == most
                ? most
                : least + " to " + most + ", as replies are short or long") +
      Entry("Binding limit",
            longest->binding ? ToString(*longest->binding) : "none");
  if (!longest->set_aside.empty()) {
    text += Entry("Too large", Count(std::ssize(longest->set_aside), "row") +
                                   " can never fit the limits");
  }
  if (halved->finish < shortest->finish - shortest->finish / 20) {
    text +=
        "  Lowering max_tokens would shorten the job, since it is charged even "
        "if unused:\n  at half, the finish time is from " +
        Roughly(halved->finish) + ".\n";
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> DryRun(const Settings& settings) {
  const absl::StatusOr<Destination> destination = Destination::Create(settings);
  if (!destination.ok()) return destination.status();
  absl::StatusOr<Job> job = ReadJob(settings, *destination);
  if (!job.ok()) return job.status();

  const bool limited = !LimitsOf(destination->options()).empty();
  std::string text;
  for (auto& [model, costs] : job->costs) {
    text += "Model " + Shown(model) + "\n" + Sizes(costs);
    if (!limited) continue;
    const auto schedule = Schedule(destination->options(), std::move(costs));
    if (!schedule.ok()) return schedule.status();
    text += *schedule;
  }
  if (job->earlier > 0) {
    text += Count(job->earlier, "row") + " succeeded in earlier runs.\n";
  }
  if (job->bad > 0) {
    text += Count(job->bad, "row") + " cannot be sent; the first is " +
            job->first_bad + ".\n";
  }
  return text + (limited ? "Nothing was sent.\n"
                         : "Nothing was sent, so no limit was learned. For "
                           "batches and a finish time, give --rpm or --tpm.\n");
}

}  // namespace limiter::job
