#include "limiter/metrics/families.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/time/time.h"
#include "limiter/bucket/amounts.h"

namespace limiter::metrics::internal {
namespace {

using ::limiter::internal::Real;
using prometheus::MetricType;
using Reason = Refusal::Reason;

bool IsUtf8(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLeastForSize = {0, 0, 0x80, 0x800,
                                                     0x10000};
  while (!text.empty()) {
    const auto first = static_cast<uint8_t>(text[0]);
    const size_t size = std::countl_one(first);
    if (size == 1 || size > std::min<size_t>(text.size(), 4)) return false;
    uint32_t code = first & (0x7Fu >> size);
    for (size_t i = 1; i < size; ++i) {
      if ((text[i] & 0xC0) != 0x80) return false;
      code = code << 6 | (text[i] & 0x3F);
    }
    const bool surrogate = code >= 0xD800 && code < 0xE000;
    if (code < kLeastForSize[size] || code > 0x10FFFF || surrogate)
      return false;
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return true;
}

// Prometheus rejects a whole scrape for one label that is not UTF-8. A name
// that looks escaped is escaped too, so that no two names come out alike.
std::string LabelFor(const std::string& pool) {
  const bool plain = IsUtf8(pool) && pool.find('\0') == std::string::npos &&
                     pool.find("\\x") == std::string::npos;
  return plain ? pool : absl::CHexEscape(pool);
}

}  // namespace

void Families::Add(const std::string& pool, const Stats& stats) {
  pool_ = LabelFor(pool);
  AddLimits(stats.limits, "process");
  AddState(stats);
  AddCounts(stats);
  if (!stats.shared) return;
  AddLimits(stats.shared->limits, "shared");
  Gauge("limiter_shared_up",
        "0 while cut off from the store of a shared quota.",
        stats.shared->link.ok());
  Gauge("limiter_shared_processes", "Limiters that share the quota.",
        Real(stats.shared->processes));
}

void Families::AddLimits(std::span<const LimitStats> limits,
                         const char* scope) {
  // Headers and refusals may each show a limit on one window; the lower binds.
  std::map<std::tuple<Dimension, Duration, bool>, LimitStats> lowest;
  for (const LimitStats& stats : limits) {
    LimitStats& kept = lowest
                           .try_emplace({stats.limit.dimension,
                                         stats.limit.window, stats.learned},
                                        stats)
                           .first->second;
    kept.limit.amount = std::min(kept.limit.amount, stats.limit.amount);
    kept.available = std::min(kept.available, stats.available);
  }
  for (const auto& [key, stats] : lowest) {
    const Labels labels = {
        {"dimension", std::string(Name(stats.limit.dimension))},
        {"window", absl::FormatDuration(absl::FromChrono(stats.limit.window))},
        {"source", stats.learned ? "learned" : "configured"},
        {"scope", scope}};
    Gauge("limiter_limit", "The amount allowed in each window.",
          Real(stats.limit.amount), labels);
    Gauge("limiter_available", "What is left of a limit; negative in debt.",
          Real(stats.available), labels);
  }
}

void Families::AddState(const Stats& stats) {
  Gauge("limiter_waiting_calls", "Calls in the queue.", Real(stats.waiting));
  Gauge("limiter_in_flight_calls", "Calls admitted and not yet ended.",
        Real(stats.in_flight));
  if (stats.max_in_flight) {
    Gauge("limiter_in_flight_limit", "The cap on calls in flight.",
          Real(*stats.max_in_flight));
  }
  Gauge("limiter_pause_seconds",
        "What is left of a pause that the server asked for.",
        ToSeconds(stats.paused_for));
  for (const Reason reason : {Reason::kSpendCap, Reason::kDailyQuota}) {
    Gauge("limiter_breaker_open", "1 while the provider has stopped serving.",
          stats.stopped && stats.stopped->reason == reason,
          {{"reason", std::string(Name(reason))}});
  }
  Gauge(
      "limiter_estimate_error_ratio",
      "How far reported input has lately exceeded its estimate, as a share of "
      "it; never below the configured headroom.",
      stats.headroom);
  Gauge("limiter_longest_wait_seconds",
        "The longest wait that ended in admission.",
        ToSeconds(stats.longest_wait));
}

void Families::AddCounts(const Stats& stats) {
  Counter("limiter_admitted_total", "Calls admitted.", stats.admitted);
  Counter("limiter_cancelled_total", "Calls admitted and given back unsent.",
          stats.cancelled);
  Counter("limiter_usage_unknown_total",
          "Calls that ended with no usage, and so kept their charge.",
          stats.usage_unknown);
  Counter("limiter_other_model_total",
          "Replies from a model that was not asked for.", stats.other_model);
  Counter("limiter_rate_cuts_total", "Episodes of 429s.", stats.rate_cuts);
  for (int i = 0; i < kReplyClasses; ++i) {
    const auto reply_class = static_cast<ReplyClass>(i);
    Counter("limiter_replies_total", "Replies, by class.",
            stats.replies[reply_class],
            {{"class", std::string(Name(reply_class))}});
  }
  for (int i = 0; i < Refusal::kReasons; ++i) {
    const auto reason = static_cast<Reason>(i);
    if (reason == Reason::kNotYet) continue;  // Only TryAcquire() says so.
    Counter("limiter_refused_total",
            "Calls that were willing to wait, and were refused.",
            stats.refused[reason], {{"reason", std::string(Name(reason))}});
  }
  auto& waits = Series("limiter_wait_seconds",
                       "Time in the queue, of calls admitted from it.",
                       MetricType::Summary, {})
                    .summary;
  waits.sample_count = stats.waited;
  waits.sample_sum = stats.total_wait.count();
}

void Families::Gauge(std::string_view name, const char* help, double value,
                     Labels labels) {
  Series(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
}

void Families::Counter(std::string_view name, const char* help, int64_t value,
                       Labels labels) {
  Series(name, help, MetricType::Counter, std::move(labels)).counter.value =
      Real(value);
}

prometheus::ClientMetric& Families::Series(std::string_view name,
                                           const char* help, MetricType type,
                                           Labels labels) {
  prometheus::MetricFamily& family = families_[name];
  if (family.metric.empty()) family = {std::string(name), help, type, {}};
  labels.insert(labels.begin(), {"pool", pool_});
  prometheus::ClientMetric& series = family.metric.emplace_back();
  series.label = std::move(labels);
  return series;
}

std::vector<prometheus::MetricFamily> Families::Take() && {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(families_.size());
  for (auto& [name, family] : families_) families.push_back(std::move(family));
  return families;
}

}  // namespace limiter::metrics::internal
