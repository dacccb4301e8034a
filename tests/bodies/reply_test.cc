#include "limiter/bodies/reply.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace limiter {
namespace {

using enum BodyState;
using enum ReplyClass;
using namespace std::chrono_literals;

const std::string kUsage =
    R"("usage":{"prompt_tokens":7,"completion_tokens":3})";
constexpr Usage kSevenThree = {7, 3};

// Also checks that the result is the same in pieces of any size.
Signal Read(const std::string& body, int status = 200,
            const Provider& provider = {}) {
  const Signal whole =
      ReadReply(status, {}, body, provider, "", absl::UnixEpoch());
  for (const size_t size : {1, 2, 7, 63, 65}) {
    ReplyReader reader(provider, "", absl::UnixEpoch());
    reader.headers().Start(status);
    for (size_t at = 0; at < body.size(); at += size) {
      reader.Feed(body.substr(at, size));
    }
    EXPECT_EQ(reader.Finish(), whole) << size << " at a time: " << body;
  }
  return whole;
}

std::vector<std::string> Lines(const std::string& name) {
  std::ifstream file(LIMITER_TEST_DATA "/" + name);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with('#')) lines.push_back(line);
  }
  EXPECT_FALSE(lines.empty()) << name;
  return lines;
}

TEST(ReplyTest, OtherWordingsOfAnErrorGetItsClass) {
  for (const std::string& line : Lines("wordings.tsv")) {
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    const Signal signal =
        Read(cells.at(4), std::stoi(cells[1]), FindProvider(cells[0]).value());
    EXPECT_EQ(Name(signal.reply_class), cells[2]) << line;
    EXPECT_EQ(signal.wait ? std::to_string(*signal.wait / 1ms) : "-", cells[3])
        << line;
  }
}

TEST(ReplyTest, LayoutAndTheOrderOfMembersChangeNothing) {
  for (const std::string& line : Lines("replies.jsonl")) {
    const auto sample = nlohmann::json::parse(line);
    const std::string body = sample["body"];
    const Signal signal = Read(body, sample["status"]);
    const auto sorted = nlohmann::json::parse(body, nullptr, false);
    if (sorted.is_discarded()) continue;
    EXPECT_EQ(Read("\xEF\xBB\xBF\r\n" + sorted.dump(2), sample["status"]),
              signal)
        << body;
  }
}

TEST(ReplyTest, NoGeneratedTextHidesUsageOrMakesAnError) {
  const std::vector<std::string> parts = {
      "\\", "\"", "{", "}",     "[",
      "]",  "\n", "é", "text ", "\"error\":{\"code\":429}"};
  std::mt19937 random(1);
  for (int i = 0; i < 500; ++i) {
    std::string text;
    for (size_t n = random() % 200; n > 0; --n) {
      text += parts[random() % (i % 2 == 0 ? parts.size() : 2)];
    }
    const std::string quoted = nlohmann::json(text).dump();
    const Signal signal = Read(absl::StrReplaceAll(
        R"({"response":$,"content":[{"text":$},[$]],USAGE})",
        {{"$", quoted}, {"USAGE", kUsage}}));
    ASSERT_EQ(signal.reply_class, kOk) << quoted;
    ASSERT_EQ(signal.usage, kSevenThree) << quoted;
    ASSERT_EQ(signal.body, kWhole) << quoted;
  }
}

TEST(ReplyTest, BadTextAndDeepNestingDoNotLoseTheUsage) {
  const std::string deep = std::string(5000, '[') + std::string(5000, ']');
  for (const std::string& member :
       {std::string("\"text\":\"\\ud83d \xFF\""), "\"data\":" + deep,
        "\"choices\":" + deep, '"' + std::string(9000, 'k') + "\":1"}) {
    EXPECT_EQ(Read("{" + member + "," += kUsage + "}").usage, kSevenThree);
  }
}

