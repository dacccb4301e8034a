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

#include "absl/strings/str_cat.h"
#include "limiter/bodies/request_media.h"
#include "limiter/bodies/request_names.h"
#include "limiter/bodies/request_tools.h"
#include "limiter/text.h"

namespace limiter::internal {
namespace {

using Part = Prompt::Part;
using Array = simdjson::dom::array;
using Object = simdjson::dom::object;

constexpr int64_t kTokensPerMessage = 4;  // Its role included.
constexpr int64_t kTokensPerReply = 3;
// Where learning starts from for context that the request only refers to.
constexpr int64_t kUnseenTokens = 1000;
constexpr int64_t kEncryptedBytesPerToken = 6;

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

// Recursion is bounded by the depth that the parser allows.
class PromptReader {
 public:
  PromptReader(const Tokenizer& tokenizer, Prompt& prompt)
      : tokenizer_(tokenizer), prompt_(prompt) {}

  absl::Status Read(Object body) {
    std::optional<Json> values[std::size(kSections)];
    for (const auto [key, value] : body) {
      const auto* row = std::ranges::find(kSections, key, &SectionName::key);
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
        media_.Configure(value);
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
        // A prompt with an id is a stored one.
        if (place.key == "prompt" && value["id"].is_string()) {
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
    const ToolStyle style = BeginTools(*tools.begin(), prompt_);
    for (const Json tool : tools) {
      const std::string_view type = StringAt(tool, {"type"});
      if (Contains(type, "search") || Contains(type, "mcp")) {
        prompt_.Add(Part::kUnseen, kUnseenTokens);
      }
      AddTool(tool, style, tokenizer_, prompt_);
      if (Json mask; !tool["input_image_mask"].get(mask)) {
        ReadValue(mask, {.known = false});
      }
      if (Json mark; !tool["cache_control"].get(mark)) MarkCache(mark);
    }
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
    std::optional<Json> mark;
    for (const auto [key, value] : MembersOf(block)) {
      if (value.is_null()) continue;
      const Member member = MemberNamed(key);
      if (member == Member::kCacheMark) mark = value;
      if (!ReadSpecial(member, key, value, block)) {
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
                   Json block) {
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
        return media_.Read(key, value, block);
      case Member::kEncrypted:
        // A plain-text document keeps its text in "data" too.
        if (value.get(text) || StringAt(block, {"type"}) == "text") {
          return false;
        }
        prompt_.Add(Part::kGuessedMedia,
                    std::ssize(text) / kEncryptedBytesPerToken, text);
        return true;
      case Member::kUnknown:
        return !value.get(text) && text.starts_with("data:") &&
               Contains(text.substr(0, 256), ";base64,") &&
               media_.Read(key, value, block);
      default:
        return member != Member::kContent;
    }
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
  MediaReader media_{tokenizer_, prompt_};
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
