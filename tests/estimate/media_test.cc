#include "limiter/estimate/media.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

#include "absl/strings/escaping.h"
#include "limiter/cost.h"

namespace limiter::internal {
namespace {

using namespace std::string_literals;
using enum Media::Kind;

std::string Little(uint64_t value, int bytes) {
  std::string out;
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> 8 * i);
  return out;
}

std::string Big(uint64_t value, int bytes) {
  std::string out = Little(value, bytes);
  std::ranges::reverse(out);
  return out;
}

std::string Png(int width, int height) {
  return "\x89PNG\r\n\x1A\n\0\0\0\rIHDR"s + Big(width, 4) + Big(height, 4);
}

// Each is 560 by 280.
const std::string kImages[] = {
    Png(560, 280),
    "GIF89a" + Little(560, 2) + Little(280, 2),
    "\xFF\xD8\xFF\xE1" + Big(5002, 2) + std::string(5000, '\xC0') +
        "\xFF\xC2\0\x11\x08"s + Big(280, 2) + Big(560, 2),
    "RIFF....WEBPVP8X........" + Little(559, 3) + Little(279, 3),
    "RIFF....WEBPVP8L..../" + Little(559 | 279 << 14, 4),
    "RIFF....WEBPVP8 .........." + Little(560, 2) + Little(280, 2),
};

// Each lasts ten seconds.
const std::string kRecordings[] = {
    "RIFF....WAVEfmt ............" + Little(8000, 4) + std::string(79'968, 0),
    "ID3\4\0\0\0\0\1\0"s + std::string(128, 0) + "\xFF\xFB\x90" +
        std::string(159'997, 0),
    "\xFF\xFB\x94" + std::string(33, 0) + "Xing" + Big(1, 4) + Big(417, 4),
    Big(8, 4) + "ftyp" + Big(12, 4) + "mdat...." + Big(40, 4) + "moov" +
        Big(32, 4) + "mvhd" + std::string(12, 0) + Big(600, 4) + Big(6000, 4),
};

const std::string kThreePages =
    "%PDF-1.4\n1 0 obj<</Type/Outlines/Count 40>>endobj\n"
    "2 0 obj<</Count 3/Type/Pages>>endobj\n3 0 obj<</Type/Pages/Count "
    "2>>endobj";

MediaCost Price(Media::Kind kind, const std::string& file, const char* model) {
  return CostOf({kind, absl::Base64Escape(file)}, TraitsOf(model));
}

TEST(MediaTest, ReadsTheSizeOfEachImageFormat) {
  for (const std::string& image : kImages) {
    const MediaCost cost = Price(kImage, image, "claude-sonnet-4-5");
    EXPECT_EQ(cost.tokens, 20 * 10) << absl::CEscape(image.substr(0, 16));
    EXPECT_TRUE(cost.measured);
  }
}

TEST(MediaTest, PricesAnImageByItsModelsRule) {
  constexpr struct {
    const char* model;
    int width, height, tokens;
  } kCases[] = {
      {"gpt-4o", 1024, 1024, 85 + 4 * 170},
      {"openai/gpt-4.1", 2048, 4096, 85 + 6 * 170},
      {"gpt-4o-mini-2024-07-18", 512, 512, 2833 + 5667},
      {"gpt-5", 513, 100, 70 + 2 * 140},
      {"gpt-5-mini", 320, 320, 162},
      {"us.anthropic.claude-3-haiku", 4000, 4000, 1568},
      {"claude-opus-4-7", 4000, 4000, 4784},
      {"gemini-2.5-flash", 384, 384, 258},
      {"models/gemini-2.5-pro", 1536, 700, 2 * 258},
      {"gemini-3-pro", 100, 100, 1120},
  };
  for (const auto& [model, width, height, tokens] : kCases) {
    EXPECT_EQ(Price(kImage, Png(width, height), model).tokens, tokens) << model;
  }
}

TEST(MediaTest, ReadsBase64ThatIsBrokenIntoLines) {
  std::string base64 = absl::Base64Escape(kImages[2]);
  for (size_t at = 76; at < base64.size(); at += 78) base64.insert(at, "\r\n");
  EXPECT_EQ(CostOf({kImage, base64}, TraitsOf("claude")).tokens, 200);
}

TEST(MediaTest, PricesRecordingsByTheSecond) {
  for (const std::string& recording : kRecordings) {
    EXPECT_NEAR(Price(kAudio, recording, "gemini").tokens, 320, 1);
  }
  EXPECT_EQ(Price(kVideo, kRecordings[3], "gemini").tokens, 2630 + 320);
}

TEST(MediaTest, PricesAPdfByThePage) {
  EXPECT_EQ(Price(kDocument, kThreePages, "gemini").tokens, 3 * 258);
  EXPECT_FALSE(Price(kDocument, kThreePages, "claude").measured);
}

TEST(MediaTest, ADamagedFileStillGetsAValidCost) {
  std::mt19937 random(1);
  const auto damage = [&](Media::Kind kind, const std::string& whole) {
    for (int round = 0; round < 100; ++round) {
      std::string file = whole.substr(0, 1 + random() % 200);
      file[random() % file.size()] = static_cast<char>(random());
      const int64_t tokens = Price(kind, file, "gemini").tokens;
      ASSERT_TRUE(tokens >= 1 && tokens <= kMaxTokens) << absl::CEscape(file);
    }
  };
  for (const std::string& image : kImages) damage(kImage, image);
  for (const std::string& recording : kRecordings) damage(kAudio, recording);
  damage(kDocument, kThreePages);
}

}  // namespace
}  // namespace limiter::internal
