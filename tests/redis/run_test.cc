// `limiter run --redis`, as a user would run it.

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "limiter/sandbox/sandbox.h"
#include "tests/job/scratch.h"
#include "tests/redis/server.h"

namespace limiter::redis {
namespace {

class RunWithRedisTest : public testing::Test {
 protected:
  RunWithRedisTest() {
    sandbox::SandboxOptions options = sandbox::PresetOptions("openai").value();
    options.faults.spend_cap_after = 1;
    provider_ = sandbox::Sandbox::Start(options).value();
  }

  // Sends one row, and returns the exit status.
  int Run(const std::string& output, const std::string& flags) {
    const std::string row =
        R"({"model":"m","messages":[{"role":"user","content":"hi"}]})";
    const std::string command = absl::StrFormat(
        "'%s' run '%s' -o '%s' --url %s/v1/chat/completions %s 2>'%s'",
        LIMITER_PROGRAM, files_.Write("in", row), files_.Path(output),
        provider_->url(), flags, files_.Path("errors"));
    return WEXITSTATUS(std::system(command.c_str()));
  }

  Server server_;
  job::Scratch files_;
  std::unique_ptr<sandbox::Sandbox> provider_;
};

TEST_F(RunWithRedisTest, ASpendCapStopsALaterRunBeforeItSends) {
  const std::string flags = "--redis " + server_.url();
  EXPECT_EQ(Run("first", flags), 0);
  EXPECT_EQ(Run("second", flags), 3);
  EXPECT_EQ(Run("third", flags), 3);
  EXPECT_EQ(provider_->stats().calls(), 2);
  EXPECT_EQ(Run("fourth", flags + " --redis-name another"), 3);
  EXPECT_EQ(provider_->stats().calls(), 3);
}

TEST_F(RunWithRedisTest, AFailedLoginSendsNothingAndShowsNoPassword) {
  EXPECT_EQ(Run("out", "--redis " + server_.url("me:hunter2@")), 2);
  const std::string errors = files_.Read("errors");
  EXPECT_NE(errors.find("WRONGPASS"), std::string::npos) << errors;
  EXPECT_EQ(errors.find("hunter2"), std::string::npos) << errors;
  EXPECT_EQ(provider_->stats().calls(), 0);
  EXPECT_FALSE(std::filesystem::exists(files_.Path("out")));
}

}  // namespace
}  // namespace limiter::redis
