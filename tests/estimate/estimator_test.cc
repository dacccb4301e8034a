#include "limiter/estimate/estimator.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/estimate/samples.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart = {};

Prompt PromptOf(std::string_view model, std::string_view text) {
  Prompt prompt(model);
  prompt.AddText(text);
  return prompt;
}

class EstimatorTest : public testing::Test {
 protected:
  int64_t Tokens(const Prompt& prompt) const {
    return estimator_.Estimate(prompt, kStart).input_tokens;
  }
  int64_t Cached(const Prompt& prompt, Instant now = kStart) const {
    return estimator_.Estimate(prompt, now).cached_input_tokens;
  }
  void Report(const Prompt& prompt, int64_t tokens, int replies = 1) {
    while (replies-- > 0) estimator_.Learn(prompt, {tokens}, kStart);
  }
  void Serve(const Prompt& prompt, int64_t cached, Instant now = kStart) {
    estimator_.Learn(
        prompt, {.input_tokens = Tokens(prompt), .cached_input_tokens = cached},
        now);
  }

  const std::string document_ = Repeat(SampleNamed("English").text, 100);
  const Prompt english_ = PromptOf("model", document_);
  const int64_t first_ = Estimator().Estimate(english_, kStart).input_tokens;
  Estimator estimator_;
};

