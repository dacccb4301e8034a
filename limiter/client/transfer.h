// Internal: one HTTP exchange, as a libcurl easy handle.

#ifndef LIMITER_CLIENT_TRANSFER_H_
#define LIMITER_CLIENT_TRANSFER_H_

#include <curl/curl.h>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "limiter/client/client.h"
#include "limiter/client/endpoint.h"
#include "limiter/client/multi.h"
#include "limiter/clock.h"

namespace limiter::internal {

// What every transfer of a client has in common.
struct TransferSettings {
  TransferSettings(const Endpoint& endpoint, std::string authorities);

  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers;
  bool allow_proxy;
  std::string ca_file;
};

// Sends its request at most once. It runs from construction to destruction.
class Transfer {
 public:
  class Listener {
   public:
    // The final reply's; interim ones are skipped.
    virtual void OnHeaders(int status, HeaderList headers) = 0;
    // An error ends the transfer for good.
    virtual absl::Status OnData(std::string_view piece) = 0;

   protected:
    ~Listener() = default;
  };

  struct Ending {
    absl::Status error = absl::OkStatus();
    bool permanent = false;
    // Nothing was sent, for want of a file descriptor.
    bool starved = false;
  };

  // The references, and `body`, must outlive it. Multi::NextFinished() names it
  // by `owner`.
  Transfer(Multi& multi, const TransferSettings& settings,
           const std::string& url, std::string_view body,
           Duration connect_timeout, Listener& listener, void* owner);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  // Whether any of the request may have left.
  bool sent() const { return sent_; }
  // How long no byte has moved, to within the time between calls of this.
  Duration IdleFor(Instant now);
  // What it means that libcurl ended the transfer with `code`.
  Ending Explain(CURLcode code) const;

 private:
  static curl_socket_t OpenSocket(void* self, curlsocktype, curl_sockaddr* to);
  static int BeforeRequest(void* self, char*, char*, int, int);
  static size_t OnHeader(char* data, size_t, size_t size, void* self);
  static size_t OnData(char* data, size_t, size_t size, void* self);
  void ReadHeaderLine(std::string_view line);

  Listener& listener_;
  CURL* const easy_ = curl_easy_init();
  Multi::Lane* lane_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> detail_ = {};
  absl::Status rejected_;  // Why we ended it ourselves.
  bool sent_ = false;
  bool starved_ = false;

  HeaderList headers_;
  size_t header_bytes_ = 0;
  bool headers_done_ = false;

  size_t body_bytes_ = 0;
  size_t bytes_seen_ = 0;
  Instant last_active_ = kNever;
};

}  // namespace limiter::internal

#endif  // LIMITER_CLIENT_TRANSFER_H_
