#include "limiter/bodies/request_media.h"

#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "limiter/estimate/media.h"
#include "limiter/estimate/model.h"
#include "limiter/text.h"

namespace limiter::internal {
namespace {

using Part = Prompt::Part;
using Array = simdjson::dom::array;

std::optional<Media::Kind> KindNamedIn(std::string_view label) {
  if (Contains(label, "image")) return Media::Kind::kImage;
  if (Contains(label, "audio")) return Media::Kind::kAudio;
  if (Contains(label, "video")) return Media::Kind::kVideo;
  return std::nullopt;
}

// Gemini's setting, in a part or in the configuration; or empty.
std::string_view ResolutionIn(Json object) {
  for (const std::string_view key : {"mediaResolution", "media_resolution"}) {
    if (Json value; !object[key].get(value)) {
      return value.is_object() ? StringAt(value, {"level"})
                               : StringAt(object, {key});
    }
  }
  return {};
}

bool IsLowDetail(Json object) { return StringAt(object, {"detail"}) == "low"; }

// With no name to go by, the member that holds the media tells whose API it is.
const ModelTraits& TraitsFor(std::string_view model, std::string_view key) {
  const ModelTraits& named = TraitsOf(model);
  if (named.maker != ModelTraits::Maker::kOther) return named;
  if (key == "source") return TraitsOf("claude-3");
  if (key.starts_with("inline") || key == "fileData") return TraitsOf("gemini");
  return named;
}

}  // namespace

void MediaReader::Configure(Json settings) {
  if (resolution_.empty()) resolution_ = ResolutionIn(settings);
}

bool MediaReader::Read(std::string_view key, Json value, Json block) {
  const std::string_view type = StringAt(block, {"type"});
  if (key == "result" && type != "image_generation_call") return false;
  if (key == "source" &&
      (value.is_string() || !value["text"].error() ||
       !value["content"].error() || StringAt(value, {"type"}) == "text")) {
    return false;
  }
  if (Array items; !value.get(items)) {
    for (const Json item : items) Read(key, item, block);
    return true;
  }

  std::string_view content;
  if (value.get(content)) {
    content = StringAt(value, {"data", "file_data", "bytes", "url", "fileUri",
                               "file_uri", "file_id"});
  }
  std::string_view mime =
      StringAt(value, {"mimeType", "mime_type", "media_type"});
  std::string_view base64 = content;
  if (content.starts_with("data:")) {
    mime = content.substr(5, content.find(',') - 5);
    base64.remove_prefix(content.find(',') + 1);
  } else if (Contains(content.substr(0, 8), ":") ||
             content.starts_with("file")) {
    base64 = {};  // A URL, or the id of an upload.
  }

  if (std::string text;
      !base64.empty() &&
      (mime.starts_with("text/") || Contains(mime, "json")) &&
      absl::Base64Unescape({base64.data(), base64.size()}, &text)) {
    prompt_.AddText(text, tokenizer_);
    return true;
  }
  Media media = {.base64 = base64,
                 .low_detail = IsLowDetail(block) || IsLowDetail(value),
                 .resolution = ResolutionIn(block)};
  if (media.resolution.empty()) media.resolution = resolution_;
  for (const std::string_view label : {type, key, mime}) {
    media.kind = KindNamedIn(label).value_or(media.kind);
  }
  const auto [tokens, measured] =
      CostOf(media, TraitsFor(prompt_.model(), key));
  prompt_.Add(measured ? Part::kMeasuredMedia : Part::kGuessedMedia, tokens,
              content);
  return true;
}

}  // namespace limiter::internal