// Four characters a token would say 2,500.
TEST_F(EstimatorTest, ChineseStartsHighEnoughAndConvergesOnEitherServer) {
  const std::string chinese = Repeat(SampleNamed("Chinese").text, 200);
  constexpr size_t kBytesEach = 3;
  for (const double tokens_each : {0.6, 1.5}) {
    const std::string model = std::to_string(tokens_each);
    const Prompt prompt =
        PromptOf(model, chinese.substr(0, 10'000 * kBytesEach));
    EXPECT_GE(Tokens(prompt), 6000);
    for (int call = 1; call <= 20; ++call) {
      const int characters = 700 * call;
      Report(PromptOf(model, chinese.substr(call * kBytesEach,
                                            characters * kBytesEach)),
             std::llround(characters * tokens_each));
    }
    EXPECT_NEAR(Tokens(prompt), 10'000 * tokens_each, 1000 * tokens_each);
  }
}

TEST_F(EstimatorTest, LearnsAnotherTokenizerFromPromptsThatMixLanguages) {
  std::mt19937 random(1);
  double error = 0;
  for (int call = 0; call < 150; ++call) {
    std::string text;
    int64_t exact = 0;
    for (int part = 0; part < 2; ++part) {
      const Sample& sample = kSamples[random() % std::size(kSamples)];
      const int times = 1 + static_cast<int>(random() % 10);
      text += Repeat(sample.text, times);
      exact += times * sample.cl100k;
    }
    const Prompt prompt = PromptOf("model", text);
    if (call < 50) {
      Report(prompt, exact);
    } else {
      error += std::abs(Ratio(Tokens(prompt), exact) - 1) / 100;
    }
  }
  EXPECT_LT(error, 0.08);
}

TEST_F(EstimatorTest, ModelsLearnApart) {
  Report(english_, first_ * 3 / 2, 10);
  EXPECT_NEAR(Ratio(Tokens(english_), first_), 1.5, 0.03);
  EXPECT_EQ(Tokens(PromptOf("other", document_)), first_);
}

TEST_F(EstimatorTest, TheErrorNarrowsOnlyForScriptsThatWereReported) {
  const auto error_share = [&](const Prompt& prompt) {
    const Cost cost = estimator_.Estimate(prompt, kStart);
    return Ratio(cost.input_error_tokens, cost.input_tokens);
  };
  EXPECT_GT(error_share(english_), 0.2);
  EXPECT_LT(error_share(PromptOf("gpt-4o", document_)), 0.12);
  Report(english_, first_, 50);
  EXPECT_LT(error_share(english_), 0.06);
  EXPECT_GT(error_share(PromptOf("model", SampleNamed("Hindi").text)), 0.5);
}

TEST_F(EstimatorTest, LearnsWhatTheServerAddsToEveryCall) {
  const Sample& sample = SampleNamed("English");
  const auto prompt = [&](int times) {
    return PromptOf("model", Repeat(sample.text, times));
  };
  for (int call = 0; call < 50; ++call) {
    const int times = 1 + call * 7 % 30;
    Report(prompt(times), 500 + times * sample.o200k);
  }
  for (const int times : {1, 100}) {
    EXPECT_NEAR(Ratio(Tokens(prompt(times)), 500 + times * sample.o200k), 1,
                0.1);
  }
}

TEST_F(EstimatorTest, OneWildReportIsIgnoredButALastingChangeIsFollowed) {
  Report(english_, first_, 20);
  Report(english_, kMaxTokens);
  Report(english_, -5);
  Report(english_, 0);
  EXPECT_NEAR(Ratio(Tokens(english_), first_), 1, 0.01);
  Report(english_, first_ * 2, 20);
  EXPECT_NEAR(Ratio(Tokens(english_), first_), 2, 0.1);
}

TEST_F(EstimatorTest, AServerThatAlwaysReportsTenTokensIsNotBelieved) {
  for (size_t call = 1; call <= 50; ++call) {
    Report(PromptOf("model", document_.substr(0, call * 500)), 10);
  }
  EXPECT_EQ(Tokens(english_), first_);
}

TEST_F(EstimatorTest, ForgetsTheModelThatReportedLongestAgo) {
  Report(english_, first_ * 2, 10);
  for (int model = 1; model <= 256; ++model) {
    ASSERT_GT(Tokens(english_), first_);
    Serve(PromptOf(std::to_string(model), "Hi"), 0, kStart + 1s);
  }
  EXPECT_EQ(Tokens(english_), first_);
}

TEST_F(EstimatorTest, PredictsReadsOfADocumentThatWasReadBefore) {
  const auto ask = [&](const char* question) {
    return PromptOf("model", document_ + question);
  };
  Serve(ask("Who?"), 0);
  EXPECT_EQ(Cached(ask("Why?")), 0);
  Serve(ask("Why?"), first_);
  EXPECT_GT(Ratio(Cached(ask("When?")), first_), 0.85);
  EXPECT_LE(Cached(ask("When?")), first_);
  EXPECT_EQ(Cached(PromptOf("model", "New. " + document_)), 0);
  EXPECT_EQ(Cached(PromptOf("other", document_)), 0);
}

TEST_F(EstimatorTest, AMarkedPrefixIsExpectedUntilItExpiresOrIsNotRead) {
  Prompt prompt = english_;
  prompt.MarkCache();
  EXPECT_EQ(Cached(prompt), 0);
  Serve(prompt, 0);
  EXPECT_NEAR(Cached(prompt, kStart + 5min - 1ns), first_, 1);
  EXPECT_EQ(Cached(prompt, kStart + 5min), 0);
  Serve(prompt, 0);
  EXPECT_EQ(Cached(prompt), 0);
}

TEST_F(EstimatorTest, ALongConversationIsExpectedToReadAllButItsLastTurn) {
  Prompt history("model");
  int64_t cached = 0;
  for (int turn = 0; turn < 200; ++turn) {
    history.AddText(SampleNamed("English").text);
    Prompt prompt = history;
    prompt.MarkCache();
    if (turn > 20) {
      ASSERT_NEAR(Ratio(Cached(prompt), cached), 1, 0.01) << turn;
    }
    Serve(prompt, cached);
    cached = Tokens(prompt);
  }
}

TEST_F(EstimatorTest, ThreadsMayEstimateAndLearnAtOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int call = 0; call < 200; ++call) {
        Report(english_, first_ * 5 / 4);
        EXPECT_GE(Tokens(english_), first_);
      }
    });
  }
  threads.clear();
  EXPECT_NEAR(Ratio(Tokens(english_), first_), 1.25, 0.01);
}

}  // namespace
}  // namespace limiter
