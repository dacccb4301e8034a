// The APIs differ in their names more than in their shapes, so members are read
// by name, whatever the API. One that is not known is taken for text.

#include "limiter/bodies/request_prompt.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "limiter/estimate/media.h"
#include "limiter/estimate/model.h"

namespace limiter::internal {
namespace {

using Part = Prompt::Part;
using Array = simdjson::dom::array;
using Object = simdjson::dom::object;

constexpr int64_t kTokensPerMessage = 4;  // Its role included.
constexpr int64_t kTokensPerReply = 3;
constexpr int64_t kTokensPerFunction = 7;
constexpr int64_t kTokensPerSchemaItem = 3;
constexpr int64_t kOpenAiToolPromptTokens = 12;
constexpr int64_t kAnthropicToolPromptTokens = 354;
// Where learning starts from for context that the request only refers to.
constexpr int64_t kUnseenTokens = 1000;
constexpr int64_t kEncryptedBytesPerToken = 6;

// What a member of a message or block holds.
enum class Member : uint8_t {
  kUnknown,
  kContent,  // Text, a block, or a list of either.
  kRole,
  kName,
  kArguments,  // JSON that the model reads as such.
  kMedia,
  kEncrypted,
  kCacheMark,
  kNotRead,
};

Member MemberNamed(std::string_view key) {
  using enum Member;
  // clang-format off
  static const auto& members = *new absl::flat_hash_map<std::string_view, Member>{
      {"content", kContent}, {"parts", kContent}, {"text", kContent},
      {"role", kRole}, {"name", kName},
      {"input", kArguments}, {"args", kArguments}, {"arguments", kArguments},
      {"response", kArguments}, {"json", kArguments},
      {"image_url", kMedia}, {"images", kMedia}, {"input_audio", kMedia},
      {"audio_url", kMedia}, {"video_url", kMedia}, {"document_url", kMedia},
      {"file", kMedia}, {"file_id", kMedia}, {"file_url", kMedia},
      {"file_data", kMedia}, {"fileData", kMedia}, {"inline_data", kMedia},
      {"inlineData", kMedia}, {"source", kMedia}, {"result", kMedia},
      {"encrypted_content", kEncrypted}, {"data", kEncrypted},
      {"redactedContent", kEncrypted},
      {"cache_control", kCacheMark}, {"cachePoint", kCacheMark},
      {"type", kNotRead}, {"id", kNotRead}, {"call_id", kNotRead},
      {"tool_call_id", kNotRead}, {"tool_use_id", kNotRead},
      {"toolUseId", kNotRead}, {"status", kNotRead}, {"detail", kNotRead},
      {"model", kNotRead}, {"format", kNotRead}, {"annotations", kNotRead},
      {"citations", kNotRead}, {"signature", kNotRead},
      {"thoughtSignature", kNotRead}, {"thought_signature", kNotRead},
      {"mediaResolution", kNotRead}, {"media_resolution", kNotRead}};
  // clang-format on
  const auto found = members.find(key);
  return found == members.end() ? kUnknown : found->second;
}

// What a member of the body holds, in the order in which models read them.
enum class Section : uint8_t {
  kTools,
  kSchema,  // Settings, which count if they hold a schema.
  kSystem,
  kReference,  // To context that the server keeps.
  kMessages,
  kInput,
  kCacheMark,
};

constexpr struct {
  std::string_view key;
  Section section;
} kSections[] = {
    {"tools", Section::kTools},
    {"functions", Section::kTools},
    {"toolConfig", Section::kSchema},
    {"response_format", Section::kSchema},
    {"output_format", Section::kSchema},
    {"output_config", Section::kSchema},
    {"text", Section::kSchema},
    {"generationConfig", Section::kSchema},
    {"generation_config", Section::kSchema},
    {"system", Section::kSystem},
    {"instructions", Section::kSystem},
    {"systemInstruction", Section::kSystem},
    {"system_instruction", Section::kSystem},
    {"previous_response_id", Section::kReference},
    {"conversation", Section::kReference},
    {"cachedContent", Section::kReference},
    {"cached_content", Section::kReference},
    {"messages", Section::kMessages},
    {"contents", Section::kInput},
    {"content", Section::kInput},
    {"requests", Section::kInput},
    {"input", Section::kInput},
    {"prompt", Section::kInput},
    {"suffix", Section::kInput},
    {"query", Section::kInput},
    {"documents", Section::kInput},
    {"texts", Section::kInput},
    {"cache_control", Section::kCacheMark},
};

// The way to a value, which is spelled out only for an error.
struct Place {
  const Place* parent = nullptr;
  std::string_view key = {};  // Empty for an item of a list.
  size_t index = 0;
  bool known = true;  // If not, nothing here is an error, nor is it named.

  std::string ToString() const {
    if (parent == nullptr) return std::string(key);
    return key.empty() ? absl::StrCat(parent->ToString(), "[", index, "]")
                       : parent->ToString().append(".").append(key);
  }
};

Object MembersOf(Json object) { return object.get_object().value_unsafe(); }

bool Contains(std::string_view text, std::string_view word) {
  return text.find(word) != text.npos;
}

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

// What a block says about its other members.
struct Labels {
  explicit Labels(Json block)
      : json(block),
        type(StringAt(block, {"type"})),
        low_detail(StringAt(block, {"detail"}) == "low") {}

