#include "limiter/bodies/reply_saved.h"

#include "absl/status/status.h"
#include "limiter/bodies/reply.h"
#include "limiter/text.h"

namespace limiter::internal {
namespace {

// Drops the blank lines before a status line, if that is what comes next.
bool SeekStatusLine(std::string_view& text) {
  std::string_view rest = text;
  TakeWhile(rest, IsSpace);
  if (!Is(rest.substr(0, 5), "http/")) return false;
  text = rest;
  return true;
}

}  // namespace

absl::StatusOr<Signal> ReadSavedReply(std::string_view text,
                                      const Provider& provider,
                                      absl::Time received) {
  TakeByteOrderMark(text);
  if (!SeekStatusLine(text)) {
    return absl::InvalidArgumentError(
        "the input does not start with a status line such as \"HTTP/1.1 429\"; "
        "save the reply with curl -i, as UTF-8");
  }
  ReplyReader reader(provider, {}, received);
  do {
    std::string_view line = Trim(TakeLine(text));
    while (!line.empty()) {
      reader.headers().AddLine(line);
      // A reply that was pasted may have lost the blank line before its body.
      if (text.starts_with('{') || text.starts_with('[')) break;
      line = Trim(TakeLine(text));
    }
  } while (SeekStatusLine(text));
  if (reader.headers().status() < 200) {
    return absl::InvalidArgumentError(
        "the last status line has no final status, from 200 to 999");
  }
  reader.Feed(text);
  return reader.Finish();
}

}  // namespace limiter::internal
