#include "limiter/bodies/reply_framing.h"

#include <algorithm>
#include <utility>

#include "limiter/headers/text.h"

namespace limiter::internal {
namespace {

constexpr size_t kMaxFieldName = 8;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// An AWS frame: its length, its headers' length and a checksum, four bytes
// each; the headers; the payload; and another checksum.
constexpr size_t kPrelude = 12;
constexpr size_t kChecksum = 4;

size_t BigEndian(std::string_view bytes) {
  size_t value = 0;
  for (const char c : bytes) value = value << 8 | static_cast<uint8_t>(c);
  return value;
}

std::string_view TakeBytes(std::string_view& text, size_t most) {
  const std::string_view taken = text.substr(0, most);
  text.remove_prefix(taken.size());
  return taken;
}

// The value of a frame's string header, or empty.
std::string_view FrameHeader(std::string_view head, std::string_view name) {
  TakeBytes(head, head.find(name));
  TakeBytes(head, name.size() + 1);  // And the byte that gives its type.
  const size_t size = BigEndian(TakeBytes(head, 2));
  return head.substr(0, size);
}

}  // namespace

void BodyFraming::Feed(std::string_view piece) {
  while (!piece.empty()) {
    switch (state_) {
      case State::kLineStart:
        ReadLineStart(piece);
        break;
      case State::kFieldName:
        ReadFieldName(piece);
        break;
      case State::kFieldStart:
        ReadFieldStart(piece);
        break;
      case State::kFieldText:
      case State::kFieldJson:
        ReadField(piece);
        break;
      case State::kBareJson:
        scanner_.Feed(piece, facts_);
        if (!scanner_.in_document()) state_ = State::kLineStart;
        break;
      case State::kFrameHead:
        ReadFrameHead(piece);
        break;
      case State::kFramePayload:
        ReadFramePayload(piece);
        break;
      case State::kPlainText:
        return facts_.AddMessage(piece);
      case State::kIgnored:
        return;
    }
  }
}

void BodyFraming::StartDocument() {
  damaged_ |= scanner_.in_document() || scanner_.failed();
  has_content_ = true;
  scanner_.Start();
  facts_.Start();
}

void BodyFraming::ReadLineStart(std::string_view& piece) {
  const char c = piece[0];
  const char before = std::exchange(line_end_, 0);
  if (scanner_.failed() && !is_stream_) {
    // What is left of broken JSON may be generated text.
    state_ = State::kIgnored;
  } else if (c == '\r' || c == '\n') {
    const bool blank_line = before != 0 && !(before == '\r' && c == '\n');
    if (blank_line && is_stream_) {
      facts_.EndEvent();
      damaged_ |= scanner_.in_document();
      if (scanner_.in_document()) scanner_ = {};
    }
    line_end_ = c;
    piece.remove_prefix(1);
  } else if (c == '{' || c == '[') {
    StartDocument();
    state_ = State::kBareJson;
  } else if (IsSpace(c) || kByteOrderMark.find(c) != kByteOrderMark.npos) {
    piece.remove_prefix(1);
  } else if (c == '\0' && !has_content_ && !is_stream_) {
    is_stream_ = true;
    state_ = State::kFrameHead;
  } else {
    name_.clear();
    state_ = State::kFieldName;
  }
}

void BodyFraming::ReadFieldName(std::string_view& piece) {
  while (!piece.empty() && IsLetter(piece[0]) && name_.size() < kMaxFieldName) {
    name_ += TakeBytes(piece, 1)[0];
  }
  if (piece.empty()) return;
  const std::string_view name = name_;
  if (is_stream_ || name == "data" || name == "event" || name == "id" ||
      name == "retry" || name.empty()) {
    if (Take(piece, ":")) {
      is_stream_ = true;
      state_ = State::kFieldStart;
      return;
    }
  }
  if (is_stream_) {
    name_.clear();  // Like a comment.
    state_ = State::kFieldText;
  } else if (has_content_ || (name.empty() && piece[0] == '<')) {
    state_ = State::kIgnored;  // The words of a web page are not about a quota.
  } else {
    facts_.AddMessage(name);
    state_ = State::kPlainText;
  }
}

void BodyFraming::ReadFieldStart(std::string_view& piece) {
  if (Take(piece, " ")) return;
  const std::string_view name = name_;
  state_ = State::kFieldText;
  if (name == "data" && scanner_.in_document()) {
    state_ = State::kFieldJson;  // One document on several lines.
  } else if (piece[0] == '{' && (name == "data" || name == "error")) {
    if (name == "error") facts_.MarkError();  // From llama.cpp.
    StartDocument();
    state_ = State::kFieldJson;
  }
}

void BodyFraming::ReadField(std::string_view& piece) {
  std::string_view part = TakeBytes(piece, FindEither(piece, '\n', '\r'));
  if (state_ == State::kFieldJson) {
    scanner_.Feed(part, facts_);
  } else {
    text_ += part.substr(0, JsonScanner::kMaxText - text_.size());
  }
  if (!piece.empty()) EndField();
}

void BodyFraming::EndField() {
  const std::string_view name = name_;
  const std::string_view text = Trim(text_);
  if (name == "event" && text == "error") facts_.MarkError();
  if (name == "data" && !text.empty()) {
    has_content_ = true;
    if (text == "[DONE]") {
      facts_.MarkEnd();
    } else if (facts_.has_error()) {
      facts_.AddMessage(text);
    }
  }
  text_.clear();
  state_ = State::kLineStart;
}

void BodyFraming::ReadFrameHead(std::string_view& piece) {
  if (text_.size() < kPrelude) {
    text_ += TakeBytes(piece, kPrelude - text_.size());
    if (text_.size() < kPrelude) return;
  }
  const size_t total = BigEndian(text_.substr(0, 4));
  const size_t headers = BigEndian(text_.substr(4, 4));
  const size_t head = kPrelude + headers;
  if (headers > JsonScanner::kMaxText || total < head + kChecksum) {
    state_ = State::kIgnored;
    return;
  }
  text_ += TakeBytes(piece, head - text_.size());
  if (text_.size() < head) return;

  facts_.EndEvent();
  for (const std::string_view name : {":exception-type", ":error-code"}) {
    const std::string_view code = FrameHeader(text_, name);
    if (!code.empty()) facts_.MarkError(code);
  }
  const std::string_view event = FrameHeader(text_, ":event-type");
  if (event == "messageStart") facts_.ExpectEnd();
  if (event == "messageStop") facts_.MarkEnd();
  frame_left_ = total - head;
  if (frame_left_ > kChecksum) StartDocument();
  text_.clear();
  state_ = State::kFramePayload;
}

void BodyFraming::ReadFramePayload(std::string_view& piece) {
  std::string_view payload =
      piece.substr(0, frame_left_ - std::min(frame_left_, kChecksum));
  scanner_.Feed(payload, facts_);
  frame_left_ -= TakeBytes(piece, frame_left_).size();
  if (frame_left_ == 0) state_ = State::kFrameHead;
}

BodyState BodyFraming::Finish() {
  if (state_ == State::kFieldName && !is_stream_) Feed("\n");
  if (state_ == State::kFieldText) EndField();
  if (state_ == State::kPlainText || state_ == State::kIgnored || damaged_ ||
      scanner_.failed()) {
    return BodyState::kUnparseable;
  }
  const bool mid_frame = state_ == State::kFramePayload || !text_.empty();
  return !has_content_ || scanner_.in_document() || mid_frame ||
                 (is_stream_ && facts_.awaits_end())
             ? BodyState::kTruncated
             : BodyState::kWhole;
}

}  // namespace limiter::internal
