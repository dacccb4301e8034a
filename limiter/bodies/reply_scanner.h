// Picks a few members out of JSON that arrives in pieces. A parser would need
// the whole reply in memory, and would lose its usage to one bad byte of text.

#ifndef LIMITER_BODIES_REPLY_SCANNER_H_
#define LIMITER_BODIES_REPLY_SCANNER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace limiter::internal {

// Scans one object or array. What the visitor declines is checked only for
// closed strings and balanced brackets, and may nest to any depth.
class JsonScanner {
 public:
  // Deeper containers are skipped, and longer strings are cut.
  static constexpr size_t kMaxDepth = 16;
  static constexpr size_t kMaxText = 4096;

  // Strings come without their quotes, and with their escapes as written.
  class Visitor {
   public:
    // Each returns whether to visit what follows. Close() ends a visited
    // Open().
    virtual bool Key(std::string_view name) = 0;
    virtual bool Open(bool is_array) = 0;
    virtual void Close() = 0;
    virtual void Value(std::string_view text, bool is_string) = 0;

   protected:
    ~Visitor() = default;
  };

  // Starts a document, and abandons any that is unfinished.
  void Start();

  // Removes from `text` all that belongs to the document.
  void Feed(std::string_view& text, Visitor& visitor);

  bool in_document() const { return state_ < State::kDone; }
  bool failed() const { return state_ == State::kFailed; }

 private:
  enum class State : uint8_t {
    kValue,
    kKey,
    kColon,
    kComma,
    kInKey,
    kInString,
    kInLiteral,
    kInSkipped,
    kDone,
    kFailed,
  };

  struct Cursor;

  // Each reads what its state expects, unless the text ends first.
  void ReadKeyStart(Cursor& in, Visitor& visitor);
  void ReadColon(Cursor& in);
  void ReadValueStart(Cursor& in, Visitor& visitor);
  void ReadComma(Cursor& in, Visitor& visitor);
  void ReadClose(char c, Visitor& visitor);

  // Each returns whether it reached the token's end.
  bool TakeString(Cursor& in, std::string_view& token);
  bool TakeLiteral(Cursor& in, std::string_view& token);
  bool TakeSkipped(Cursor& in);

  std::string_view Keep(std::string_view part);
  void EndValue() { state_ = depth_ == 0 ? State::kDone : State::kComma; }
  bool InArray() const { return (arrays_ >> depth_ & 1) != 0; }

  State state_ = State::kDone;
  size_t depth_ = 0;
  // Bit n is set if the container at depth n is an array.
  uint32_t arrays_ = 0;
  bool wanted_ = true;
  bool escaped_ = false;
  bool in_skipped_string_ = false;
  int64_t skipped_depth_ = 0;
  std::string partial_;  // The part of a token that came in earlier pieces.
};

// The offset of the first `a` or `b` in `text`, or its size.
size_t FindEither(std::string_view text, char a, char b);

// Appends a JSON string's text. An escape beyond ASCII becomes '?'.
void AppendUnescaped(std::string_view text, std::string& out);

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REPLY_SCANNER_H_
