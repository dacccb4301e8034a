#include "limiter/bodies/reply_scanner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "limiter/text.h"

namespace limiter::internal {
namespace {

constexpr ptrdiff_t kLane = 16;
constexpr ptrdiff_t kBlock = 64;

// Bit n is set if byte n of the kLane at `bytes` is `a` or `b`.
inline uint64_t LaneMask(const char* bytes, char a, char b) {
#ifdef __SSE2__
  const __m128i lane = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
  return static_cast<uint64_t>(
      _mm_movemask_epi8(_mm_or_si128(_mm_cmpeq_epi8(lane, _mm_set1_epi8(a)),
                                     _mm_cmpeq_epi8(lane, _mm_set1_epi8(b)))));
#else
  uint64_t mask = 0;
  for (int i = 0; i < kLane; ++i) {
    mask |= uint64_t{bytes[i] == a || bytes[i] == b} << i;
  }
  return mask;
#endif
}

template <char kA, char kB = kA>
inline uint64_t BlockMask(const char* bytes) {
  return LaneMask(bytes, kA, kB) | LaneMask(bytes + 16, kA, kB) << 16 |
         LaneMask(bytes + 32, kA, kB) << 32 |
         LaneMask(bytes + 48, kA, kB) << 48;
}

// The first `a` or `b` from `at`, or `end`. It may read from `begin`.
inline const char* Find(const char* begin, const char* at, const char* end,
                        char a, char b) {
  for (; end - at >= kLane; at += kLane) {
    if (const uint64_t found = LaneMask(at, a, b)) {
      return at + std::countr_zero(found);
    }
  }
  if (end - begin >= kLane) {
    const uint64_t found = LaneMask(end - kLane, a, b) | uint64_t{1} << kLane;
    return at + std::countr_zero(found >> (kLane - (end - at)));
  }
  while (at < end && *at != a && *at != b) ++at;
  return at;
}

// The backslashes that escape something: every other one in each run.
uint64_t Escapers(uint64_t backslashes) {
  constexpr uint64_t kEven = 0x5555'5555'5555'5555;
  const uint64_t starts = backslashes & ~(backslashes << 1);
  // Adding its first bit to a run clears the run.
  const uint64_t odd_runs = backslashes & (backslashes + (starts & kEven));
  return backslashes & (kEven ^ odd_runs);
}

// Bit n is set if an odd number of bits up to n are.
uint64_t RunningParity(uint64_t bits) {
  bits ^= bits << 1;
  bits ^= bits << 2;
  bits ^= bits << 4;
  bits ^= bits << 8;
  bits ^= bits << 16;
  return bits ^ bits << 32;
}

// Whether `c` can be in a number, or in a word such as null.
constexpr bool IsLiteral(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || IsUpper(c) || c == '.' ||
         c == '-' || c == '+';
}

}  // namespace

size_t FindEither(std::string_view text, char a, char b) {
  const char* begin = text.data();
  return static_cast<size_t>(Find(begin, begin, begin + text.size(), a, b) -
                             begin);
}

void AppendUnescaped(std::string_view text, std::string& out) {
  while (true) {
    out += TakeUntil(text, '\\');
    if (text.empty()) return;
    if (Take(text, "u")) {
      const std::string_view hex = text.substr(0, 4);
      unsigned code = '?';
      std::from_chars(hex.data(), hex.data() + hex.size(), code, 16);
      out += code < 0x80 ? static_cast<char>(code) : '?';
      text.remove_prefix(hex.size());
    } else {
      out += text[0] == 'n' ? '\n' : IsLetter(text[0]) ? ' ' : text[0];
      text.remove_prefix(1);
    }
  }
}

void JsonScanner::Start() {
  state_ = State::kValue;
  depth_ = 0;
  wanted_ = true;
  escaped_ = in_skipped_string_ = false;
  partial_.clear();
}

struct JsonScanner::Cursor {
  const char* begin;
  const char* at;
  const char* end;

