#include "limiter/bodies/request.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "limiter/limiter.h"
#include "limiter/manual_clock.h"
#include "tests/estimate/samples.h"

namespace limiter {
namespace {

using namespace std::chrono_literals;

// Each '#' is a token and other text is free, so that sums are exact.
std::optional<int64_t> CountHashes(std::string_view, std::string_view text) {
  return std::ranges::count(text, '#');
}

Cost CostOf(const std::string& body, const Tokenizer& tokenizer = CountHashes) {
  const auto estimate =
      RequestEstimator({.tokenizer = tokenizer}).Estimate(body);
  EXPECT_TRUE(estimate.ok()) << estimate.status() << " for " << body;
  return estimate.ok() ? estimate->cost : Cost();
}

std::string ErrorOf(const std::string& body) {
  return std::string(RequestEstimator().Estimate(body).status().message());
}

std::string With(const char* pattern, const std::string& text) {
  return absl::StrReplaceAll(pattern, {{"$", text}});
}

constexpr int kMessage = 4;
constexpr int kReply = 3;

TEST(RequestTest, CountsWhatTheModelReadsInEachApi) {
  const std::pair<const char*, int> cases[] = {
      {R"({"user":"#","stop":["#"],"messages":[
          {"role":"system","content":"##"},
          {"role":"user","name":"#","content":[{"type":"text","text":"###"}]},
          {"role":"assistant","content":null,"tool_calls":[
            {"id":"#","function":{"name":"#","arguments":"{\"#\":1}"}}]},
          {"role":"tool","tool_call_id":"#","content":"#"}]})",
       9 + 2 + 4 * kMessage + kReply},
      {R"({"instructions":"#","input":[
          {"role":"user","content":[{"type":"input_text","text":"##"}]},
          {"type":"function_call_output","call_id":"#","output":"data: ###"}]})",
       6 + 2 * kMessage + kReply},
      {R"({"system":[{"type":"text","text":"#"}],"messages":[
          {"role":"assistant","content":[
            {"type":"thinking","thinking":"#","signature":"###"},
            {"type":"tool_use","id":"#","input":{"#":"#"}}]},
          {"role":"user","content":[
            {"type":"tool_result","content":[{"type":"text","text":"#"}]},
            {"type":"document","source":{"type":"text","data":"##"}}]}]})",
       7 + 3 * kMessage + kReply},
      {R"({"systemInstruction":{"parts":[{"text":"#"}]},"contents":[
          {"role":"user","parts":[{"text":"##","thoughtSignature":"###"},
            {"functionResponse":{"response":{"#":[1,"#"]}}},
            {"inlineData":{"mimeType":"text/plain","data":"IyMj"}}]}]})",
       8 + 2 * kMessage + kReply},
      {R"({"input":["#","##"]})", 3},
      {R"({"input":[[5,6,7],[8]]})", 4},
      {R"({"requests":[{"model":"#","content":{"parts":[{"text":"##"}]}}]})",
       2},
  };
  for (const auto& [body, tokens] : cases) {
    EXPECT_EQ(CostOf(body).input_tokens, tokens) << body;
  }
}