TEST(ReplyTest, UsageIsUnknownRatherThanWrong) {
  for (const char* usage :
       {"null", "{}", R"({"words":5})", R"({"output_tokens":5})",
        R"({"prompt_tokens":0,"completion_tokens":0})",
        R"({"prompt_tokens":5,"completion_tokens":-1})",
        R"({"prompt_tokens":1e3})",
        R"({"prompt_tokens":99999999999999999999})"}) {
    EXPECT_EQ(Read(std::string(R"({"usage":)") + usage + "}").usage,
              std::nullopt)
        << usage;
  }
}

TEST(ReplyTest, OnlyUsageIsReadFromMetadata) {
  const Signal signal = Read(R"({"metadata":{"type":"billing",)" + kUsage +
                             R"(},"error":{"code":"server_error"}})");
  EXPECT_EQ(signal.reply_class, kRetryableError);
  EXPECT_EQ(signal.usage, kSevenThree);
}

TEST(ReplyTest, CacheReadsAreCountedOnce) {
  EXPECT_EQ(Read(R"({"usage":{"prompt_tokens":100,"completion_tokens":3,
                     "cache_read_input_tokens":90,
                     "prompt_tokens_details":{"cached_tokens":90}}})")
                .usage,
            (Usage{100, 3, 90}));
  EXPECT_EQ(Read(R"({"usage":{"total_tokens":9}})").usage, (Usage{9, 0}));
}

TEST(ReplyTest, ABodySaysWhetherItIsWhole) {
  EXPECT_EQ(Read("{}\n{}\n").body, kWhole);
  EXPECT_EQ(Read("").body, kTruncated);
  EXPECT_EQ(Read(R"({"choices":[{"text":"a)").body, kTruncated);
  EXPECT_EQ(Read("<html></html>").body, kUnparseable);
  EXPECT_EQ(Read("{} ok").body, kUnparseable);
  EXPECT_EQ(Read(R"({"a" 1})").body, kUnparseable);
  EXPECT_EQ(
      Read(R"({"error":{"code":"insufficient_quota","mess)", 429).reply_class,
      kSpendCap);
}

TEST(StreamTest, IsTruncatedUntilItsLastEvent) {
  for (const auto& [start, end] : {
           std::pair{R"({"choices":[{"finish_reason":null}]})", "[DONE]"},
           {R"({"choices":[{"index":0}]})",
            R"({"choices":[{"finish_reason":"stop"}]})"},
           {R"({"candidates":[{"index":0}]})",
            R"({"candidates":[{"finishReason":"STOP"}]})"},
           {R"({"type":"message_start"})", R"({"type":"message_stop"})"},
           {R"({"type":"response.created"})",
            R"({"type":"response.incomplete"})"},
       }) {
    const std::string first = std::string("data: ") + start + "\n\n";
    EXPECT_EQ(Read(first).body, kTruncated) << start;
    EXPECT_EQ(Read(first + "data: " + end).body, kWhole) << end;
  }
}

TEST(StreamTest, EveryLineEndAndFieldOfTheStandardIsRead) {
  const std::string stream =
      ": hello\n\nid: 1\nretry: 5\nunknown\ndata:{\ndata: " + kUsage +
      "\ndata: }\n\n";
  for (const char* end : {"\n", "\r\n", "\r"}) {
    const Signal signal = Read(absl::StrReplaceAll(stream, {{"\n", end}}));
    EXPECT_EQ(signal.usage, kSevenThree);
    EXPECT_EQ(signal.body, kWhole);
  }
}

TEST(StreamTest, TheFirstErrorCountsWhateverCameBefore) {
  const std::string before =
      "data: {\"message\":\"prompt is too long\"}\n\ndata: {\"cut\":[\"\n\n";
  const std::string after = "\n\ndata: {\"error\":{\"code\":\"billing\"}}\n\n";
  for (const char* event : {"event: error\ndata: Overloaded",
                            "data: {\"message\":\"Overloaded\"}\nevent: error",
                            R"(data: {"error":{"type":"overloaded_error"}})",
                            R"(error: {"code":503})"}) {
    EXPECT_EQ(Read(before + event += after).reply_class, kOverloaded) << event;
  }
}

TEST(StreamTest, AnErrorIsSeenBeforeTheStreamEnds) {
  ReplyReader reader;
  reader.headers().Start(200);
  reader.Feed("data: {\"error\":null}\n\n");
  EXPECT_FALSE(reader.has_error());
  reader.Feed("data: {\"error\":{\"code\":429}}\n\n");
  EXPECT_TRUE(reader.has_error());
}

std::string BigEndian(size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> 8 * bytes);
  return text;
}

