// A reply's status and headers to a Signal, for any HTTP client.

#ifndef LIMITER_HEADERS_READER_H_
#define LIMITER_HEADERS_READER_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/time/time.h"
#include "limiter/headers/error.h"
#include "limiter/headers/limit_headers.h"
#include "limiter/headers/times.h"
#include "limiter/provider.h"
#include "limiter/signal.h"
#include "limiter/text.h"

namespace limiter {

// Headers written in place, as in `{{"Retry-After", "20"}}`.
using HeaderPairs =
    std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Reads one reply's headers, in any order and letter case. It never allocates,
// and keeps no reference to what it is given. Unknown headers and malformed
// values are ignored, as are values longer than kMaxValue. Not thread-safe.
class HeaderReader {
 public:
  static constexpr size_t kMaxValue = 4096;

  // Dates are measured from the reply's Date header, or else from `received`,
  // or else from the wall clock, which is read only in that case.
  explicit HeaderReader(const Provider& provider = {},
                        std::optional<absl::Time> received = std::nullopt)
      : rules_(provider.replies), received_(received) {}

  // Starts a reply, and forgets any interim reply or redirect before it.
  void Start(int status);
  void Add(std::string_view name, std::string_view value);

  // `headers` is any range of pairs of strings.
  template <typename Headers>
  void AddAll(const Headers& headers) {
    for (const auto& [name, value] : headers) {
      Add(internal::View(name), internal::View(value));
    }
  }

  // A status line or header line, as libcurl's header callback gives it.
  void AddLine(std::string_view line);

  // Zero until a reply has started.
  int status() const { return status_; }

  // What the status and headers mean by themselves. A status of zero is a
  // retryable error.
  Signal Finish() const { return Conclude(nullptr); }

  // The same for a reply that holds `error`, whatever its status.
  Signal Finish(const ErrorReport& error) const { return Conclude(&error); }

 private:
  struct Hint {
    WaitHint written;
    std::optional<internal::When> when;  // Absent if it is invalid.
  };

  void AddHint(WaitHint::Source source, std::string_view value);
  absl::Time Received() const;
  Signal Conclude(const ErrorReport* error) const;

  ReplyRules rules_;
  std::optional<absl::Time> received_;
  int status_ = 0;
  std::optional<bool> should_retry_;
  bool cached_ = false;
  internal::ShortText<40> date_;
  internal::ShortText<64> error_type_;
  std::array<std::optional<Hint>, 4> hints_;  // By WaitHint::Source.
  internal::LimitHeaders limits_;
};

// Reads a reply without its body. `headers` is any range of pairs of strings.
//
//   Signal signal = ReadHeaders(429, {{"Retry-After", "20"}});
template <typename Headers = HeaderPairs>
Signal ReadHeaders(int status, const Headers& headers,
                   const Provider& provider = {},
                   std::optional<absl::Time> received = std::nullopt) {
  HeaderReader reader(provider, received);
  reader.Start(status);
  reader.AddAll(headers);
  return reader.Finish();
}

}  // namespace limiter

#endif  // LIMITER_HEADERS_READER_H_
