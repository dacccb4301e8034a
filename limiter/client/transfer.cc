#include "limiter/client/transfer.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace limiter::internal {
namespace {

constexpr size_t kMaxHeaderBytes = 256 << 10;

bool OutOfDescriptors(int error) { return error == EMFILE || error == ENFILE; }

// Looking up a name and loading certificates take a few descriptors too, and
// libcurl reports a want of them as the lookup's or the file's own failure.
bool DescriptorsAreShort() {
  std::array<int, 4> spare;
  bool is_short = false;
  for (int& descriptor : spare) {
    descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    is_short |= descriptor < 0 && OutOfDescriptors(errno);
  }
  for (const int descriptor : spare) {
    if (descriptor >= 0) close(descriptor);
  }
  return is_short;
}

}  // namespace

TransferSettings::TransferSettings(const Endpoint& endpoint,
                                   std::string authorities)
    // "Expect:" keeps a large body from waiting for "100 Continue".
    : headers(curl_slist_append(nullptr, "Expect:"), &curl_slist_free_all),
      allow_proxy(!endpoint.loopback()),
      ca_file(std::move(authorities)) {
  const char* const bundle = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (ca_file.empty() && bundle != nullptr) ca_file = bundle;
  for (const std::string& line : endpoint.header_lines()) {
    curl_slist_append(headers.get(), line.c_str());
  }
}

Transfer::Transfer(Multi& multi, const TransferSettings& settings,
                   const std::string& url, std::string_view body,
                   Duration connect_timeout, Listener& listener, void* owner)
    : listener_(listener) {
  const auto set = [this](CURLoption option, auto value) {
    curl_easy_setopt(easy_, option, value);
  };
  // libcurl's defaults verify TLS and follow no redirect.
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(CURLOPT_HTTPHEADER, settings.headers.get());
  set(CURLOPT_ACCEPT_ENCODING, "");
  // A connection of its own: under HTTP/2, losing one would leave the outcome
  // of a hundred calls unknown.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_UPLOAD_BUFFERSIZE, 16L << 10);
  set(CURLOPT_NOSIGNAL, 1L);
  // Routers forget a connection that is silent for minutes, as a reply can be.
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS,
      static_cast<long>(
          std::chrono::ceil<std::chrono::milliseconds>(
              std::min<Duration>(connect_timeout, std::chrono::hours(24)))
              .count()));
  if (!settings.allow_proxy) set(CURLOPT_PROXY, "");
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (!settings.ca_file.empty()) {
    // With a directory too, libcurl parses the file anew for each connection.
    set(CURLOPT_CAINFO, settings.ca_file.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }

  set(CURLOPT_PRIVATE, owner);
  set(CURLOPT_ERRORBUFFER, detail_.data());
  set(CURLOPT_OPENSOCKETFUNCTION, &OpenSocket);
  set(CURLOPT_OPENSOCKETDATA, this);
  set(CURLOPT_PREREQFUNCTION, &BeforeRequest);
  set(CURLOPT_PREREQDATA, this);
  set(CURLOPT_HEADERFUNCTION, &OnHeader);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &OnData);
  set(CURLOPT_WRITEDATA, this);
  lane_ = &multi.Add(easy_);
}

Transfer::~Transfer() {
  Multi::Remove(*lane_, easy_);
  curl_easy_cleanup(easy_);
}

Duration Transfer::IdleFor(Instant now) {
  curl_off_t uploaded = 0;
  curl_easy_getinfo(easy_, CURLINFO_SIZE_UPLOAD_T, &uploaded);
  const size_t bytes = uploaded + header_bytes_ + body_bytes_;
  const bool moved = std::exchange(bytes_seen_, bytes) != bytes;
  if (moved || !sent_ || last_active_ == kNever) last_active_ = now;
  return now - last_active_;
}

Transfer::Ending Transfer::Explain(CURLcode code) const {
  if (!rejected_.ok()) return {.error = rejected_, .permanent = true};
  if (code == CURLE_OK && headers_done_) return {};
  if (!sent_ && (starved_ || DescriptorsAreShort())) {
    return {.error = absl::ResourceExhaustedError("out of file descriptors"),
            .starved = true};
  }
  switch (code) {
    case CURLE_OK:
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_GOT_NOTHING:
      return {.error = absl::UnavailableError("the connection was closed")};
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
      return {.error = absl::UnimplementedError("the reply is not HTTP")};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return {.error = absl::UnauthenticatedError(
                  absl::StrCat("cannot verify the server's certificate: ",
                               absl::CHexEscape(detail_.data()))),
              .permanent = true};
    default:
      break;
  }
  // libcurl's detailed messages may quote the URL, so only the fixed ones do.
  std::string message = curl_easy_strerror(code);
  long error = 0;
  curl_easy_getinfo(easy_, CURLINFO_OS_ERRNO, &error);
  if (error != 0) {
    absl::StrAppend(&message, ": ",
                    std::generic_category().message(static_cast<int>(error)));
  }
  return {.error = absl::UnavailableError(message),
          .permanent = code == CURLE_URL_MALFORMAT};
}

curl_socket_t Transfer::OpenSocket(void* self, curlsocktype,
                                   curl_sockaddr* to) {
  const int descriptor = socket(to->family, to->socktype, to->protocol);
  if (descriptor >= 0) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  } else if (OutOfDescriptors(errno)) {
    static_cast<Transfer*>(self)->starved_ = true;
  }
  return descriptor;
}

int Transfer::BeforeRequest(void* self, char*, char*, int, int) {
  // When a reused connection dies before any reply, libcurl sends the request
  // again on a new one. That would bypass the limiter, and might be billed.
  const bool again = std::exchange(static_cast<Transfer*>(self)->sent_, true);
  return again ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

size_t Transfer::OnHeader(char* data, size_t, size_t size, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  transfer.header_bytes_ += size;
  if (transfer.header_bytes_ > kMaxHeaderBytes) {
    transfer.rejected_ = absl::OutOfRangeError(absl::StrCat(
        "the reply's headers are longer than ", kMaxHeaderBytes, " bytes"));
    return 0;
  }
  if (!transfer.headers_done_) transfer.ReadHeaderLine({data, size});
  return size;
}

size_t Transfer::OnData(char* data, size_t, size_t size, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  transfer.body_bytes_ += size;
  transfer.rejected_.Update(transfer.listener_.OnData({data, size}));
  return transfer.rejected_.ok() ? size : 0;
}

void Transfer::ReadHeaderLine(std::string_view line) {
  const absl::string_view text =
      absl::StripTrailingAsciiWhitespace({line.data(), line.size()});
  if (!text.empty()) {
    const size_t colon = text.find(':');
    if (colon == text.npos || line.starts_with("HTTP/")) return;
    headers_.emplace_back(absl::AsciiStrToLower(text.substr(0, colon)),
                          absl::StripAsciiWhitespace(text.substr(colon + 1)));
    return;
  }
  long status = 0;
  curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
  HeaderList headers = std::exchange(headers_, {});
  headers_done_ = status >= 200;
  if (headers_done_) {
    listener_.OnHeaders(static_cast<int>(status), std::move(headers));
  }
}

}  // namespace limiter::internal
