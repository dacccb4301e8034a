#include "limiter/estimate/media.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <string>

#include "absl/strings/escaping.h"
#include "limiter/cost.h"

namespace limiter::internal {
namespace {

constexpr double kVideoTokensPerSecond = 263;

// For what cannot be measured.
constexpr double kUsualSide = 1024;
constexpr double kUsualSeconds = 60;
constexpr double kUsualPages = 5;
constexpr double kAudioBytesPerSecond = 16'000;
constexpr double kVideoBytesPerSecond = 250'000;
constexpr double kBytesPerPage = 50'000;

// A search for a header gives up after this many others.
constexpr int kMostSegments = 1000;

// Random access to the bytes that base64 stands for.
class File {
 public:
  explicit File(std::string_view base64) : base64_(base64) {
    // MIME encoders break lines, which would shift every offset.
    if (base64.substr(0, 80).find('\n') == base64.npos) return;
    unwrapped_ = base64;
    std::erase_if(unwrapped_, [](char c) { return c == '\r' || c == '\n'; });
    base64_ = unwrapped_;
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  size_t size() const { return base64_.size() * 3 / 4; }

  // Bytes that are past the end, or not base64, are zero.
  std::string Read(size_t at, size_t count) const {
    const std::string_view part = base64_.substr(
        std::min(at / 3 * 4, base64_.size()), (at % 3 + count + 2) / 3 * 4);
    std::string bytes;
    if (!absl::Base64Unescape({part.data(), part.size()}, &bytes)) {
      absl::WebSafeBase64Unescape({part.data(), part.size()}, &bytes);
    }
    bytes.resize(at % 3 + count);
    return bytes.erase(0, at % 3);
  }

  bool Has(size_t at, std::string_view magic) const {
    return Read(at, magic.size()) == magic;
  }

  size_t BigEndian(size_t at, size_t count) const {
    size_t value = 0;
    for (const unsigned char byte : Read(at, count)) value = value << 8 | byte;
    return value;
  }

  size_t LittleEndian(size_t at, size_t count) const {
    size_t value = 0;
    while (count > 0) value = value << 8 | BigEndian(at + --count, 1);
    return value;
  }

 private:
  std::string_view base64_;
  std::string unwrapped_;
};

struct Pixels {
  size_t width = 0;
  size_t height = 0;
};

Pixels JpegPixels(const File& file) {
  size_t at = 2;
  for (int i = 0; i < kMostSegments && file.Has(at, "\xFF"); ++i) {
    const size_t marker = file.BigEndian(at + 1, 1);
    if (marker >= 0xC0 && marker <= 0xC3) {  // Start of frame.
      return {file.BigEndian(at + 7, 2), file.BigEndian(at + 5, 2)};
    }
    at += marker == 0xFF ? 1 : 2 + file.BigEndian(at + 2, 2);
  }
  return {};
}

// Zero if unknown, here and below.
Pixels PixelsOf(const File& file) {
  if (file.Has(1, "PNG")) return {file.BigEndian(16, 4), file.BigEndian(20, 4)};
  if (file.Has(0, "\xFF\xD8")) return JpegPixels(file);
  if (file.Has(0, "GIF8")) {
    return {file.LittleEndian(6, 2), file.LittleEndian(8, 2)};
  }
  if (file.Has(8, "WEBPVP8X")) {
    return {file.LittleEndian(24, 3) + 1, file.LittleEndian(27, 3) + 1};
  }
  constexpr size_t kSide = 0x3FFF;
  if (file.Has(8, "WEBPVP8L")) {
    const size_t bits = file.LittleEndian(21, 4);
    return {(bits & kSide) + 1, (bits >> 14 & kSide) + 1};
  }
  if (file.Has(8, "WEBPVP8 ")) {
    return {file.LittleEndian(26, 2) & kSide, file.LittleEndian(28, 2) & kSide};
  }
  return {};
}

double Ratio(size_t amount, size_t per_second) {
  if (per_second == 0) return 0;
  return static_cast<double>(amount) / static_cast<double>(per_second);
}

double Mp4Seconds(const File& file) {
  size_t at = 0;
  for (int i = 0; i < kMostSegments && at < file.size(); ++i) {
    if (file.Has(at + 4, "mvhd")) {
      const size_t field = file.Has(at + 8, "\1") ? 8 : 4;  // By version.
      at += 12 + 2 * field;
      return Ratio(file.BigEndian(at + 4, field), file.BigEndian(at, 4));
    }
    at += file.Has(at + 4, "moov") ? 8 : file.BigEndian(at, 4);
  }
  return 0;
}

double Mp3Seconds(const File& file) {
  size_t at = 0;
  if (file.Has(0, "ID3")) {
    for (const char byte : file.Read(6, 4)) at = at << 7 | (byte & 0x7F);
    at += 10;
  }
  const size_t header = file.BigEndian(at, 4);
  if ((header & 0xFFE60000) != 0xFFE20000) return 0;  // Not layer III.
  const size_t version = header >> 19 & 3;
  const bool mpeg1 = version == 3;

  // A variable bit rate is announced in the first frame, with a frame count.
  if (const size_t tag = file.Read(at, 40).find("Xing");
      tag != std::string::npos) {
    constexpr size_t kHertz[] = {44'100, 48'000, 32'000, 0};
    return Ratio(file.BigEndian(at + tag + 8, 4) * (version == 0 ? 2304 : 1152),
                 kHertz[header >> 10 & 3]);
  }
  constexpr size_t kKilobits[2][16] = {
      {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
      {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}};
  return Ratio(file.size() - at, kKilobits[mpeg1][header >> 12 & 15] * 125);
}

double SecondsOf(const File& file) {
  if (file.Has(8, "WAVEfmt ")) {
    return Ratio(file.size(), file.LittleEndian(28, 4));
  }
  return file.Has(4, "ftyp") ? Mp4Seconds(file) : Mp3Seconds(file);
}

// The largest count in the page tree, which a compressed one does not show.
int PagesOf(const File& file) {
  if (!file.Has(0, "%PDF")) return 0;
  const std::string bytes = file.Read(0, file.size());
  int pages = 0;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view object = rest.substr(0, rest.find("endobj", 1));
    rest.remove_prefix(object.size());
    const size_t count = object.find("/Count ");
    if (count == object.npos || object.find("/Pages") == object.npos) continue;
    int value = 0;
    const std::string_view digits = object.substr(count + 7);
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    pages = std::max(pages, value);
  }
  return pages;
}

double ImageTokens(double width, double height, const ImageRule& rule) {
  const double shrink =
      std::min({1.0, rule.longest_side / std::max(width, height),
                rule.shorter_side / std::min(width, height)});
  const auto squares = [&](double side) {
    return std::ceil(std::max(std::round(side * shrink), 1.0) / rule.square);
  };
  return rule.base_tokens +
         rule.tokens_per_square *
             std::min(squares(width) * squares(height), rule.most_squares);
}

// Gemini 3's price for an image of any size, or 0 for its default.
double TokensAt(std::string_view resolution) {
  if (resolution.ends_with("LOW")) return 280;
  if (resolution.ends_with("MEDIUM")) return 560;
  return resolution.ends_with("ULTRA_HIGH") ? 2240 : 0;
}

MediaCost Whole(double tokens, bool measured) {
  return {std::llround(std::clamp<double>(tokens, 1, kMaxTokens)), measured};
}

}  // namespace

MediaCost CostOf(const Media& media, const ModelTraits& model) {
  using enum Media::Kind;
  const File file(media.base64);
  const auto guess = [&](double bytes_each, double usual) {
    const auto bytes = static_cast<double>(file.size());
    return bytes > 0 ? std::ceil(bytes / bytes_each) : usual;
  };

  if (media.kind == kAudio || media.kind == kVideo) {
    const bool video = media.kind == kVideo;
    const double rate =
        model.audio_tokens_per_second + (video ? kVideoTokensPerSecond : 0);
    if (const double seconds = SecondsOf(file); seconds > 0) {
      return Whole(rate * seconds, true);
    }
    return Whole(
        rate * guess(video ? kVideoBytesPerSecond : kAudioBytesPerSecond,
                     kUsualSeconds),
        false);
  }
  if (media.low_detail && model.image.base_tokens > 0) {
    return Whole(model.image.base_tokens, true);
  }
  if (const double tokens = TokensAt(media.resolution);
      tokens > 0 && media.kind == kImage && model.image.has_resolutions) {
    return Whole(tokens, true);
  }
  if (const auto [width, height] = PixelsOf(file); width > 0 && height > 0) {
    return Whole(ImageTokens(static_cast<double>(width),
                             static_cast<double>(height), model.image),
                 true);
  }
  if (media.kind == kImage) {
    return Whole(ImageTokens(kUsualSide, kUsualSide, model.image), false);
  }
  // Only Google charges by the page. Others count the text on it too.
  const int pages = PagesOf(file);
  return Whole(model.tokens_per_page *
                   (pages > 0 ? pages : guess(kBytesPerPage, kUsualPages)),
               pages > 0 && model.maker == ModelTraits::Maker::kGoogle);
}

}  // namespace limiter::internal
