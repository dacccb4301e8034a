#include "limiter/bodies/reply_framing.h"

#include <algorithm>
#include <utility>

#include "limiter/text.h"

namespace limiter::internal {
namespace {

constexpr size_t kMaxFieldName = 8;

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

// The states are in the order of a line's text, so one turn reads a line.
[[gnu::flatten]] void BodyFraming::Feed(std::string_view piece) {
  const auto at = [&](State state) {
    return state_ == state && !piece.empty();
  };
  while (!piece.empty() && state_ != State::kIgnored) {
    while (at(State::kLineStart)) ReadLineStart(piece);
    if (at(State::kFieldName)) ReadFieldName(piece);
    if (at(State::kFieldStart)) ReadFieldStart(piece);
    if (at(State::kFieldText) || at(State::kFieldJson)) {
      ReadField(piece);
    } else if (at(State::kBareJson)) {
      scanner_.Feed(piece, facts_);
      if (!scanner_.in_document()) state_ = State::kLineStart;
    } else if (at(State::kFrameHead)) {
      ReadFrameHead(piece);
    } else if (at(State::kFramePayload)) {
      ReadFramePayload(piece);
    } else if (at(State::kPlainText)) {
      return facts_.AddMessage(piece);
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
    const bool blank_line = before != 0 && (before != '\r' || c != '\n');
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
  } else if (IsSpace(c) || c == '\xEF' || c == '\xBB' || c == '\xBF') {
    piece.remove_prefix(1);  // Indentation, or a byte order mark.
  } else if (c == '\0' && !has_content_ && !is_stream_) {
    is_stream_ = true;
    state_ = State::kFrameHead;
  } else {
    state_ = State::kFieldName;
  }
}

std::string_view BodyFraming::Keep(std::string_view part, size_t most) {
  return text_ += part.substr(0, most - text_.size());
}

void BodyFraming::ReadFieldName(std::string_view& piece) {
  std::string_view front = piece.substr(0, kMaxFieldName - text_.size());
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  std::string_view name = TakeBytes(piece, TakeWhile(front, is_lower).size());
  if (piece.empty() || !text_.empty()) name = Keep(name, kMaxFieldName);
  if (piece.empty()) return;

  field_ = name == "data"    ? Field::kData
           : name == "event" ? Field::kEvent
           : name == "error" ? Field::kError
                             : Field::kOther;
  const bool starts_stream = field_ <= Field::kEvent || name == "id" ||
                             name == "retry" || name.empty();
  if ((is_stream_ || starts_stream) && Take(piece, ":")) {
    is_stream_ = true;
    state_ = State::kFieldStart;
  } else if (is_stream_) {
    field_ = Field::kOther;
    state_ = State::kFieldText;
  } else if (has_content_ || (name.empty() && piece[0] == '<')) {
    state_ = State::kIgnored;  // The words of a web page are not about a quota.
  } else {
    facts_.AddMessage(name);
    state_ = State::kPlainText;
  }
  text_.clear();
}

void BodyFraming::ReadFieldStart(std::string_view& piece) {
  TakeWhile(piece, [](char c) { return c == ' '; });
  if (piece.empty()) return;
  state_ = State::kFieldText;
  if (field_ == Field::kData && scanner_.in_document()) {
    state_ = State::kFieldJson;  // One document on several lines.
  } else if (piece[0] == '{' &&
             (field_ == Field::kData || field_ == Field::kError)) {
    StartDocument();
    if (field_ == Field::kError) facts_.MarkError();  // From llama.cpp.
    state_ = State::kFieldJson;
  }
}

void BodyFraming::ReadField(std::string_view& piece) {
  std::string_view part = TakeBytes(piece, FindEither(piece, '\n', '\r'));
  if (state_ == State::kFieldJson) {
    scanner_.Feed(part, facts_);
    if (!piece.empty()) state_ = State::kLineStart;
    return;
  }
  part = part.substr(0, JsonScanner::kMaxText);
  if (piece.empty() || !text_.empty()) part = Keep(part, JsonScanner::kMaxText);
  if (!piece.empty()) EndField(part);
}

void BodyFraming::EndField(std::string_view text) {
  text = Trim(text);
  if (field_ == Field::kEvent && text == "error") facts_.MarkError();
  if (field_ == Field::kData && !text.empty()) {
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

  frame_left_ = total - head;
  if (frame_left_ > kChecksum) StartDocument();
  for (const std::string_view name : {":exception-type", ":error-code"}) {
    const std::string_view code = FrameHeader(text_, name);
    if (!code.empty()) facts_.MarkError(code);
  }
  const std::string_view event = FrameHeader(text_, ":event-type");
  if (event == "messageStart") facts_.ExpectEnd();
  if (event == "messageStop") facts_.MarkEnd();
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
  if (state_ == State::kFieldText) EndField(text_);
  if (state_ == State::kPlainText || state_ == State::kIgnored || damaged_ ||
      scanner_.failed()) {
    return BodyState::kUnparseable;
  }
  const bool mid_frame = state_ == State::kFramePayload ||
                         (state_ == State::kFrameHead && !text_.empty());
  return !has_content_ || scanner_.in_document() || mid_frame ||
                 (is_stream_ && facts_.awaits_end())
             ? BodyState::kTruncated
             : BodyState::kWhole;
}

}  // namespace limiter::internal
