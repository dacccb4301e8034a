#include "limiter/bodies/request_tools.h"

#include <string>
#include <string_view>

#include "limiter/estimate/model.h"

namespace limiter::internal {
namespace {

using Part = Prompt::Part;
using Array = simdjson::dom::array;
using Object = simdjson::dom::object;

constexpr int64_t kTokensPerFunction = 7;
constexpr int64_t kTokensPerSchemaItem = 3;
constexpr int64_t kOpenAiToolPromptTokens = 12;
constexpr int64_t kAnthropicToolPromptTokens = 354;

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

std::string WithoutCacheMark(Json tool) {
  std::string json;
  for (const auto member : MembersOf(tool)) {
    if (member.key == "cache_control") continue;
    json.append(member.key).append("\":");
    json.append(simdjson::minify(member.value)).append(",\"");
  }
  return json;
}

}  // namespace

ToolStyle BeginTools(Json first, Prompt& prompt) {
  const bool anthropic =
      TraitsOf(prompt.model()).maker == ModelTraits::Maker::kAnthropic ||
      !first["input_schema"].error();
  prompt.Add(Part::kDefinitions,
             anthropic ? kAnthropicToolPromptTokens : kOpenAiToolPromptTokens);
  return anthropic ? ToolStyle::kAnthropic : ToolStyle::kOpenAi;
}

void AddTool(Json tool, ToolStyle style, const Tokenizer& tokenizer,
             Prompt& prompt) {
  if (style == ToolStyle::kAnthropic) {
    return prompt.AddDefinitions(WithoutCacheMark(tool), tokenizer);
  }
  Outline outline;
  outline.Add(tool);
  prompt.Add(Part::kDefinitions,
             kTokensPerFunction + kTokensPerSchemaItem * outline.marks);
  prompt.AddDefinitions(outline.text, tokenizer);
}

}  // namespace limiter::internal