  // Moves to the next token, if there is one.
  bool SkipSpace() {
    if (at < end && *at > ' ') [[likely]]
      return true;
    while (at < end && IsSpace(*at)) ++at;
    return at < end;
  }
};

std::string_view JsonScanner::Keep(std::string_view part) {
  return partial_ += part.substr(0, kMaxText - partial_.size());
}

inline bool JsonScanner::TakeString(Cursor& in, std::string_view& token) {
  const char* const start = in.at;
  while (true) {
    if (escaped_) [[unlikely]] {
      if (in.at == in.end) break;
      escaped_ = false;
      ++in.at;
    }
    in.at = Find(in.begin, in.at, in.end, '"', '\\');
    if (in.at == in.end) break;
    if (*in.at++ == '"') [[likely]] {
      token = std::string_view(start, in.at - 1).substr(0, kMaxText);
      if (!partial_.empty()) [[unlikely]]
        token = Keep(token);
      return true;
    }
    escaped_ = true;
  }
  if (wanted_) Keep({start, in.end});
  return false;
}

inline bool JsonScanner::TakeLiteral(Cursor& in, std::string_view& token) {
  const char* const start = in.at;
  while (in.at < in.end && IsLiteral(*in.at)) ++in.at;
  token = std::string_view(start, in.at).substr(0, kMaxText);
  if (in.at == in.end || !partial_.empty()) token = Keep(token);
  return in.at < in.end;
}

// Nearly every byte of a large reply passes through here, a block at a time.
inline bool JsonScanner::TakeSkipped(Cursor& in) {
  std::array<char, kBlock> padded;
  while (in.at < in.end) {
    // A short block is read as the end of a whole one, and its masks shifted.
    const ptrdiff_t size = std::min(in.end - in.at, kBlock);
    const ptrdiff_t shift = kBlock - size;
    const char* block = padded.data();
    if (in.at - in.begin >= shift) {
      block = in.at - shift;
    } else {
      padded.fill(' ');
      std::copy(in.at, in.end, padded.begin() + shift);
    }
    const uint64_t carried = escaped_ ? 1 : 0;
    const uint64_t escapers =
        Escapers(BlockMask<'\\'>(block) >> shift & ~carried);
    const uint64_t quotes =
        BlockMask<'"'>(block) >> shift & ~(escapers << 1 | carried);
    const uint64_t outside =
        RunningParity(quotes) ^ (in_skipped_string_ ? 0 : ~uint64_t{0});
    if (outside != 0) {
      const uint64_t opens = BlockMask<'{', '['>(block) >> shift & outside;
      const uint64_t closes = BlockMask<'}', ']'>(block) >> shift & outside;
      for (uint64_t rest = opens | closes; rest != 0; rest &= rest - 1) {
        const int at = std::countr_zero(rest);
        skipped_depth_ += static_cast<int64_t>(opens >> at & 1) * 2 - 1;
        if (skipped_depth_ == 0) {
          escaped_ = in_skipped_string_ = false;
          in.at += at + 1;
          return true;
        }
      }
    }
    escaped_ = (escapers >> (size - 1) & 1) != 0;
    in_skipped_string_ = (outside >> (size - 1) & 1) == 0;
    in.at += size;
  }
  return false;
}

// `c` must close the current container. A comma before it is let pass.
inline void JsonScanner::ReadClose(char c, Visitor& visitor) {
  if (depth_ > 0 && c == (InArray() ? ']' : '}')) {
    --depth_;
    visitor.Close();
    EndValue();
  } else {
    state_ = State::kFailed;
  }
}

inline void JsonScanner::ReadKeyStart(Cursor& in, Visitor& visitor) {
  if (!in.SkipSpace()) return;
  const char c = *in.at++;
  if (c != '"') return ReadClose(c, visitor);
  state_ = State::kInKey;
}

inline void JsonScanner::ReadColon(Cursor& in) {
  if (in.SkipSpace()) state_ = *in.at++ == ':' ? State::kValue : State::kFailed;
}

inline void JsonScanner::ReadValueStart(Cursor& in, Visitor& visitor) {
  if (!in.SkipSpace()) return;
  const char c = *in.at++;
  if (c == '"') {
    state_ = State::kInString;
  } else if (c == '{' || c == '[') {
    if (wanted_ && depth_ < kMaxDepth && visitor.Open(c == '[')) {
      const uint32_t bit = uint32_t{1} << ++depth_;
      arrays_ = c == '[' ? arrays_ | bit : arrays_ & ~bit;
      state_ = c == '[' ? State::kValue : State::kKey;
    } else {
      skipped_depth_ = 1;
      state_ = State::kInSkipped;
    }
  } else if (IsLiteral(c)) {
    --in.at;
    state_ = State::kInLiteral;
  } else if (InArray()) {
    ReadClose(c, visitor);
  } else {
    state_ = State::kFailed;
  }
}

inline void JsonScanner::ReadComma(Cursor& in, Visitor& visitor) {
  if (!in.SkipSpace()) return;
  const char c = *in.at++;
  if (c != ',') return ReadClose(c, visitor);
  wanted_ = true;
  state_ = InArray() ? State::kValue : State::kKey;
}

// The states are in the order of a member's text, so one turn reads a member.
[[gnu::flatten]] void JsonScanner::Feed(std::string_view& text,
                                        Visitor& visitor) {
  Cursor in = {text.data(), text.data(), text.data() + text.size()};
  std::string_view token;
  while (in.at < in.end && in_document()) {
    if (state_ == State::kKey) ReadKeyStart(in, visitor);
    if (state_ == State::kInKey && TakeString(in, token)) {
      wanted_ = visitor.Key(token);
      partial_.clear();
      state_ = State::kColon;
    }
    if (state_ == State::kColon) ReadColon(in);
    if (state_ == State::kValue) ReadValueStart(in, visitor);
    if ((state_ == State::kInString && TakeString(in, token)) ||
        (state_ == State::kInLiteral && TakeLiteral(in, token))) {
      if (wanted_) visitor.Value(token, state_ == State::kInString);
      partial_.clear();
      EndValue();
    } else if (state_ == State::kInSkipped && TakeSkipped(in)) {
      EndValue();
    }
    if (state_ == State::kComma) ReadComma(in, visitor);
  }
  text = {in.at, in.end};
}

}  // namespace limiter::internal
