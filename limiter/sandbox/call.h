// Reads a request as the provider's API would.

#ifndef LIMITER_SANDBOX_CALL_H_
#define LIMITER_SANDBOX_CALL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/sandbox/http.h"
#include "limiter/sandbox/options.h"

namespace limiter::sandbox {

enum class Api : uint8_t {
  kChat,
  kResponses,
  kEmbeddings,
  kMessages,         // Anthropic
  kGenerateContent,  // Gemini
  kConverse,         // Bedrock
};

// What chat framing adds to the text: this much a message, and once more.
inline constexpr int64_t kFramingTokens = 3;

struct Call {
  Api api = Api::kChat;
  // On Azure, the deployment. Needs no escaping in JSON.
  std::string model = {};
  int64_t input_tokens = 0;
  std::optional<int64_t> max_output_tokens = std::nullopt;
  // Completions, or for embeddings, vectors.
  int64_t choices = 1;
  // What each completion will come to.
  int64_t output_tokens = 0;
  bool stream = false;
  bool usage_in_stream = false;  // Chat's `stream_options.include_usage`.
  bool base64 = false;           // Embeddings' `encoding_format`.

  bool hits_output_limit() const { return output_tokens == max_output_tokens; }
};

// NotFound if `dialect` has no such endpoint; InvalidArgument if the provider
// would reject the body. The messages need no escaping in JSON. A prompt that
// asks for no particular length gets `default_output_tokens`.
absl::StatusOr<Call> ReadCall(Dialect dialect, const HttpRequest& request,
                              int64_t default_output_tokens);

// Unauthenticated unless `request` carries `key` where the provider's SDK puts
// it; InvalidArgument if the provider needs a version and there is none.
absl::Status CheckCredentials(Dialect dialect, const HttpRequest& request,
                              std::string_view key);

}  // namespace limiter::sandbox

#endif  // LIMITER_SANDBOX_CALL_H_
