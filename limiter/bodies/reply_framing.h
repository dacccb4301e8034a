// Finds the JSON documents in a reply's body, however they are framed.

#ifndef LIMITER_BODIES_REPLY_FRAMING_H_
#define LIMITER_BODIES_REPLY_FRAMING_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "limiter/bodies/reply_facts.h"
#include "limiter/bodies/reply_scanner.h"
#include "limiter/signal.h"

namespace limiter::internal {

// Reads JSON, JSON lines, server-sent events or AWS event frames. It goes by
// the bytes and not by Content-Type, because Gemini puts bare JSON in a stream
// and gateways mislabel both. The result does not depend on where pieces end.
class BodyFraming {
 public:
  void Feed(std::string_view piece);
  BodyState Finish();

  ReplyFacts& facts() { return facts_; }
  const ReplyFacts& facts() const { return facts_; }

 private:
  enum class State : uint8_t {
    kLineStart,
    kFieldName,
    kFieldStart,
    kFieldText,
    kFieldJson,
    kBareJson,
    kPlainText,
    kFrameHead,
    kFramePayload,
    kIgnored,
  };

  enum class Field : uint8_t { kData, kEvent, kError, kOther };

  // Each consumes the front of `piece`, or changes the state.
  void ReadLineStart(std::string_view& piece);
  void ReadFieldName(std::string_view& piece);
  void ReadFieldStart(std::string_view& piece);
  void ReadField(std::string_view& piece);
  void ReadFrameHead(std::string_view& piece);
  void ReadFramePayload(std::string_view& piece);

  std::string_view Keep(std::string_view part, size_t most);
  void StartDocument();
  void EndField(std::string_view text);

  ReplyFacts facts_;
  JsonScanner scanner_;
  State state_ = State::kLineStart;
  Field field_ = Field::kOther;
  // The part of a field's name or text, or of a frame's head, in earlier
  // pieces.
  std::string text_;
  size_t frame_left_ = 0;
  char line_end_ = 0;  // The byte before, if it ended a line.
  bool is_stream_ = false;
  bool has_content_ = false;
  bool damaged_ = false;
};

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REPLY_FRAMING_H_
