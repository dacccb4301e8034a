#include "limiter/bodies/request_names.h"

#include "absl/container/flat_hash_map.h"

namespace limiter::internal {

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

}  // namespace limiter::internal
