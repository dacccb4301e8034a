// Internal: small pieces of text handling that the parts share.

#ifndef LIMITER_TEXT_H_
#define LIMITER_TEXT_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace limiter::internal {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr char ToLower(char c) {
  return IsUpper(c) ? static_cast<char>(c - 'A' + 'a') : c;
}
constexpr bool IsLetter(char c) {
  return ToLower(c) >= 'a' && ToLower(c) <= 'z';
}
constexpr bool IsAlnum(char c) { return IsLetter(c) || IsDigit(c); }
constexpr bool IsSpace(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

// Accepts C strings, and string types that do not convert to std::string_view.
template <typename String>
constexpr std::string_view View(const String& text) {
  if constexpr (std::is_convertible_v<const String&, std::string_view>) {
    return text;
  } else {
    return {text.data(), static_cast<size_t>(text.size())};
  }
}

// The first `kCapacity` bytes of a text, held without allocating.
template <size_t kCapacity>
class ShortText {
 public:
  void Assign(std::string_view text) {
    size_ = text.copy(bytes_.data(), kCapacity);
  }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, kCapacity> bytes_{};
  size_t size_ = 0;
};

constexpr std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

// Whether `text` is `lower` in any letter case.
constexpr bool Is(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, ToLower);
}

constexpr bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Whether `text` starts with a byte-order mark of UTF-16.
constexpr bool IsUtf16(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

// The Take functions remove what they read from the front of `text`.

constexpr bool Take(std::string_view& text, std::string_view prefix) {
  // Unlike starts_with(), this compares a constant length, so it is inlined.
  if (text.size() < prefix.size() ||
      !std::equal(prefix.begin(), prefix.end(), text.begin())) {
    return false;
  }
  text.remove_prefix(prefix.size());
  return true;
}

constexpr void TakeByteOrderMark(std::string_view& text) {
  Take(text, "\xEF\xBB\xBF");
}

template <typename Predicate>
constexpr std::string_view TakeWhile(std::string_view& text, Predicate keep) {
  size_t size = 0;
  while (size < text.size() && keep(text[size])) ++size;
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

// What precedes `separator`, or everything. The separator is removed too.
constexpr std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// One line, whichever way lines end. The ending is removed too.
constexpr std::string_view TakeLine(std::string_view& text) {
  const std::string_view line =
      TakeWhile(text, [](char c) { return c != '\r' && c != '\n'; });
  Take(text, "\r");
  Take(text, "\n");
  return line;
}

// One or more digits. Saturates.
constexpr std::optional<int64_t> TakeInteger(std::string_view& text) {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  int64_t value = 0;
  const std::string_view digits = TakeWhile(text, [&value](char c) {
    if (!IsDigit(c)) return false;
    value = value >= kMax / 10 ? kMax : value * 10 + (c - '0');
    return true;
  });
  return digits.empty() ? std::nullopt : std::optional(value);
}

// `text`, which a user or a server wrote, for a message: in quotes, short, and
// with every byte that a terminal could act on escaped.
std::string Shown(std::string_view text);

// "1,234,567". Requires that `count` is not negative.
std::string Grouped(int64_t count);

}  // namespace limiter::internal

#endif  // LIMITER_TEXT_H_
