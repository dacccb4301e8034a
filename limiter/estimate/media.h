// What an image, a recording or a document in a prompt costs.

#ifndef LIMITER_ESTIMATE_MEDIA_H_
#define LIMITER_ESTIMATE_MEDIA_H_

#include <cstdint>
#include <string_view>

#include "limiter/estimate/model.h"

namespace limiter::internal {

struct Media {
  enum class Kind : uint8_t { kImage, kAudio, kVideo, kDocument };

  Kind kind = Kind::kDocument;   // As the request labels it.
  std::string_view base64 = {};  // Empty if the server fetches it.
  bool low_detail = false;
  std::string_view resolution = {};  // Such as MEDIA_RESOLUTION_LOW.
};

struct MediaCost {
  int64_t tokens = 0;
  bool measured = false;  // By the provider's rule; else a guess.
};

// Measures PNG, JPEG, GIF, WebP, WAV, MP3, MP4 and PDF. Of all but a PDF, only
// the headers are decoded. Any bytes are safe.
MediaCost CostOf(const Media& media, const ModelTraits& model);

}  // namespace limiter::internal

#endif  // LIMITER_ESTIMATE_MEDIA_H_