std::string AwsFrame(const std::string& name, const std::string& value,
                     const std::string& payload) {
  const std::string header = BigEndian(name.size(), 1) + name + '\7' +
                             BigEndian(value.size(), 2) + value;
  return BigEndian(16 + header.size() + payload.size(), 4) +
         BigEndian(header.size(), 4) + "{crc" + header + payload + "{crc";
}

TEST(StreamTest, BedrocksBinaryFramesAreRead) {
  const std::string start = AwsFrame(":event-type", "messageStart", "{}");
  EXPECT_EQ(Read(start).body, kTruncated);
  const Signal whole =
      Read(start + AwsFrame(":event-type", "messageStop", "{}") +
           AwsFrame(":event-type", "metadata",
                    R"({"usage":{"inputTokens":7,"outputTokens":3}})"));
  EXPECT_EQ(whole.usage, kSevenThree);
  EXPECT_EQ(whole.body, kWhole);
  EXPECT_EQ(Read(start + AwsFrame(":exception-type", "throttlingException",
                                  R"({"message":"Too many tokens per day"})"))
                .reply_class,
            kDailyQuota);
}

bool IsOther(const std::string& asked, const std::string& answered,
             const Provider& provider = {}) {
  return ReadReply(200, {}, R"({"model":")" + answered + "\"}", provider, asked)
      .other_model;
}

TEST(ModelTest, ASnapshotOfTheSameModelIsNotAnother) {
  for (const auto& [asked, answered] : {
           std::pair{"gpt-4o", "gpt-4o-2024-08-06"},
           {"gpt-4", "gpt-4-0613"},
           {"text-embedding-ada-002", "text-embedding-ada-002-v2"},
           {"openai/gpt-4o:nitro", "openai\\/gpt-4o"},
           {"claude-sonnet-4-0", "claude-sonnet-4-20250514"},
           {"claude-3-5-haiku-latest", "claude-3-5-haiku@20241022"},
           {"anthropic/claude-sonnet-4.5",
            "anthropic/claude-4.5-sonnet-20250929"},
           {"us.anthropic.claude-opus-4-1-20250805-v1:0", "claude-opus-4-1"},
           {"models/gemini-2.5-flash", "gemini-2.5-flash-preview-05-20"},
           {"gemini-2.0-flash", "gemini-2.0-flash-001"},
           {"mistral-large-latest", "mistral-large-2411"},
           {"Qwen/Qwen3-32B", "qwen3-32b"},
           {"openrouter/auto", "gpt-4o"},
           {"", "gpt-4o"},
           {"gpt-4o", ""},
       }) {
    EXPECT_FALSE(IsOther(asked, answered)) << asked << " " << answered;
  }
  EXPECT_FALSE(IsOther("prod", "gpt-4o", FindProvider("azure").value()));
}

TEST(ModelTest, ADowngradeIsAnother) {
  for (const auto& [asked, answered] : {
           std::pair{"gpt-4o", "gpt-4o-mini-2024-07-18"},
           {"gpt-4.1", "gpt-4"},
           {"gpt-5.10", "gpt-5"},
           {"claude-opus-4-5", "claude-opus-4-20250514"},
           {"claude-opus-4-5", "claude-opus-5-4"},
           {"gemini-2.5-flash", "gemini-2.5-flash-lite"},
           {"llama3:70b", "llama3:8b"},
           {"deepseek-v3", "deepseek-v2"},
       }) {
    EXPECT_TRUE(IsOther(asked, answered)) << asked << " " << answered;
  }
}

}  // namespace
}  // namespace limiter
