// Internal: where calls go and which headers they carry. Opens no connection.

#ifndef LIMITER_CLIENT_ENDPOINT_H_
#define LIMITER_CLIENT_ENDPOINT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "limiter/client/client.h"
#include "limiter/provider.h"

namespace limiter::internal {

// No error quotes a URL, a path or a header's value, since any may hold a key.
class Endpoint {
 public:
  // Uses the base URL, key and headers of `options`.
  static absl::StatusOr<Endpoint> Create(const ClientOptions& options,
                                         const Provider& provider);

  // The URL of a request, which is always under the base URL.
  absl::StatusOr<std::string> UrlFor(std::string_view path) const;

  // In libcurl's form.
  const std::vector<std::string>& header_lines() const { return header_lines_; }
  bool loopback() const { return loopback_; }

 private:
  Endpoint() = default;

  absl::Status SetUrl(const std::string& url);
  absl::Status SetHeaders(const HeaderList& headers);
  absl::Status CheckQuery(const std::string& query) const;

  std::string origin_;  // Scheme, host and port.
  std::string path_;
  std::string query_;
  bool loopback_ = false;
  bool safe_for_keys_ = false;
  std::vector<std::string> header_lines_;
};

// How `provider` takes the key at `url`. Gemini's OpenAI-compatible API takes
// it as OpenAI's SDK sends it.
Auth AuthAt(const Provider& provider, std::string_view url);

// The model in a path such as "/models/NAME:generateContent", or the deployment
// in "/deployments/NAME/chat/completions". Empty if there is none.
std::string_view ModelInUrl(std::string_view url);

}  // namespace limiter::internal

#endif  // LIMITER_CLIENT_ENDPOINT_H_
