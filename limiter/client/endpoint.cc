#include "limiter/client/endpoint.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "limiter/text.h"

namespace limiter::internal {
namespace {

// Empty if the URL has no such part.
std::string Part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) return "";
  return std::unique_ptr<char, void (*)(void*)>(text, &curl_free).get();
}

// libcurl has normalised numeric hosts, and resolves "localhost" by itself.
bool IsLoopback(const std::string& host) {
  in_addr address = {};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> 24 == 127;
  }
  return absl::EqualsIgnoreCase(host, "localhost") || host == "[::1]";
}

// Whether a header or query parameter of this name is likely to hold a key.
bool NamesSecret(absl::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return std::ranges::any_of(
      std::array{"auth", "cookie", "key", "password", "secret", "token"},
      [&](const char* word) { return absl::StrContains(lower, word); });
}

absl::Status KeyNeedsHttps() {
  return absl::InvalidArgumentError(
      "a key is never sent over plain HTTP beyond loopback; use an https URL");
}

absl::Status CheckHeader(const std::string& name, const std::string& value) {
  const auto invalid = [&](const char* why) {
    // A whole header line given as the name would hold the value.
    const std::string shown = name.substr(0, name.find_first_of(": "));
    return absl::InvalidArgumentError(
        absl::StrCat("the header \"", absl::CHexEscape(shown), "\" ", why));
  };
  const auto in_token = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("!#$%&'*+-.^_`|~", c);
  };
  if (name.empty() || !std::ranges::all_of(name, in_token)) {
    return invalid("has an invalid name");
  }
  if (std::ranges::any_of(value, absl::ascii_iscntrl)) {
    return invalid("has a control character in its value");
  }
  for (const char* own : {"host", "content-length", "transfer-encoding"}) {
    if (absl::EqualsIgnoreCase(name, own)) return invalid("cannot be set");
  }
  return absl::OkStatus();
}

// The caller's headers, and the provider's that they do not replace.
HeaderList AllHeaders(const ClientOptions& options, const Auth& auth,
                      absl::string_view key) {
  HeaderList headers = options.headers;
  const auto add = [&](std::string_view view, std::string value) {
    std::string name(view);
    const auto same = [&](const auto& header) {
      return absl::EqualsIgnoreCase(header.first, name);
    };
    if (name.empty() || std::ranges::any_of(headers, same)) return;
    headers.emplace_back(std::move(name), std::move(value));
  };
  add("Content-Type", "application/json");
  add("User-Agent", "limiter");
  add(auth.version_header, std::string(auth.version));
  if (!key.empty()) {
    add(auth.header, absl::StrCat(std::string(auth.prefix), key));
  }
  return headers;
}

bool LeavesBase(absl::string_view path) {
  if (absl::StartsWith(path, "//") || absl::StrContains(path, "://")) {
    return true;
  }
  const std::string decoded = absl::StrReplaceAll(absl::StrCat("/", path, "/"),
                                                  {{"%2e", "."}, {"%2E", "."}});
  return absl::StrContains(decoded, "/../");
}

}  // namespace

absl::StatusOr<Endpoint> Endpoint::Create(const ClientOptions& options,
                                          const Provider& provider) {
  Endpoint endpoint;
  absl::Status status = endpoint.SetUrl(options.base_url);
  if (!status.ok()) return status;
  // A key read from a file often ends in a line break.
  const absl::string_view key = absl::StripAsciiWhitespace(options.api_key);
  if (!key.empty() && !endpoint.safe_for_keys_) return KeyNeedsHttps();
  status = endpoint.SetHeaders(
      AllHeaders(options, AuthAt(provider, options.base_url), key));
  if (!status.ok()) return status;
  return endpoint;
}

