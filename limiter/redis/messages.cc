#include "limiter/redis/messages.h"

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace limiter::redis::internal {
namespace {

using std::chrono::milliseconds;

// Stored, so they do not follow the enum.
constexpr int kSpendCap = 1;
constexpr int kDailyQuota = 2;

constexpr size_t kFixedNumbers = 17;
constexpr size_t kNumbersPerLimit = 9;

int64_t Millis(Duration duration) {
  return std::chrono::ceil<milliseconds>(duration).count();
}

int64_t MillisLeft(Instant time, Instant now) {
  return time > now ? Millis(time - now) : 0;
}

Duration FromMillis(int64_t millis) {
  return FromSeconds(static_cast<double>(millis) / 1000);
}

int Index(Dimension dimension) { return static_cast<int>(dimension) + 1; }

const char* Json(bool value) { return value ? "true" : "false"; }

std::string Json(const Amounts& amounts) {
  return absl::StrFormat("[%d,%d,%d,%d]", amounts.requests, amounts.tokens,
                         amounts.input_tokens, amounts.output_tokens);
}

void AppendLimit(std::string* out, const SharedLimit& limit) {
  absl::StrAppendFormat(
      out,
      R"({"dimension":%d,"window":%d,"amount":%d,"burst":%d,"reserve":%d,)"
      R"("level":%d,"learned":%s,"fresh":%s})",
      Index(limit.scope.dimension), Millis(limit.scope.window), limit.amount,
      limit.burst, limit.reserve, limit.level, Json(limit.learned),
      Json(limit.fresh));
}

std::string TalliesJson(const Report& report) {
  const auto append_step = [&](std::string* out, const Tally::Step& step) {
    absl::StrAppendFormat(out, "[%d,%d]", MillisLeft(step.expires, report.now),
                          step.amount);
  };
  return absl::StrJoin(
      report.tallies, ",", [&](std::string* out, const Tally& tally) {
        absl::StrAppendFormat(out, R"("%d:%d":[%s])",
                              Index(tally.scope.dimension),
                              Millis(tally.scope.window),
                              absl::StrJoin(tally.steps, ",", append_step));
      });
}

std::string CorrectionsJson(const Report& report) {
  return absl::StrJoin(
      report.corrections, ",",
      [&](std::string* out, const Correction& correction) {
        absl::StrAppendFormat(
            out, R"({"dimension":%d,"age":%d,"total":%d,"at_least":%s})",
            Index(correction.dimension), Millis(report.now - correction.as_of),
            correction.total, Json(correction.at_least));
      });
}

std::string HaltJson(const Report& report) {
  std::string json = absl::StrCat(R"("fresh":)", Json(report.halt_is_fresh));
  if (!report.halt) return json;
  const auto& [stop, probe] = *report.halt;
  const bool daily = stop.reason == Refusal::Reason::kDailyQuota;
  absl::StrAppend(&json, R"(,"reason":)", daily ? kDailyQuota : kSpendCap);
  if (stop.until != kNever) {
    absl::StrAppend(&json, R"(,"ends":)", MillisLeft(stop.until, report.now));
  }
  if (probe != kNever) {
    absl::StrAppend(&json, R"(,"probe":)", MillisLeft(probe, report.now));
  }
  return json;
}

}  // namespace

std::string Encode(const Report& report) {
  return absl::StrFormat(
      R"({%s"born":%d,"leaves":%s,"weight":%d,"spent":%s,"held":%s,)"
      R"("claim":%s,"want":%s,"corrections":[%s],"used":{%s},"limits":[%s],)"
      R"("pause":{"left":%d,"fresh":%s},"stop":{%s}})",
      report.covered
          ? absl::StrCat(R"("covered":)", Millis(*report.covered), ",")
          : "",
      report.born, Json(report.leaves), report.weight, Json(report.spent),
      Json(report.held), Json(report.claim), Json(report.want),
      CorrectionsJson(report), TalliesJson(report),
      absl::StrJoin(report.limits, ",", AppendLimit),
      MillisLeft(report.paused_until, report.now), Json(report.pause_is_fresh),
      HaltJson(report));
}

absl::StatusOr<Answer> Decode(std::span<const int64_t> numbers, Instant now) {
  absl::Status damaged =
      absl::DataLossError("the stored quota is damaged; delete its keys");
  if (numbers.size() < kFixedNumbers ||
      (numbers.size() - kFixedNumbers) % kNumbersPerLimit != 0) {
    return damaged;
  }
  size_t at = 0;
  const auto next = [&] {
    return std::clamp(numbers[at++], -kMaxAmount, kMaxAmount);
  };
  const auto next_time = [&] {
    const int64_t left = next();
    return left < 0    ? kNever
           : left == 0 ? Instant()
                       : After(now, FromMillis(left));
  };
  Answer answer = {.born = next(),
                   .members = next(),
                   .weight = next(),
                   .settling = next() != 0,
                   .others_wait = next() != 0,
                   .queued = next() != 0,
                   .wait = FromMillis(next()),
                   .poll = FromMillis(next()),
                   .grant = {next(), next(), next(), next()},
                   .paused_until = next_time(),
                   .halt_serial = next()};
  const int64_t reason = next();
  const QuotaSource::Halt halt = {
      .stop = {reason == kDailyQuota ? Refusal::Reason::kDailyQuota
                                     : Refusal::Reason::kSpendCap,
               next_time()},
      .next_probe = next_time()};
  if (reason != 0) answer.halt = halt;
  if (answer.members < 1 || answer.weight < 1) return damaged;

  while (at < numbers.size()) {
    const int64_t index = next();
    if (index < 1 || index > std::ssize(kDimensions)) return damaged;
    answer.limits.push_back(
        {.scope = {kDimensions[index - 1], FromMillis(next())},
         .amount = next(),
         .burst = next(),
         .reserve = next(),
         .learned = next() != 0,
         .level = next(),
         .free = next(),
         .corrected = next()});
    if (answer.limits.back().amount < 1) return damaged;
  }
  return answer;
}

}  // namespace limiter::redis::internal
