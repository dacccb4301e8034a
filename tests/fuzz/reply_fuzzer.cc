// A reply's body, whole and in pieces.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "limiter/bodies/reply.h"
#include "tests/fuzz/checks.h"

namespace limiter {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view body(reinterpret_cast<const char*>(data), size);
  constexpr int kStatuses[] = {200, 200, 429, 400, 500};
  const int status = kStatuses[size % std::size(kStatuses)];
  const Provider& provider = ProviderFor(body);
  const Signal whole =
      ReadReply(status, {}, body, provider, "gpt-4o", absl::UnixEpoch());
  RequireSane(whole);

  ReplyReader reader(provider, "gpt-4o", absl::UnixEpoch());
  reader.headers().Start(status);
  for (size_t at = 0; at < size;) {
    // Each piece has a buffer of its own, so that a read outside it is caught.
    const std::string_view part = body.substr(at, 1 + data[at] * size % 97);
    const std::vector<char> piece(part.begin(), part.end());
    reader.Feed({piece.data(), piece.size()});
    at += piece.size();
  }
  Require(reader.Finish() == whole, "where pieces end changes nothing");
  return 0;
}

}  // namespace limiter
