#include "limiter/job/url.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "limiter/text.h"

namespace limiter::job {
namespace {

using internal::Contains;

constexpr size_t kMaxPathBytes = 4096;

// What comes before and after the first `separator`.
std::pair<std::string_view, std::string_view> Cut(std::string_view text,
                                                  std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + separator.size())};
}

bool IsPlain(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return c > ' ' && c <= '~' && c != '\\' && c != '#';
  });
}

// `path` without its leading version, if `base` already stands for one.
std::string_view WithoutVersion(std::string_view path, std::string_view base) {
  const std::string_view version = path.substr(0, path.find('/', 1));
  const bool repeated = version.starts_with("/v") && base.ends_with(version);
  // Azure's deployments and Gemini's OpenAI API take the place of /v1.
  const bool replaced = version == "/v1" && (Contains(base, "/deployments/") ||
                                             base.ends_with("/v1beta/openai"));
  return repeated || replaced ? path.substr(version.size()) : path;
}

}  // namespace

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  const auto [address, query] = Cut(text, "?");
  const auto [scheme, rest] = Cut(address, "://");
  const std::string_view host = Cut(rest, "/").first;
  const std::string lower_scheme = absl::AsciiStrToLower(std::string(scheme));
  if ((lower_scheme != "http" && lower_scheme != "https") || host.empty() ||
      !IsPlain(text)) {
    return absl::InvalidArgumentError(
        "--url must be an http or https URL with no space or fragment, such as "
        "https://api.openai.com/v1");
  }
  const std::string names = "&" + absl::AsciiStrToLower(std::string(query));
  if (Contains(host, "@") || Contains(names, "&key=") ||
      Contains(names, "&api-key=") || Contains(names, "&api_key=")) {
    return absl::InvalidArgumentError(
        "--url must not hold a key or password; put the key in the environment "
        "and name it with --api-key-env");
  }
  Url url;
  url.origin_ = lower_scheme + "://" + std::string(host);
  url.path_ = rest.substr(host.size());
  url.query_ = query;
  return url;
}

std::string Url::Target(std::string_view path) const {
  const auto [own_path, own_query] = Cut(path, "?");
  std::string target = path_;
  if (!target.ends_with(own_path)) {
    target.erase(target.find_last_not_of('/') + 1);
    if (!target.ends_with(own_path)) target += WithoutVersion(own_path, target);
  }
  if (target.empty()) target = "/";
  if (!query_.empty()) target += "?" + query_;
  if (!own_query.empty() && own_query != query_) {
    target += query_.empty() ? '?' : '&';
    target += own_query;
  }
  return target;
}

absl::Status ValidatePath(std::string_view path) {
  const std::string lower =
      absl::AsciiStrToLower(std::string(Cut(path, "?").first));
  if (path.starts_with('/') && !path.starts_with("//") && IsPlain(path) &&
      path.size() <= kMaxPathBytes && !Contains(lower, "/..") &&
      !Contains(lower, "%2e")) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "the url must be a plain path such as /v1/chat/completions, with no "
      "host, space, control character or \"..\"");
}

}  // namespace limiter::job