TEST(RequestTest, CountsToolsAndSchemas) {
  const std::pair<const char*, int> cases[] = {
      // 12 once, 7 a function, and 3 for the list, a property and an enum item.
      {R"("tools":[{"type":"function","function":{"name":"#","parameters":{
          "properties":{"#":{"description":"#","enum":["#","#"]}},
          "required":["#"]}}}])",
       5 + 12 + 7 + 3 * 3},
      {R"("tools":[{"name":"#","input_schema":{"required":["#"]}}])", 2 + 354},
      {R"("tools":[{"functionDeclarations":[{"name":"##"}]}])", 2 + 12 + 7},
      {R"("response_format":{"json_schema":{"schema":{"title":"##"}}})", 2},
      {R"("generationConfig":{"responseSchema":{"title":"###"}})", 3},
      {R"("tools":[],"generationConfig":{"stopSequences":["#"]})", 0},
  };
  for (const auto& [members, tokens] : cases) {
    EXPECT_EQ(CostOf(With(R"({"input":"",$})", members)).input_tokens, tokens)
        << members;
  }
}

TEST(RequestTest, ReadsEachSpellingOfTheOutputLimitAndOfChoices) {
  for (
      const char* members : {
          R"("max_tokens":70,"n":2)",
          R"("max_tokens":null,"max_completion_tokens":70.0,"n":2)",
          R"("max_output_tokens":70,"n":1,"best_of":2)",
          R"("generationConfig":{"maxOutputTokens":70,"candidateCount":2})",
          R"("generation_config":{"max_output_tokens":70,"candidate_count":2})",
          R"("inferenceConfig":{"maxTokens":70},"n":2)",
          R"("max_tokens_to_sample":70,"prompt":["a","b"])",
      }) {
    const Cost cost = CostOf(With(R"({"messages":[],$})", members));
    EXPECT_EQ(cost.max_output_tokens, 70) << members;
    EXPECT_EQ(cost.choices, 2) << members;
    EXPECT_FALSE(cost.max_output_is_guess);
  }
}

TEST(RequestTest, OnlyARequestThatGeneratesGetsAStandInLimit) {
  const Cost generates = CostOf(R"({"model":"gpt-5","input":"Hi"})");
  EXPECT_EQ(generates.max_output_tokens, 1024);
  EXPECT_TRUE(generates.max_output_is_guess);
  for (const char* body : {R"({"model":"text-embedding-3-small","input":"Hi"})",
                           R"({"model":"mine","input":["Hi"]})",
                           R"({"input":"Hi","encoding_format":"float"})",
                           R"({"content":{"parts":[{"text":"Hi"}]}})"}) {
    EXPECT_EQ(CostOf(body).max_output_tokens, 0) << body;
  }
}

TEST(RequestTest, GivesTheModelAndWhetherItStreams) {
  const char* body = R"({"model":"a","input":"Hi","stream":true})";
  EXPECT_EQ(RequestEstimator().Estimate(body)->model, "a");
  EXPECT_EQ(RequestEstimator().Estimate(body, "b")->model, "b");
  EXPECT_TRUE(RequestEstimator().Estimate(body)->streams);
}

TEST(RequestTest, InlineMediaIsNeverCountedAsText) {
  // A PNG of 560 by 280, and what as text would be 100,000 tokens.
  const std::string png =
      "iVBORw0KGgoAAAANSUhEUgAAAjAAAAEY" + Repeat("q83vEjRW", 20'000);
  const std::pair<const char*, int> cases[] = {
      {R"({"image_url":{"url":"data:image/png;base64,$"}})", 425},
      {R"({"image_url":{"url":"data:image/png;base64,$","detail":"low"}})", 85},
      {R"({"type":"input_image","image_url":"data:image/png;base64,$"})", 425},
      {R"({"type":"image_generation_call","result":"$"})", 425},
      {R"({"type":"image","source":{"type":"base64","data":"$"}})", 200},
      {R"({"content":[{"image":{"source":{"bytes":"$"}}}]})", 200},
      {R"({"inline_data":{"mime_type":"image/png","data":"$"}})", 258},
      {R"({"images":["$","$"]})", 2 * 425},
      {R"({"picture":"data:image/png;base64,$"})", 425},
      {R"({"input_audio":{"data":"$","format":"ogg"}})", 80},
      {R"({"file":{"file_data":"data:application/pdf;base64,AAAA$"}})", 4500},
      {R"({"image_url":{"url":"https://example.com/a.png"}})", 765},
  };
  for (const auto& [block, tokens] : cases) {
    const std::string body = With(R"({"input":[$]})", With(block, png));
    EXPECT_EQ(CostOf(body, nullptr).input_tokens, tokens) << block;
  }
}

TEST(RequestTest, AnErrorNamesThePlace) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"{\"input\":\n  'a'}", "line 2, column 3: expected a value"},
      {R"({"input":"a",})", "column 14: expected a name"},
      {R"({"input":["a" "b"]})", "column 15: expected ',' or ']'"},
      {R"({"input":"a)", "column 12: it ends too soon"},
      {R"({"input":"\x"})", "column 12: invalid escape"},
      {"{\"input\":\"a\nb\"}", "column 12: a line break"},
      {"{\"input\":\"caf\xE9\"}", "column 10: this string is not UTF-8"},
      {"{\"input\":\"a\"}\n{}", "line 2, column 1: more follows"},
      {"\xFF\xFE{", "UTF-16"},
      {std::string(100'000, '['), "nested too deeply"},
      {"[]", "must be a JSON object"},
      {R"({"model":"a"})", "has no \"messages\""},
      {R"({"messages":"Hi"})", "messages must be a list"},
      {R"({"messages":[{},"Hi"]})", "messages[1] must be an object"},
      {R"({"messages":[{"content":[{"text":5}]}]})",
       "messages[0].content[0].text must be"},
      {R"({"input":"a","max_tokens":"9"})", "max_tokens must be a whole"},
      {R"({"input":"a","max_tokens":-1})", "max_tokens must be a whole"},
      {R"({"input":"a","generationConfig":{"candidateCount":2000}})",
       "generationConfig.candidateCount must be"},
  };
  for (const auto& [body, expected] : cases) {
    EXPECT_NE(ErrorOf(body).find(expected), std::string::npos) << ErrorOf(body);
  }
}

TEST(RequestTest, AcceptsAByteOrderMarkHugeNumbersAndLoneSurrogates) {
  for (const char* body : {
           "\xEF\xBB\xBF{\"input\":\"##\"}\r\n",
           R"({"seed":123456789012345678901234567890,"x":-1e999,"input":"##"})",
           R"({"input":"#\ud83d \ude00\ud83d\ude00\\ud83d#\ud83d"})",
       }) {
    EXPECT_EQ(CostOf(body).input_tokens, 2);
  }
  EXPECT_EQ(CostOf(R"({"input":"","max_tokens":1e999})").max_output_tokens,
            kMaxTokens);
}

TEST(RequestTest, ADamagedBodyGetsAValidCostOrAPlace) {
  const std::string whole =
      R"({"n":2,"tools":[{"name":"a","x":{"enum":[1.5e3,true]}}],"messages":[)"
      R"({"role":"user","content":[{"text":"\u00e9\n","cache_control":{}},)"
      R"({"image_url":{"url":"data:image/png;base64,iVBORw0K"}}]}]})";
  const RequestEstimator estimator;
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string body = whole;
    body.replace(random() % body.size(), random() % 8, whole,
                 random() % whole.size(), random() % 8);
    const auto estimate = estimator.Estimate(body);
    ASSERT_TRUE(!estimate.ok() || Validate(estimate->cost).ok()) << body;
    ASSERT_EQ(estimate.status().message().find("cannot be read"),
              std::string::npos)
        << body;
  }
}

TEST(RequestTest, Gemini3PricesAnImageByTheResolutionAskedFor) {
  const auto tokens = [](const std::string& part, const std::string& config) {
    return CostOf(With(R"({"model":"gemini-3-pro","contents":{"parts":{$
                       "fileData":{"mimeType":"image/png","fileUri":"gs://a"}}},)",
                       part) +
                  With(R"("generationConfig":{$}})", config))
        .input_tokens;
  };
  const std::string low = R"("mediaResolution":"MEDIA_RESOLUTION_LOW")";
  EXPECT_EQ(tokens("", ""), 1120);
  EXPECT_EQ(tokens("", low), 280);
  EXPECT_EQ(
      tokens(R"("media_resolution":{"level":"MEDIA_RESOLUTION_ULTRA_HIGH"},)",
             low),
      2240);
}

TEST(RequestTest, GeminiMayQuoteNumbersAndGiveOneToolForAList) {
  const Cost cost = CostOf(R"({"contents":{"parts":{"text":"#"}},
      "tools":{"functionDeclarations":[{"name":"##"}]},
      "generationConfig":{"maxOutputTokens":"100","candidateCount":"2"}})");
  EXPECT_EQ(cost.input_tokens, 1 + 2 + 7 + 12);
  EXPECT_EQ(cost.max_output_tokens, 100);
  EXPECT_EQ(cost.choices, 2);
}

