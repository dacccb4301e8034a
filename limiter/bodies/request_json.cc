#include "limiter/bodies/request_json.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "limiter/text.h"

namespace limiter::internal {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSpaces = " \t\r\n";

// simdjson does not say where it failed, and refuses some valid JSON. This
// reads such a body again, to find the fault or rewrite what was refused.
class Proofreader {
 public:
  explicit Proofreader(std::string& text) : text_(text) {}

  absl::Status Run() {
    if (IsUtf16(text_)) {
      Fail("it is UTF-16; save it as UTF-8");
    } else if (Value(1)) {
      Skip(kSpaces);
      if (at_ == text_.size()) return absl::OkStatus();
      Fail("more follows the first value; give one request");
    }
    const std::string_view before(text_.data(), at_);
    return absl::InvalidArgumentError(
        absl::StrCat("the request is not JSON at line ",
                     1 + std::ranges::count(before, '\n'), ", column ",
                     at_ - before.rfind('\n'), ": ",
                     at_ == text_.size() ? "it ends too soon; " : "", fault_));
  }

 private:
  bool Value(size_t depth) {
    if (depth >= simdjson::DEFAULT_MAX_DEPTH) return Fail("nested too deeply");
    if (Token("{"))
      return Items("}", [&] { return Key() && Value(depth + 1); });
    if (Token("[")) return Items("]", [&] { return Value(depth + 1); });
    if (Token("\"")) return String();
    return Take("true") || Take("false") || Take("null") || Number();
  }

  bool Items(std::string_view end, auto item) {
    if (Token(end)) return true;
    do {
      if (!item()) return false;
    } while (Token(","));
    return Token(end) ||
           Fail(end == "}" ? "expected ',' or '}'" : "expected ',' or ']'");
  }

  bool Key() {
    if (!Token("\"")) return Fail("expected a name in double quotes");
    return String() && (Token(":") || Fail("expected ':'"));
  }

  bool String() {
    const size_t start = at_;
    while (!Take("\"")) {
      if (at_ == text_.size()) return Fail("expected '\"'");
      if (static_cast<unsigned char>(text_[at_]) < ' ') {
        return Fail("a line break or control character must be escaped");
      }
      if (text_[at_] != '\\') {
        ++at_;
      } else if (!Escape()) {
        return Fail("invalid escape");
      }
    }
    if (simdjson::validate_utf8(&text_[start], at_ - start)) return true;
    at_ = start - 1;
    return Fail("this string is not UTF-8");
  }

  bool Escape() {
    if (const std::optional<unsigned> unit = CodeUnit(at_)) {
      if (*unit >> 10 == 0x36 && CodeUnit(at_ + 6).value_or(0) >> 10 == 0x37) {
        at_ += 6;  // A surrogate pair.
      } else if (*unit >> 11 == 0x1B) {
        text_.replace(at_, 6, "\\uFFFD");
      }
      at_ += 6;
      return true;
    }
    ++at_;
    return Skip("\"\\/bfnrt", 1);
  }

  // The value of the \u escape at `at`, if there is one.
  std::optional<unsigned> CodeUnit(size_t at) const {
    const std::string_view escape = std::string_view(text_).substr(at, 6);
    if (escape.size() < 6 || !escape.starts_with("\\u")) return std::nullopt;
    unsigned unit = 0;
    const char* const end = escape.data() + 6;
    if (std::from_chars(end - 4, end, unit, 16).ptr != end) return std::nullopt;
    return unit;
  }

  bool Number() {
    Take("-");
    const size_t start = at_;
    if (!Take("0") && !Skip(kDigits)) return Fail("expected a value");
    if (Take(".") && !Skip(kDigits)) return Fail("expected a digit");
    if (Skip("eE", 1)) {
      Skip("+-", 1);
      if (!Skip(kDigits)) return Fail("expected a digit");
    }
    const size_t size = at_ - start;
    if (double value = 0;
        absl::SimpleAtod({&text_[start], size}, &value) && value >= 9e18) {
      text_.replace(start, size, "9e18" + std::string(size - 4, ' '));
    }
    return true;
  }

  bool Token(std::string_view token) {
    Skip(kSpaces);
    return Take(token);
  }

  bool Take(std::string_view word) {
    if (!std::string_view(text_).substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  // Passes over up to `most` of these characters. False if there are none.
  bool Skip(std::string_view set, size_t most = std::string_view::npos) {
    const std::string_view rest = std::string_view(text_).substr(at_, most);
    const size_t count = std::min(rest.find_first_not_of(set), rest.size());
    at_ += count;
    return count > 0;
  }

  bool Fail(const char* fault) {
    fault_ = fault;
    return false;
  }

  std::string& text_;
  size_t at_ = 0;
  const char* fault_ = "";
};

}  // namespace

absl::StatusOr<Json> ParseRequest(std::string_view body,
                                  simdjson::dom::parser& parser) {
  TakeByteOrderMark(body);
  if (body.empty()) return absl::InvalidArgumentError("the request is empty");
  Json root;
  if (!parser.parse(body.data(), body.size()).get(root)) return root;

  std::string mended(body);
  if (absl::Status read = Proofreader(mended).Run(); !read.ok()) return read;
  if (const auto error = parser.parse(mended).get(root)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request cannot be read: ", simdjson::error_message(error)));
  }
  return root;
}

std::string_view StringAt(Json object,
                          std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (std::string_view text; !object[key].get(text)) return text;
  }
  return {};
}

}  // namespace limiter::internal
