// What a run writes: results, stored pauses and progress.

#include <chrono>
#include <filesystem>
#include <sstream>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "limiter/job/json.h"
#include "limiter/job/output.h"
#include "limiter/job/pauses.h"
#include "limiter/job/progress.h"
#include "limiter/job/result.h"
#include "tests/job/scratch.h"

namespace limiter::job {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr Instant kStart = Instant() + 1h;

TEST(ResultTest, AnyReplyMakesOneLineOfJson) {
  const std::pair<const char*, const char*> cases[] = {
      {"{\r\n \"a\": \"\\n\"\n}", R"("body":{ "a": "\n"})"},
      {"data: 1\n\n", R"("body":"data: 1\n\n")"},
      {"\xFF\xFE", R"("body":"//4=")"},
      {"", R"("body":"")"},
  };
  for (const auto& [body, stored] : cases) {
    const std::string line = Format({.id = "1", .status = 200, .body = body});
    EXPECT_TRUE(IsJson(line)) << line;
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    EXPECT_THAT(line, HasSubstr(stored));
  }
}

TEST(OutputTest, ARowTornAtAnyByteIsCutOff) {
  const Scratch scratch;
  const std::string row =
      Format({.id = "\"a\"", .status = 200, .body = R"({"a":[{"b":"}"}]})"});
  for (const std::string& before : {std::string(), Format({.id = "1"})}) {
    for (size_t size = 0; size <= row.size(); ++size) {
      auto output =
          Output::Open(scratch.Write("out", before + row.substr(0, size)));
      const absl::Status status =
          output->Read([](const StoredResult&) { return absl::OkStatus(); });
      ASSERT_TRUE(status.ok()) << size << status;
      ASSERT_TRUE(output->KeepSuccesses().ok());
      EXPECT_EQ(scratch.Read("out"),
                size + 1 < row.size() ? before : before + row);
    }
  }
}

TEST(PausesTest, TheFileLastsAsLongAsThePause) {
  const Scratch scratch;
  const std::string path = scratch.Path("pause");
  const absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  const absl::Time until = now + absl::Minutes(59);
  Pauses first(path, "ours");
  first.Extend("m\"", {.until = until});
  first.Save(now);

  EXPECT_FALSE(Pauses(path, "theirs").Find("m\"", now));
  Pauses second(path, "ours");
  EXPECT_TRUE(second.Find("m\"", until));
  EXPECT_FALSE(second.Find("other", now));
  second.Save(until + absl::Seconds(1));
  EXPECT_FALSE(std::filesystem::exists(path));
}

constexpr Tally kHalfway = {.rows = 2000,
                            .all_read = true,
                            .succeeded = 1000,
                            .tokens = 200'000,
                            .tokens_per_minute_limit = 450'000,
                            .throttles = 2};

TEST(ProgressTest, ALogGetsPlainLinesNowAndThen) {
  std::ostringstream out;
  Progress progress(out, std::nullopt, kStart);
  progress.Update(kHalfway, kStart + 1s);
  progress.Update(kHalfway, kStart + 30s);
  progress.Update(kHalfway, kStart + 31s);
  EXPECT_EQ(out.str(),
            "1,000/2,000 rows, 200,000/450,000 tokens/min, 2 429s, 30s left\n");
}

TEST(ProgressTest, ABarNeverWraps) {
  for (size_t columns = 1; columns < 120; ++columns) {
    std::ostringstream out;
    Progress(out, columns, kStart).Update(kHalfway, kStart + 30s);
    const std::string line = out.str().substr(std::size("\r\033[K") - 1);
    EXPECT_LT(line.size(), columns);
    if (columns == 80) {
      EXPECT_THAT(line, HasSubstr("[#######-------] 1,000/"));
    }
  }
}

}  // namespace
}  // namespace limiter::job
