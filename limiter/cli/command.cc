#include "limiter/cli/command.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "limiter/range.h"

namespace limiter::cli {

CLI::App& AddCommand(CLI::App& app, const std::string& name,
                     const std::string& summary, const std::string& example,
                     std::function<int()> run) {
  return *app.add_subcommand(name, summary)
              ->footer("Example:\n  " + example)
              ->callback([run = std::move(run)] {
                if (const int status = run()) throw CLI::RuntimeError(status);
              });
}

CLI::Validator Between(double least, double most) {
  const auto complaint = [=](const std::string& text) {
    double value = 0;
    if (!absl::SimpleAtod(text, &value)) return text + " is not a number";
    return std::string(internal::InRange("it", value, least, most).message());
  };
  return {complaint, ""};
}

CLI::Validator AsNanoseconds(Duration least) {
  const auto convert = [least](std::string& text) -> std::string {
    absl::Duration time;
    if (double seconds = 0; absl::SimpleAtod(text, &seconds)) {
      time = absl::Seconds(seconds);
    } else if (!absl::ParseDuration(text, &time)) {
      time = absl::InfiniteDuration();
    }
    if (time < absl::FromChrono(least) || time > absl::Seconds(1'000'000)) {
      return absl::StrCat("expected a time from ", ToSeconds(least),
                          " to 1000000 seconds, such as 2, 1.5s or 800ms");
    }
    text = absl::StrCat(absl::ToInt64Nanoseconds(time));
    return "";
  };
  return {convert, ""};
}

int Fail(const absl::Status& error) {
  std::cerr << "limiter: " << error.message() << '\n';
  return kExitUsage;
}

absl::StatusOr<std::string> ReadInput(const std::string& path,
                                      size_t max_bytes) {
  const bool piped = path.empty() || path == "-";
  const std::string name = piped ? "standard input" : path;
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(
      piped ? nullptr : std::fopen(path.c_str(), "rb"), &std::fclose);
  FILE* const file = piped ? stdin : opened.get();
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot open " + name);

  std::string bytes;
  std::array<char, 1 << 16> block;
  while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
    if (bytes.size() + size > max_bytes) {
      return absl::OutOfRangeError(absl::StrCat(
          name, " is longer than the limit of ", max_bytes, " bytes"));
    }
    bytes.append(block.data(), size);
  }
  if (std::ferror(file) != 0) {
    return absl::ErrnoToStatus(errno, "cannot read " + name);
  }
  return bytes;
}

}  // namespace limiter::cli