  Json json;
  std::string_view type;
  bool low_detail;
};

// OpenAI shows the model a schema's words, in a notation shorter than JSON.
struct Outline {
  void Add(Json value) {
    if (std::string_view word; !value.get(word)) {
      if (word != "function" && word != "object") text.append(word).append(" ");
    } else if (Array items; !value.get(items)) {
      for (const Json item : items) Add(item);
    } else if (Object members; !value.get(members)) {
      for (const auto [key, member] : members) AddMember(key, member);
    }
  }

  void AddMember(std::string_view key, Json value) {
    if (Object properties; key == "properties" && !value.get(properties)) {
      ++marks;
      for (const auto [name, property] : properties) {
        ++marks;
        text.append(name).append(":");
        Add(property);
      }
    } else if (key != "required" && key != "input_image_mask") {
      if (Array items; key == "enum" && !value.get(items)) {
        marks += std::ssize(items) - 1;
      }
      Add(value);
    }
  }

  std::string text;
  int64_t marks = 0;
};

// Recursion is bounded by the depth that the parser allows.
class PromptReader {
 public:
  PromptReader(const Tokenizer& tokenizer, Prompt& prompt)
      : tokenizer_(tokenizer), prompt_(prompt) {}

  absl::Status Read(Object body) {
    std::optional<Json> values[std::size(kSections)];
    for (const auto [key, value] : body) {
      const auto* row = std::ranges::find(kSections, key,
                                          [](auto& each) { return each.key; });
      if (row != std::end(kSections) && !value.is_null()) {
        values[row - kSections] = value;
      }
    }
    for (size_t i = 0; i < std::size(kSections); ++i) {
      if (!values[i]) continue;
      ReadSection(kSections[i].section, *values[i], {.key = kSections[i].key});
    }
    if (has_messages_) prompt_.Add(Part::kFraming, kTokensPerReply);
    if (has_input_) return error_;
    return absl::InvalidArgumentError(
        "the request has no \"messages\", \"input\", \"contents\" or "
        "\"prompt\"");
  }

 private:
  void ReadSection(Section section, Json value, const Place& place) {
    has_input_ |= section >= Section::kReference && section <= Section::kInput;
    switch (section) {
      case Section::kTools:
        if (value.is_object() && (value["functionDeclarations"].is_array() ||
                                  value["function_declarations"].is_array())) {
          ReadTools(std::array{value});  // Gemini takes one for a list of one.
        } else if (ExpectObjects(value, place)) {
          ReadTools(value.get_array().value_unsafe());
        }
        break;
      case Section::kSchema:
        if (resolution_.empty()) resolution_ = ResolutionIn(value);
        if (const std::string json = simdjson::minify(value);
            Contains(json, "chema\"")) {
          prompt_.AddDefinitions(json, tokenizer_);
        }
        break;
      case Section::kSystem:
        prompt_.Add(Part::kFraming, kTokensPerMessage);
        ReadValue(value, place);
        break;
      case Section::kReference:
        prompt_.Add(Part::kUnseen, kUnseenTokens, simdjson::minify(value));
        break;
      case Section::kMessages:
        if (ExpectObjects(value, place)) ReadValue(value, place);
        break;
      case Section::kInput:
        if (place.key == "prompt" &&
            value["id"].is_string()) {  // A stored one.
          prompt_.Add(Part::kUnseen, kUnseenTokens, StringAt(value, {"id"}));
        }
        ReadValue(value, place);
        break;
      case Section::kCacheMark:
        MarkCache(value);
        break;
    }
  }

  void ReadTools(const auto& tools) {
    if (tools.size() == 0) return;
    const Json first = *tools.begin();
    const bool anthropic = traits().maker == ModelTraits::Maker::kAnthropic ||
                           !first["input_schema"].error();
    prompt_.Add(Part::kDefinitions, anthropic ? kAnthropicToolPromptTokens
                                              : kOpenAiToolPromptTokens);
    for (const Json tool : tools) {
      const std::string_view type = StringAt(tool, {"type"});
      if (Contains(type, "search") || Contains(type, "mcp")) {
        prompt_.Add(Part::kUnseen, kUnseenTokens);
      }
      if (anthropic) {
        prompt_.AddDefinitions(WithoutCacheMark(tool), tokenizer_);
      } else {
        Outline outline;
        outline.Add(tool);
        prompt_.Add(Part::kDefinitions,
                    kTokensPerFunction + kTokensPerSchemaItem * outline.marks);
        prompt_.AddDefinitions(outline.text, tokenizer_);
      }
      if (Json mask; !tool["input_image_mask"].get(mask)) {
        ReadValue(mask, {.known = false});
      }
      if (Json mark; !tool["cache_control"].get(mark)) MarkCache(mark);
    }
  }

  static std::string WithoutCacheMark(Json tool) {
    std::string json;
    for (const auto member : MembersOf(tool)) {
      if (member.key == "cache_control") continue;
      json.append(member.key).append("\":");
      json.append(simdjson::minify(member.value)).append(",\"");
    }
    return json;
  }

