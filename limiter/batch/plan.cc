#include "limiter/batch/plan.h"

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "limiter/batch/packer.h"
#include "limiter/bucket/books.h"
#include "limiter/bucket/tariff.h"
#include "limiter/feedback/capacity.h"

namespace limiter {
namespace {

using internal::Amounts;

// Far enough from the end of time for any window to be added to it.
constexpr Instant kHorizon(std::chrono::years(250));

// Keeps the books of a limiter, in a time of its own.
class Rehearsal {
 public:
  Rehearsal(const Options& options, std::optional<int64_t> output_tokens)
      : tariff_(options.provider.charging, options.headroom),
        output_tokens_(output_tokens) {
    std::vector<internal::MeterPlan> meters;
    internal::Capacity(options, Duration::zero(), Instant())
        .TakePlans(books_, meters);
    books_.Configure(meters, {});
    stats_.limits = books_.Levels();
    stats_.max_in_flight = options.max_in_flight;
    waits_.resize(meters.size());
  }

  void Run(std::span<const Cost> costs, const BatchOptions& batching) {
    internal::Packer packer(costs, batching);
    std::vector<uint32_t> batch;
    while (!packer.empty()) {
      packer.Take(
          stats_, [&](const Cost& cost) { return tariff_.Upfront(cost); },
          batch);
      Admit(costs, batch);
    }
  }

  BatchPlan Finish() && {
    plan_.finish =
        books_.now() < kHorizon ? books_.now() - Instant() : kForever;
    if (plan_.finish > Duration::zero()) {
      const auto longest = std::ranges::max_element(waits_) - waits_.begin();
      plan_.binding = stats_.limits[longest].limit;
    }
    std::ranges::sort(plan_.set_aside, {}, &SetAside::index);
    return std::move(plan_);
  }

 private:
  void Admit(std::span<const Cost> costs, std::span<const uint32_t> batch) {
    internal::Demand demand;
    Amounts used = {};
    for (const uint32_t index : batch) {
      const Cost& cost = costs[index];
      const Amounts charge = tariff_.Upfront(cost);
      demand.charge = demand.charge + charge;
      demand.least = demand.least + tariff_.Least(cost);
      const int64_t output =
          output_tokens_
              ? std::min(*output_tokens_, cost.max_output_tokens) * cost.choices
              : charge.output_tokens;
      used = used + tariff_.Final(
                        {cost.input_tokens, output, cost.cached_input_tokens},
                        charge.output_tokens);
    }
    const internal::Ruling ruling = books_.Check(demand);
    if (ruling.never_fits) {  // Such a request is always alone.
      plan_.set_aside.push_back(internal::SetAsideFor(
          batch.front(), costs[batch.front()], ruling.meter->limit(),
          stats_.limits, tariff_.charging()));
      return;
    }
    if (ruling.meter != nullptr) {
      const Instant ready = std::min(ruling.ready, kHorizon);
      waits_[ruling.meter - books_.meters().data()] += ready - books_.now();
      books_.Advance(ready);
    }
    books_.Take({.charge = used});

    ++plan_.batches;
    for (const Dimension d : kDimensions) {
      plan_.total[d] = std::min(plan_.total[d] + used[d], kMaxAmount);
    }
    stats_.admitted = plan_.total.requests;
    for (size_t i = 0; i < stats_.limits.size(); ++i) {
      stats_.limits[i].available = books_.meters()[i].level();
    }
  }

  const internal::Tariff tariff_;
  const std::optional<int64_t> output_tokens_;
  internal::Books books_;
  Stats stats_;
  std::vector<Duration> waits_;  // For each limit.
  BatchPlan plan_;
};

}  // namespace

absl::StatusOr<BatchPlan> PlanBatches(const Options& options,
                                      std::span<const Cost> costs,
                                      const BatchOptions& batching,
                                      std::optional<int64_t> output_tokens) {
  absl::Status status = Validate(options);
  status.Update(Validate(Usage{.output_tokens = output_tokens.value_or(0)}));
  status.Update(internal::Packer::Check(costs, batching));
  if (!status.ok()) return status;
  Rehearsal rehearsal(options, output_tokens);
  rehearsal.Run(costs, batching);
  return std::move(rehearsal).Finish();
}

}  // namespace limiter
