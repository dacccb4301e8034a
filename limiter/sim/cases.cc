#include "limiter/sim/cases.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace limiter::sim {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;

// Every case starts from a server whose limits the client is given.
Case Begin(const std::string& preset, Duration job) {
  Case c = {.name = preset, .scenario = {.server = *FindPreset(preset)}};
  c.profiles = {ProfileFor(c.scenario.server.rule)};
  c.scenario.server.limits = c.scenario.given = kUsualLimits;
  c.scenario.workload.quota = job;
  return c;
}

std::vector<Case> BucketsWithHeaders(Duration job) {
  Case bedrock = Begin("bedrock", job);
  bedrock.scenario.server.telling = Telling::kOpenAiHeaders;
  Case apart = Begin("anthropic", job);
  apart.name += "-apart";
  apart.scenario.server.limits =
      apart.scenario.given = {.requests_per_minute = 500,
                              .input_tokens_per_minute = 450'000,
                              .output_tokens_per_minute = 90'000};
  return {Begin("openai", job), Begin("anthropic", job), apart, bedrock};
}

// Without headers nothing shows a refund, so each server is paired with the
// profile that charges as it does.
std::vector<Case> WithoutHeaders(const std::vector<std::string>& presets,
                                 Duration job) {
  std::vector<Case> cases;
  for (const std::string& preset : presets) {
    cases.push_back(Begin(preset, job));
    Case& refunding = cases.emplace_back(Begin(preset, job));
    refunding.name += "-refunding";
    refunding.scenario.server.rule = ChargeRule::kRefunding;
    refunding.profiles = {ProfileFor(ChargeRule::kRefunding)};
  }
  return cases;
}

class CaseList {
 public:
  explicit CaseList(Duration job) : job_(job) {
    AddHeaders();
    AddShared();
    AddBlind();
    AddWindows();
    AddHalving();
    AddCrowd();
  }

  std::vector<Case> cases() && { return std::move(cases_); }

 private:
  Case& Add(const char* kind, Case c, const char* variant,
            const Target& target) {
    c.name = absl::StrCat(kind, "/", c.name, variant);
    c.target = target;
    return cases_.emplace_back(std::move(c));
  }

  // A short job has time to find out that its limits are wrong or absent.
  void AddMisinformed(const char* kind, const Case& c, Target target,
                      Duration grace) {
    if (job_ <= kShortJob) {
      target.grace_for_first_reply = true;
      target.grace = grace;
    }
    Add(kind, c, "/none", target).scenario.given = {};
    Add(kind, c, "/3x", target).scenario.given = Scaled(c.scenario.given, 3);
  }

  void AddHeaders() {
    const Target target = {.refusals = 0,
                           .time = job_ < kLongJob ? 1.04 : 1.01};
    for (Case& c : BucketsWithHeaders(job_)) {
      c.profiles.emplace_back("generic");
      Add("headers", c, "/right", target);
      AddMisinformed("headers", c, target, seconds(0));
    }
  }

  void AddShared() {
    const Target target = {.refusals = 2, .time = 1.06};
    for (const Case& c : BucketsWithHeaders(job_)) {
      Add("shared", c, "/steady", target).scenario.server.neighbour = {0.5};
      Add("shared", c, "/on-off", target).scenario.server.neighbour = {
          0.5, seconds(30)};
    }
  }

  void AddBlind() {
    for (const Case& c : WithoutHeaders({"retry-after", "bare"}, job_)) {
      AddMisinformed("blind", c,
                     {.refusals = 8, .time = 1.05, .beats_rivals = true},
                     seconds(20));
    }
  }

  void AddWindows() {
    for (const Case& c : WithoutHeaders({"rolling", "fixed"}, job_)) {
      Add("window", c, "", {.refusals = 0, .time = 1.08, .grace = minutes(1)});
    }
    Add("sliced", Begin("azure", job_), "",
        {.refusals = 0, .time = 1.05, .grace = minutes(1)});
  }

  void AddHalving() {
    const auto add = [&](const std::vector<Case>& servers, Duration recovery) {
      for (const Case& c : servers) {
        Add("halved", c, "", {.refusals = 8, .recovery = recovery})
            .scenario.server.changes = {{job_ / 6, 0.5}, {job_ / 2, 1}};
      }
    };
    add(BucketsWithHeaders(job_), seconds(60));
    add(WithoutHeaders({"retry-after", "bare"}, job_), seconds(180));
  }

  void AddCrowd() {
    for (const Case& c : BucketsWithHeaders(job_)) {
      Add("eight", c, "", {.refusals = 5, .time = 1.06, .fair = true})
          .scenario.clients = 8;
    }
  }

  Duration job_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> Cases(Duration job) { return CaseList(job).cases(); }

}  // namespace limiter::sim
