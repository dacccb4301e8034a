// Reading rows, and where and with which key they are sent.

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "limiter/job/destination.h"
#include "limiter/job/input.h"
#include "limiter/job/key.h"
#include "limiter/job/url.h"
#include "tests/job/scratch.h"

namespace limiter::job {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Row Parse(std::string_view text) {
  return ParseRow({.number = 7, .text = text});
}

TEST(RowTest, ABodyIsKeptByteForByte) {
  const std::string body =
      R"({ "z": 1e400, "model": "m", "seed": 18446744073709551616, "a": "\ud83d" })";
  const std::string openai =
      R"({"body": )" + body + R"( , "url": "/v1/x?a=1", "custom_id": "a"})";
  const std::string anthropic = R"({"custom_id":5,"params":)" + body + "}";
  const struct {
    const std::string& line;
    const char* id;
    const char* path;
  } cases[] = {{openai, "\"a\"", "/v1/x?a=1"},
               {anthropic, "5", "/v1/messages"},
               {body, "\"7\"", ""}};
  for (const auto& [line, id, path] : cases) {
    const Row row = Parse(line);
    ASSERT_FALSE(row.error) << row.error->message;
    EXPECT_EQ(row.body, body);
    EXPECT_EQ(row.id, id);
    EXPECT_EQ(row.path, path);
    EXPECT_EQ(row.model, "m");
  }
}

TEST(RowTest, ABadRowSaysWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"hello", "not a JSON object"},
      {R"({"custom_id":"a","body":{)", "not valid JSON"},
      {R"({"model":"m"} {"model":"m"})", "more follows"},
      {R"({"body":{}})", "needs a custom_id"},
      {R"({"custom_id":"a","body":"{}"})", "needs an object"},
      {R"({"custom_id":"a","method":"GET","body":{}})", "POST"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(Parse(line).error.value_or(RowError()).message,
                HasSubstr(message))
        << line;
  }
}

TEST(RowTest, ARowCannotChangeTheHostOrAddAHeader) {
  for (const std::string url :
       {"https://other.invalid/v1", "//other.invalid/v1", "@other.invalid/",
        ".other.invalid/", "/v1/../x", "/v1/%2E%2e/x", R"(/v1\r\nX-A: b)",
        R"(/\\other.invalid)", "/a b", R"(/a\u0000)"}) {
    const std::string line =
        R"({"custom_id":"a","body":{},"url":")" + url + "\"}";
    EXPECT_THAT(Parse(line).error.value_or(RowError()).message,
                HasSubstr("plain path"))
        << url;
  }
}

TEST(RowTest, TheDigestIgnoresOnlySpaceBetweenTokens) {
  const auto digest = [](const char* body) { return Digest({.body = body}); };
  EXPECT_EQ(digest(R"({"a": "\\", "b": 1})"), digest(R"({"a":"\\","b":1})"));
  EXPECT_NE(digest(R"({"a":"\" x"})"), digest(R"({"a":"\"x"})"));
  EXPECT_NE(Digest({.path = "/a", .body = "{}"}), digest("{}"));
}

TEST(UrlTest, APathIsJoinedWithoutRepeatingWhatTheUrlHas) {
  const std::array<const char*, 3> cases[] = {
      {"", "/v1/embeddings", "/v1/embeddings"},
      {"/v1", "/v1/embeddings", "/v1/embeddings"},
      {"/v1/", "/v1/embeddings", "/v1/embeddings"},
      {"/v1", "/embeddings", "/v1/embeddings"},
      {"/api/v1", "/v1/embeddings", "/api/v1/embeddings"},
      {"/proxy", "/v1/embeddings", "/proxy/v1/embeddings"},
      {"/v1/messages", "/v1/messages", "/v1/messages"},
      {"/v1?a=1", "/v1/x?b=2", "/v1/x?a=1&b=2"},
      {"/openai/deployments/d?api-version=1", "/v1/embeddings",
       "/openai/deployments/d/embeddings?api-version=1"},
      {"/v1/x/?a=1", "", "/v1/x/?a=1"},
  };
  for (const auto& [base, path, target] : cases) {
    const auto url = Url::Parse(std::string("https://api.invalid") + base);
    ASSERT_TRUE(url.ok());
    EXPECT_EQ(url->origin(), "https://api.invalid");
    EXPECT_EQ(url->Target(path), target);
  }
}

TEST(UrlTest, AKeyOnTheCommandLineIsRefusedAndNotRepeated) {
  for (const char* text :
       {"https://u:hunter2@api.invalid", "https://api.invalid/?key=hunter2"}) {
    const std::string message(Url::Parse(text).status().message());
    EXPECT_THAT(message, HasSubstr("--api-key-env"));
    EXPECT_THAT(message, Not(HasSubstr("hunter2")));
  }
}

