#include "limiter/headers/retry_after.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

namespace limiter {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kNow = "2027-01-02T12:00:00Z";

absl::StatusOr<RetryAfter> Parse(std::string_view value,
                                 std::string_view now = kNow) {
  return ParseRetryAfter(value, ParseRfc3339(now).value());
}

int64_t Wait(std::string_view value, std::string_view now = kNow) {
  return Parse(value, now).value().wait_seconds;
}

TEST(RetryAfterTest, ReadsWholeSecondsAndAllThreeDateForms) {
  EXPECT_EQ(Wait("0"), 0);
  EXPECT_EQ(Wait(" 0120\t"), 120);
  EXPECT_EQ(Wait("Sat, 02 Jan 2027 12:00:30 GMT"), 30);
  EXPECT_EQ(Wait("Saturday, 02-Jan-27 12:00:30 GMT"), 30);
  EXPECT_EQ(Wait("Sat Jan  2 12:00:30 2027"), 30);
  EXPECT_EQ(Wait("Sat, 02 Jan 2027 12:00:60 GMT"), 60);
}

TEST(RetryAfterTest, AgreesWithAbseilOnEveryDayOfFiveYears) {
  const absl::Time now = ParseRfc3339(kNow).value();
  for (int64_t wait = 0; wait < 5 * 366 * 86'400; wait += 86'399) {
    for (const char* form :
         {"%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y"}) {
      const std::string date = absl::FormatTime(form, now + absl::Seconds(wait),
                                                absl::UTCTimeZone());
      ASSERT_EQ(Wait(date), wait) << date;
    }
  }
}

TEST(RetryAfterTest, APastDateIsZeroAndAFractionRoundsUp) {
  constexpr std::string_view kDate = "Sat, 02 Jan 2027 12:00:01 GMT";
  EXPECT_EQ(Wait(kDate, "2027-01-02T12:00:00.000001Z"), 1);
  EXPECT_EQ(Wait(kDate, "2027-01-02T13:00:00.999999+01:00"), 1);
  EXPECT_EQ(Wait(kDate, "2027-01-02T07:00:01-05:00"), 0);
  EXPECT_EQ(Wait(kDate, "2030-01-01T00:00:00Z"), 0);
}

TEST(RetryAfterTest, ATwoDigitYearIsAtMostFiftyYearsAhead) {
  EXPECT_EQ(Parse("Saturday, 02-Jan-77 12:00:00 GMT").value().target,
            ParseRfc3339("2077-01-02T12:00:00Z").value());
  EXPECT_EQ(Parse("Sunday, 02-Jan-77 12:00:01 GMT").value().target,
            ParseRfc3339("1977-01-02T12:00:01Z").value());
}

TEST(RetryAfterTest, AHugeDelaySaturates) {
  EXPECT_EQ(Wait(std::string(400, '9')), std::numeric_limits<int64_t>::max());
}

TEST(RetryAfterTest, AnInvalidValueIsReportedWithItsCause) {
  for (const auto& [value, cause] : {
           std::pair{"", "empty"},
           {"-1", "negative"},
           {"1.5", "whole seconds"},
           {"12abc", "whole seconds"},
           {"1e3", "whole seconds"},
           {"5\n", "whole seconds"},
           {"+5", "not whole seconds"},
           {"Fri, 02 Jan 2027 12:00:30 GMT", "weekday"},
           {"sat, 02 Jan 2027 12:00:30 GMT", "weekday"},
           {"Mon, 29 Feb 2027 12:00:30 GMT", "date does not exist"},
           {"Sat, 02 Jan 2027 24:00:00 GMT", "time of day"},
           {"Sat, 02 Jan 2027 12:00:30 GMT x", "other text"},
           {"Sat, 02 Jan 2027 12:00:30 UTC", "nor a date"},
           {"Sat, 2 Jan 2027 12:00:30 GMT", "nor a date"},
           {"\x1b[2J", "\\x1b"},
       }) {
    EXPECT_THAT(Parse(value).status().ToString(), HasSubstr(cause)) << value;
  }
}

TEST(RetryAfterTest, ATimeNeedsAUtcOffset) {
  EXPECT_THAT(ParseRfc3339("2027-01-02T12:00:00").status().ToString(),
              HasSubstr("no UTC offset"));
  EXPECT_FALSE(ParseRfc3339("2027-01-02T12:00:00+24:00").ok());
  EXPECT_FALSE(ParseRfc3339("infinite-future").ok());
}

}  // namespace
}  // namespace limiter
