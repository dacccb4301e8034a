#include "limiter/estimate/text.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "tests/estimate/samples.h"

namespace limiter {
namespace {

TEST(TextTest, IsCloseToO200kOnEveryKindOfText) {
  double total_error = 0;
  for (const Sample& sample : kSamples) {
    const double ratio = Ratio(EstimateTokens(sample.text), sample.o200k);
    EXPECT_NEAR(ratio, 1, 0.14) << sample.name;
    total_error += std::abs(ratio - 1);
  }
  EXPECT_LT(total_error / std::size(kSamples), 0.05);
}

TEST(TextTest, AShortTextGetsASmallCountAndOnlyAnEmptyOneGetsZero) {
  EXPECT_EQ(EstimateTokens(""), 0);
  for (const char* one_token : {"a", " ", "\n", "Hi", "the", "42", "好"}) {
    EXPECT_EQ(EstimateTokens(one_token), 1) << one_token;
  }
  EXPECT_NEAR(EstimateTokens("Hello, world!"), 4, 1);
}

TEST(TextTest, RareScriptsCostSeveralTokensACharacter) {
  // Runic, Cherokee and Gothic: 12 letters each, which o200k spells in bytes.
  for (const char* text : {"ᚠᛇᚻᛒᛦᚦ ᚠᚱᚩᚢᚪᚷ", "ᏂᎦᏓᎠᏴᏫ ᏂᎨᎫᏓᎸᎾ", "𐌼𐌰𐌲𐌻𐌴𐍃 𐌹𐍄𐌽𐌿𐍅𐌳"}) {
    EXPECT_GE(EstimateTokens(text), 20) << text;
  }
}

TEST(TextTest, AnyBytesGetACountBetweenOneAndTheirNumber) {
  std::mt19937 random(1);
  for (int64_t size = 1; size < 300; ++size) {
    // Exactly sized, so that a sanitizer sees a read past the end.
    std::vector<char> bytes(size);
    for (char& byte : bytes) byte = static_cast<char>(random());
    const int64_t tokens = EstimateTokens({bytes.data(), bytes.size()});
    EXPECT_GE(tokens, 1 + size / 8);
    EXPECT_LE(tokens, size);
  }
}

TEST(TextTest, SamplingAgreesWithReadingEverything) {
  // Sections of unlike text, so that a sample must reach all of them.
  for (const size_t section_bytes : {11'000, 100'000}) {
    std::string text;
    int64_t by_section = 0;
    for (const Sample& sample : kSamples) {
      const std::string section =
          Repeat(sample.text, section_bytes / sample.text.size() + 1);
      text += section;
      by_section += EstimateTokens(section);
    }
    ASSERT_GT(text.size(), 128 << 10);
    EXPECT_NEAR(Ratio(EstimateTokens(text), by_section), 1, 0.015);
  }
}

TEST(TextTest, SamplingIsNotFooledByRecordsOfFixedWidth) {
  std::string record = Repeat("7,", 64);
  record.resize(1024, ' ');
  EXPECT_NEAR(Ratio(EstimateTokens(Repeat(record, 1024)),
                    16 * EstimateTokens(Repeat(record, 64))),
              1, 0.03);
}

}  // namespace
}  // namespace limiter
