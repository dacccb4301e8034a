#include "limiter/bodies/reply_scanner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "limiter/headers/text.h"

namespace limiter::internal {
namespace {

constexpr size_t kLane = 16;
constexpr size_t kBlock = 64;

// Bit n is set if byte n of the kLane at `bytes` is `a` or `b`.
uint64_t LaneMask(const char* bytes, char a, char b) {
#ifdef __SSE2__
  const __m128i lane = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
  return static_cast<uint64_t>(
      _mm_movemask_epi8(_mm_or_si128(_mm_cmpeq_epi8(lane, _mm_set1_epi8(a)),
                                     _mm_cmpeq_epi8(lane, _mm_set1_epi8(b)))));
#else
  uint64_t mask = 0;
  for (size_t i = 0; i < kLane; ++i) {
    mask |= uint64_t{bytes[i] == a || bytes[i] == b} << i;
  }
  return mask;
#endif
}

template <char kA, char kB = kA>
uint64_t BlockMask(const char* bytes) {
  return LaneMask(bytes, kA, kB) | LaneMask(bytes + 16, kA, kB) << 16 |
         LaneMask(bytes + 32, kA, kB) << 32 |
         LaneMask(bytes + 48, kA, kB) << 48;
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

constexpr bool IsLiteral(char c) {
  return IsAlnum(c) || c == '.' || c == '-' || c == '+';
}

}  // namespace

size_t FindEither(std::string_view text, char a, char b) {
  size_t at = 0;
  for (; at + kLane <= text.size(); at += kLane) {
    if (const uint64_t found = LaneMask(text.data() + at, a, b)) {
      return at + static_cast<size_t>(std::countr_zero(found));
    }
  }
  while (at < text.size() && text[at] != a && text[at] != b) ++at;
  return at;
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

std::string_view JsonScanner::Join(std::string_view last) {
  if (partial_.empty()) return last.substr(0, kMaxText);
  return partial_ += last.substr(0, kMaxText - partial_.size());
}

bool JsonScanner::Suspend(std::string_view& text) {
  if (wanted_) partial_ += text.substr(0, kMaxText - partial_.size());
  text.remove_prefix(text.size());
  return false;
}

inline bool JsonScanner::TakeString(std::string_view& text,
                                    std::string_view& token) {
  size_t at = std::exchange(escaped_, false) ? 1 : 0;
  for (; at < text.size(); at += 2) {
    at += FindEither(text.substr(at), '"', '\\');
    if (at == text.size()) break;
    if (text[at] == '"') {
      token = Join(text.substr(0, at));
      text.remove_prefix(at + 1);
      return true;
    }
  }
  escaped_ = at > text.size();
  return Suspend(text);
}

inline bool JsonScanner::TakeLiteral(std::string_view& text,
                                     std::string_view& token) {
  std::string_view rest = text;
  const std::string_view taken = TakeWhile(rest, IsLiteral);
  if (rest.empty()) return Suspend(text);
  token = Join(taken);
  text = rest;
  return true;
}

// Nearly every byte of a large reply passes through here, a block at a time.
bool JsonScanner::TakeSkipped(std::string_view& text) {
  std::array<char, kBlock> padded;
  while (!text.empty()) {
    const size_t size = std::min(text.size(), kBlock);
    const char* block = text.data();
    if (size < kBlock) {
      padded.fill(' ');
      text.copy(padded.data(), size);
      block = padded.data();
    }
    const uint64_t carried = escaped_ ? 1 : 0;
    const uint64_t escapers = Escapers(BlockMask<'\\'>(block) & ~carried);
    const uint64_t escaped = escapers << 1 | carried;
    const uint64_t in_string = RunningParity(BlockMask<'"'>(block) & ~escaped) ^
                               (in_skipped_string_ ? ~uint64_t{0} : 0);
    const uint64_t opens = BlockMask<'{', '['>(block) & ~in_string;
    const uint64_t closes = BlockMask<'}', ']'>(block) & ~in_string;
    for (uint64_t rest = opens | closes; rest != 0; rest &= rest - 1) {
      const int at = std::countr_zero(rest);
      skipped_depth_ += static_cast<int64_t>(opens >> at & 1) * 2 - 1;
      if (skipped_depth_ == 0) {
        escaped_ = in_skipped_string_ = false;
        text.remove_prefix(static_cast<size_t>(at) + 1);
        return true;
      }
    }
    escaped_ = (escapers >> (size - 1) & 1) != 0;
    in_skipped_string_ = (in_string >> (size - 1) & 1) != 0;
    text.remove_prefix(size);
  }
  return false;
}

// Takes one character between tokens. A trailing comma is let pass.
inline void JsonScanner::Punctuate(char c, Visitor& visitor) {
  if (c == '"' && state_ == State::kKey) {
    wanted_ = true;
    state_ = State::kInKey;
  } else if (c == ':' && state_ == State::kColon) {
    state_ = State::kValue;
  } else if (c == '"' && state_ == State::kValue) {
    state_ = State::kInString;
  } else if (c == ',' && state_ == State::kComma) {
    wanted_ = true;
    state_ = InArray() ? State::kValue : State::kKey;
  } else if ((c == '{' || c == '[') && state_ == State::kValue) {
    if (wanted_ && depth_ < kMaxDepth && visitor.Open(c == '[')) {
      const uint32_t bit = uint32_t{1} << ++depth_;
      arrays_ = c == '[' ? arrays_ | bit : arrays_ & ~bit;
      state_ = c == '[' ? State::kValue : State::kKey;
    } else {
      skipped_depth_ = 1;
      state_ = State::kInSkipped;
    }
  } else if (depth_ > 0 && c == (InArray() ? ']' : '}') &&
             (InArray() || state_ == State::kKey || state_ == State::kComma)) {
    --depth_;
    visitor.Close();
    EndValue();
  } else if (!IsSpace(c)) {
    state_ = State::kFailed;
  }
}

void JsonScanner::Feed(std::string_view& text, Visitor& visitor) {
  std::string_view rest = text;
  std::string_view token;
  while (!rest.empty() && in_document()) {
    if (state_ < State::kInKey) {
      if (state_ == State::kValue && IsLiteral(rest[0])) {
        state_ = State::kInLiteral;
      } else {
        Punctuate(rest[0], visitor);
        rest.remove_prefix(1);
      }
    } else if (state_ == State::kInSkipped) {
      if (TakeSkipped(rest)) EndValue();
    } else if (state_ == State::kInLiteral ? TakeLiteral(rest, token)
                                           : TakeString(rest, token)) {
      if (state_ == State::kInKey) {
        wanted_ = visitor.Key(token);
        state_ = State::kColon;
      } else {
        if (wanted_) visitor.Value(token, state_ == State::kInString);
        EndValue();
      }
      partial_.clear();
    }
  }
  text = rest;
}

}  // namespace limiter::internal
