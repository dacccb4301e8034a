// A whole reply to a Signal: status, headers, and a JSON body or event stream.

#ifndef LIMITER_BODIES_REPLY_H_
#define LIMITER_BODIES_REPLY_H_

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/time/time.h"
#include "limiter/headers/reader.h"
#include "limiter/provider.h"
#include "limiter/signal.h"

namespace limiter {

// Reads the body of one reply as it arrives, in pieces of any size, whether it
// is JSON, JSON lines, server-sent events or AWS event frames. Generated text
// is skipped, not stored or decoded, so a body of any length needs little
// memory; the limits are in docs/providers.md. Not thread-safe.
//
//   ReplyReader reader(provider, "gpt-4o");
//   reader.headers().AddLine(line);  // For each header line, and then
//   reader.Feed(piece);              // for each piece of the body.
//   permit.Report(reader.Finish());
class ReplyReader {
 public:
  // Signal::other_model is set if `model` is not empty and another one answers.
  // `received` is as for HeaderReader.
  explicit ReplyReader(const Provider& provider = {},
                       std::string_view model = {},
                       std::optional<absl::Time> received = std::nullopt);
  ReplyReader(ReplyReader&&) noexcept;
  ReplyReader& operator=(ReplyReader&&) noexcept;
  ~ReplyReader();

  // Give this the status before the first Feed().
  HeaderReader& headers();

  void Feed(std::string_view piece);

  // Whether the body so far holds an error, or the start of one.
  bool has_error() const;

  // The model that the body so far names, or empty. The server's own text.
  std::string_view model() const;

  // Ends the body. A 2xx reply with no error is kOk even if it was cut short:
  // see Signal::body. That is no proof of valid JSON, since the parts that are
  // skipped are checked only for closed strings and balanced brackets.
  Signal Finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// Reads a reply that is all in hand. `headers` is any range of pairs of
// strings.
template <typename Headers = HeaderPairs>
Signal ReadReply(int status, const Headers& headers, std::string_view body,
                 const Provider& provider = {}, std::string_view model = {},
                 std::optional<absl::Time> received = std::nullopt) {
  ReplyReader reader(provider, model, received);
  reader.headers().Start(status);
  reader.headers().AddAll(headers);
  reader.Feed(body);
  return reader.Finish();
}

}  // namespace limiter

#endif  // LIMITER_BODIES_REPLY_H_