TEST(DestinationTest, ADeploymentOutranksTheModelInTheBody) {
  const auto azure = Destination::Create({.url = "https://x.openai.azure.com"});
  ASSERT_TRUE(azure.ok());
  EXPECT_EQ(azure->provider().name, "azure");
  EXPECT_EQ(azure->ModelOf(
                {.path = "/openai/deployments/d/embeddings", .model = "m"}),
            "d");
  EXPECT_EQ(azure->ModelOf({.path = "/openai/v1/embeddings", .model = "m"}),
            "m");
}

TEST(KeyTest, AProvidersVariableGoesOnlyToItsHosts) {
  const auto key = [](const char* origin, const std::string& variable) {
    return ChooseKey(origin, variable, [](const char* name) { return name; })
        .value_or("error");
  };
  EXPECT_EQ(key("https://api.openai.com", ""), "OPENAI_API_KEY");
  EXPECT_EQ(key("https://api.anthropic.com", ""), "ANTHROPIC_API_KEY");
  EXPECT_EQ(key("https://api.openai.com.invalid", ""), "");
  EXPECT_EQ(key("http://127.0.0.1:1", ""), "");
  EXPECT_EQ(key("http://127.0.0.1:1", "MINE"), "MINE");
}

TEST(KeyTest, AKeyGivenInPlaceOfANameIsNotPrinted) {
  const auto key =
      ChooseKey("https://api.invalid", "sk-abc",
                [](const char*) -> const char* { return nullptr; });
  ASSERT_FALSE(key.ok());
  EXPECT_THAT(key.status().ToString(), Not(HasSubstr("sk-abc")));
}

// Each row as "id body" or "id error-code", or the error of the whole file.
std::vector<std::string> Rows(std::string_view bytes) {
  const Scratch scratch;
  absl::StatusOr<Input> input = Input::Open(scratch.Write("in", bytes));
  if (!input.ok()) return {input.status().ToString()};
  std::vector<std::string> rows;
  EXPECT_TRUE(input
                  ->ScanToEnd([&](Row& row, const Bookmark& bookmark) {
                    std::string text;
                    const auto again = input->Load(bookmark, text);
                    rows.push_back(row.id + " " +
                                   (row.error ? row.error->code
                                              : std::string(again->body)));
                    return again.status();
                  })
                  .ok());
  return rows;
}

TEST(InputTest, HowAFileWasSavedChangesNothing) {
  const std::string a = R"({"custom_id":"a","body":{"n":1}})";
  const std::string b = R"({"custom_id":"b","body":{"n":2}})";
  const std::string mark = "\xEF\xBB\xBF";
  const std::string files[] = {a + "\n" + b, mark + a + "\r\n" + b + "\r\n",
                               "\n \n" + a + "\t\n\r\n" + mark + b + "\n\n"};
  for (const std::string& file : files) {
    EXPECT_THAT(Rows(file), ElementsAre(R"("a" {"n":1})", R"("b" {"n":2})"));
  }
}

TEST(InputTest, AFileOfAnotherKindIsNamed) {
  const std::pair<std::string, const char*> cases[] = {
      {"[{\"a\":1},{\"a\":2}]\n", "JSON array"},
      {"[\n{\"a\":1},\n{\"a\":2}\n]\n", "JSON array"},
      {"{\n  \"a\": 1\n}\n", "indented"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
      {std::string("{\0}\0", 4), "UTF-16"},
      {"\x1F\x8B\x08", "compressed"},
      {"{}\r{}\r", "carriage return"},
      {"id,prompt\n1,hi\n", "no line"},
  };
  for (const auto& [file, cause] : cases) {
    EXPECT_THAT(Rows(file), ElementsAre(HasSubstr(cause)));
  }
}

TEST(InputTest, AnOversizeRowKeepsItsIdAndTheRestGoOn) {
  const std::string file = R"({"custom_id":"a","body":{"x":")" +
                           std::string(kMaxRowBytes + 200'000, 'x') + "\"}}\n" +
                           R"({"custom_id":"b","body":{}})";
  EXPECT_THAT(Rows(file), ElementsAre(R"("a" row_too_large)", R"("b" {})"));
}

TEST(InputTest, ARowThatChangesDuringTheRunIsNotSent) {
  const Scratch scratch;
  absl::StatusOr<Input> input = Input::Open(scratch.Write("in", "{\"a\":1}\n"));
  scratch.Write("in", "{\"a\":2}\n");
  const absl::Status status = input->ScanToEnd([&](Row&, const Bookmark& mark) {
    std::string text;
    return input->Load(mark, text).status();
  });
  EXPECT_THAT(status.ToString(), HasSubstr("changed during the run"));
}

}  // namespace
}  // namespace limiter::job
