// What each API calls the parts of a prompt.

#ifndef LIMITER_BODIES_REQUEST_NAMES_H_
#define LIMITER_BODIES_REQUEST_NAMES_H_

#include <cstdint>
#include <string_view>

namespace limiter::internal {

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

struct SectionName {
  std::string_view key;
  Section section;
};

inline constexpr SectionName kSections[] = {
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

Member MemberNamed(std::string_view key);

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REQUEST_NAMES_H_