TEST(RequestTest, AnImageInAToolIsMediaAndAStoredPromptIsNotFree) {
  const std::string masked = With(
      R"({"input":"","tools":[{"type":"image_generation",
          "input_image_mask":{"image_url":"data:image/png;base64,$"}}]})",
      std::string(400'000, 'Q'));
  EXPECT_NEAR(CostOf(masked, nullptr).input_tokens, 765, 40);
  EXPECT_EQ(
      CostOf(R"({"prompt":{"id":"p","variables":{"a":"#"}}})").input_tokens,
      1001);
}

TEST(RequestTest, AnExactTokenizerLeavesAlmostNoErrorAndMayDecline) {
  const Tokenizer only_mine = [](std::string_view model, std::string_view) {
    return model == "mine" ? std::optional<int64_t>(5000) : std::nullopt;
  };
  const Cost exact = CostOf(R"({"model":"mine","input":"Hi"})", only_mine);
  EXPECT_EQ(exact.input_tokens, 5000);
  EXPECT_LT(exact.input_error_tokens, 50);
  EXPECT_EQ(CostOf(R"({"model":"b","input":"Hi"})", only_mine).input_tokens, 1);
}

TEST(RequestTest, ACacheMarkPredictsReadsForAsLongAsItAsks) {
  const auto clock = std::make_shared<ManualClock>();
  RequestEstimator estimator({.tokenizer = CountHashes, .clock = clock});
  const auto ask = [&](const std::string& question) {
    return *estimator.Estimate(
        With(R"({"messages":[{"role":"user","content":"$"}],)", question) +
        With(R"("system":[{"cache_control":{"ttl":"1h"},"text":"$"}]})",
             std::string(9000, '#')));
  };
  estimator.Learn(ask("#"), {.input_tokens = 9012});
  clock->Advance(59min);
  EXPECT_NEAR(ask(std::string(500, '#')).cost.cached_input_tokens, 9000, 10);
  clock->Advance(1min);
  EXPECT_EQ(ask("##").cost.cached_input_tokens, 0);
}

TEST(RequestTest, TheLimiterRefusesOnlyWhatIsCertainlyTooLarge) {
  const auto never_fits = [](const std::string& body) {
    const auto gate = Limiter::Create(
        {.tokens_per_minute = 5000, .clock = std::make_shared<ManualClock>()});
    const Admission permit = (*gate)->TryAcquire(CostOf(body, nullptr));
    return !permit.ok() &&
           permit.refusal().reason == Refusal::Reason::kNeverFits;
  };
  const Sample& english = SampleNamed("English");
  const auto text_of = [&](int64_t tokens) {
    return With(R"({"model":"gpt-4o","input":"$"})",
                Repeat(english.text, tokens / english.o200k));
  };
  EXPECT_FALSE(never_fits(text_of(5500)));
  EXPECT_TRUE(never_fits(text_of(7000)));
  EXPECT_FALSE(never_fits(R"({"input":[{"file_id":"file-1"}]})"));
}

}  // namespace
}  // namespace limiter