absl::StatusOr<std::string> Endpoint::UrlFor(std::string_view path) const {
  const auto allowed = [](char c) {
    return absl::ascii_isgraph(c) && c != '#' && c != '\\';
  };
  if (!std::ranges::all_of(path, allowed)) {
    return absl::InvalidArgumentError(
        "the path has a space, '#', '\\' or a character that is not printable "
        "ASCII; percent-encode it");
  }
  const auto [tail, query] = std::pair<absl::string_view, absl::string_view>(
      absl::StrSplit(absl::string_view(path.data(), path.size()),
                     absl::MaxSplits('?', 1)));
  if (LeavesBase(tail)) {
    return absl::InvalidArgumentError(
        "the path must stay under the base URL, with no host and no \"..\"");
  }
  if (absl::Status status = CheckQuery(std::string(query)); !status.ok()) {
    return status;
  }

  std::string url = tail.empty()
                        ? origin_ + path_
                        : absl::StrCat(origin_, absl::StripSuffix(path_, "/"),
                                       "/", absl::StripPrefix(tail, "/"));
  if (!query_.empty()) absl::StrAppend(&url, "?", query_);
  if (!query.empty()) absl::StrAppend(&url, query_.empty() ? "?" : "&", query);
  return url;
}

absl::Status Endpoint::SetUrl(const std::string& url) {
  // The parser that judges the URL is the one that will connect to it.
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(),
                                                        &curl_url_cleanup);
  const CURLUcode code =
      absl::StrContains(url, '\0')
          ? CURLUE_MALFORMED_INPUT
          : curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  const auto part = [&](CURLUPart which) { return Part(parsed.get(), which); };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (code != CURLUE_OK || (scheme != "http" && scheme != "https")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the base URL must be a URL that starts with https:// or http://",
        code == CURLUE_OK ? ""
                          : absl::StrCat(" (", curl_url_strerror(code), ")")));
  }
  if (!part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty()) {
    return absl::InvalidArgumentError(
        "the base URL must not hold a user name or password; use a key or a "
        "header");
  }

  const std::string host = part(CURLUPART_HOST);
  const std::string port = part(CURLUPART_PORT);
  origin_ = absl::StrCat(scheme, "://", host, port.empty() ? "" : ":", port);
  path_ = part(CURLUPART_PATH);
  query_ = part(CURLUPART_QUERY);
  loopback_ = IsLoopback(host);
  safe_for_keys_ = loopback_ || scheme == "https";
  return CheckQuery(query_);
}

absl::Status Endpoint::SetHeaders(const HeaderList& headers) {
  for (const auto& [name, value] : headers) {
    if (absl::Status status = CheckHeader(name, value); !status.ok()) {
      return status;
    }
    if (!safe_for_keys_ && NamesSecret(name)) return KeyNeedsHttps();
    // To libcurl, "Name:" removes a header and "Name;" sends it empty.
    header_lines_.push_back(value.empty() ? name + ";"
                                          : absl::StrCat(name, ": ", value));
  }
  return absl::OkStatus();
}

absl::Status Endpoint::CheckQuery(const std::string& query) const {
  if (safe_for_keys_) return absl::OkStatus();
  for (const absl::string_view parameter : absl::StrSplit(query, '&')) {
    if (NamesSecret(parameter.substr(0, parameter.find('=')))) {
      return KeyNeedsHttps();
    }
  }
  return absl::OkStatus();
}

Auth AuthAt(const Provider& provider, std::string_view url) {
  return Contains(url, "/v1beta/openai") ? Auth() : provider.auth;
}

std::string_view ModelInUrl(std::string_view url) {
  url = url.substr(0, url.find('?'));
  for (const std::string_view mark : {"/models/", "/deployments/", "/model/"}) {
    const size_t place = url.find(mark);
    if (place == url.npos) continue;
    const std::string_view rest = url.substr(place + mark.size());
    // A colon starts Google's method, but is part of a Bedrock model's name.
    const size_t end = rest.find(mark == "/models/" ? ':' : '/');
    if (end != rest.npos) return rest.substr(0, end);
  }
  return {};
}

}  // namespace limiter::internal
