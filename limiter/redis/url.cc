#include "limiter/redis/url.h"

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace limiter::redis::internal {
namespace {

using Text = absl::string_view;

absl::Status Malformed(Text what) {
  return absl::InvalidArgumentError(
      absl::StrCat("the Redis URL ", what,
                   "; write redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]"));
}

// Splits at the first `separator`.
template <typename Separator>
std::pair<Text, Text> Cut(Text text, Separator separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

std::string PercentDecoded(Text text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    int byte = 0;
    if (text[i] == '%' && i + 2 < text.size() &&
        absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2]) &&
        absl::SimpleHexAtoi(text.substr(i + 1, 2), &byte)) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

absl::Status ReadHostAndPort(Text text, Address& address) {
  auto [host, port] = Cut(text, ':');
  if (absl::ConsumePrefix(&text, "[")) {
    std::tie(host, port) = Cut(text, ']');
    absl::ConsumePrefix(&port, ":");
  }
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(".-_:%", c);
  };
  if (host.empty() || !std::ranges::all_of(host, is_plain)) {
    return Malformed("has no valid host");
  }
  address.host = std::string(host);
  if (!port.empty() && (!absl::SimpleAtoi(port, &address.port) ||
                        address.port < 1 || address.port > 65535)) {
    return Malformed("has a port that is not a number from 1 to 65535");
  }
  return absl::OkStatus();
}

}  // namespace

std::string Address::ToString() const {
  if (port == 0) return absl::CHexEscape(host);
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

absl::StatusOr<Address> ParseUrl(std::string_view url) {
  auto [given_scheme, rest] =
      Cut(absl::StripAsciiWhitespace(Text(url.data(), url.size())), "://");
  const std::string scheme = absl::AsciiStrToLower(given_scheme);
  if (scheme == "rediss") {
    return absl::UnimplementedError(
        "Redis over TLS (rediss://) is not supported; connect through a local "
        "tunnel, such as stunnel");
  }
  if (scheme != "redis" && scheme != "unix") {
    return Malformed("does not start with redis:// or unix://");
  }

  Address address;
  // The last one, since passwords are often pasted in unescaped.
  if (const size_t at = rest.rfind('@'); at != Text::npos && rest[0] != '/') {
    const Text login = rest.substr(0, at);
    auto [user, password] = Cut(login, ':');
    if (!absl::StrContains(login, ':')) std::swap(user, password);
    address.user = PercentDecoded(user);
    address.password = PercentDecoded(password);
    rest.remove_prefix(at + 1);
  }

  auto [place, query] = Cut(rest, '?');
  Text database;
  if (scheme == "unix") {
    if (!absl::StartsWith(place, "/")) return Malformed("has no absolute path");
    address.host = PercentDecoded(place);
    address.port = 0;
  } else {
    std::tie(place, database) = Cut(place, '/');
    if (absl::Status read = ReadHostAndPort(place, address); !read.ok())
      return read;
  }
  if (!query.empty()) {
    if (!absl::ConsumePrefix(&query, "db="))
      return Malformed("has an option other than db");
    database = query;
  }
  if (!database.empty() && (!absl::SimpleAtoi(database, &address.database) ||
                            address.database < 0)) {
    return Malformed("has a database that is not a number");
  }
  return address;
}

}  // namespace limiter::redis::internal