  void ReadValue(Json value, const Place& place) {
    if (std::string_view text; !value.get(text)) {
      prompt_.AddText(text, tokenizer_);
    } else if (value.is_object()) {
      ReadBlock(value, place);
    } else if (Array items; !value.get(items)) {
      Place item_place = {.parent = &place, .known = place.known};
      for (const Json item : items) {
        if (item.is_number()) {
          prompt_.Add(Part::kTokenIds, 1);
        } else {
          ReadValue(item, item_place);
        }
        ++item_place.index;
      }
    } else if (!value.is_null()) {
      Fail(place, "a string, an object or a list");
    }
  }

  void ReadBlock(Json block, const Place& place) {
    const Labels labels(block);
    std::optional<Json> mark;
    for (const auto [key, value] : MembersOf(block)) {
      if (value.is_null()) continue;
      const Member member = MemberNamed(key);
      if (member == Member::kCacheMark) mark = value;
      if (!ReadSpecial(member, key, value, labels)) {
        ReadValue(value, {.parent = &place,
                          .key = key,
                          .known = place.known && member == Member::kContent});
      }
    }
    if (mark) MarkCache(*mark);
  }

  void MarkCache(Json mark) {
    if (!mark.is_object()) return;
    prompt_.MarkCache(StringAt(mark, {"ttl"}) == "1h" ? std::chrono::hours(1)
                                                      : kCacheLifetime);
  }

  // False if the value is still to be read as content.
  bool ReadSpecial(Member member, std::string_view key, Json value,
                   const Labels& block) {
    std::string_view text;
    switch (member) {
      case Member::kRole:
        has_messages_ = true;
        prompt_.Add(Part::kFraming, kTokensPerMessage);
        return true;
      case Member::kName:
        prompt_.Add(Part::kFraming, 1);
        return false;
      case Member::kArguments:
        if (value.is_string()) return false;
        prompt_.AddText(simdjson::minify(value), tokenizer_);
        return true;
      case Member::kMedia:
        return ReadMedia(key, value, block);
      case Member::kEncrypted:
        // A plain-text document keeps its text in "data" too.
        if (value.get(text) || block.type == "text") return false;
        prompt_.Add(Part::kGuessedMedia,
                    std::ssize(text) / kEncryptedBytesPerToken, text);
        return true;
      case Member::kUnknown:
        return !value.get(text) && text.starts_with("data:") &&
               Contains(text.substr(0, 256), ";base64,") &&
               ReadMedia(key, value, block);
      default:
        return member != Member::kContent;
    }
  }

  // `value` is a URL, base64, an object that holds one, or a list of those.
  // False if it only shares its name with such a member.
  bool ReadMedia(std::string_view key, Json value, const Labels& block) {
    if (key == "result" && block.type != "image_generation_call") return false;
    if (key == "source" &&
        (value.is_string() || !value["text"].error() ||
         !value["content"].error() || StringAt(value, {"type"}) == "text")) {
      return false;
    }
    if (Array items; !value.get(items)) {
      for (const Json item : items) ReadMedia(key, item, block);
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
                   .low_detail = block.low_detail || Labels(value).low_detail,
                   .resolution = ResolutionIn(block.json)};
    if (media.resolution.empty()) media.resolution = resolution_;
    for (const std::string_view label : {block.type, key, mime}) {
      media.kind = KindNamedIn(label).value_or(media.kind);
    }
    const auto [tokens, measured] = CostOf(media, traits(key));
    prompt_.Add(measured ? Part::kMeasuredMedia : Part::kGuessedMedia, tokens,
                content);
    return true;
  }

  // With no name to go by, the member that holds the media tells whose API it
  // is.
  const ModelTraits& traits(std::string_view key = {}) const {
    const ModelTraits& named = TraitsOf(prompt_.model());
    if (named.maker != ModelTraits::Maker::kOther) return named;
    if (key == "source") return TraitsOf("claude-3");
    if (key.starts_with("inline") || key == "fileData")
      return TraitsOf("gemini");
    return named;
  }

  bool ExpectObjects(Json value, const Place& place) {
    Array items;
    if (value.get(items)) return Fail(place, "a list");
    Place item_place = {.parent = &place};
    for (const Json item : items) {
      if (!item.is_object()) return Fail(item_place, "an object");
      ++item_place.index;
    }
    return true;
  }

  bool Fail(const Place& place, const char* expected) {
    if (place.known && error_.ok()) {
      error_ = absl::InvalidArgumentError(
          absl::StrCat(place.ToString(), " must be ", expected));
    }
    return false;
  }

  const Tokenizer& tokenizer_;
  Prompt& prompt_;
  std::string_view resolution_;  // For parts that give none.
  bool has_input_ = false;
  bool has_messages_ = false;
  absl::Status error_;  // The first.
};

}  // namespace

absl::Status ReadPrompt(Object body, const Tokenizer& tokenizer,
                        Prompt& prompt) {
  return PromptReader(tokenizer, prompt).Read(body);
}

}  // namespace limiter::internal
