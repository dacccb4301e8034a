#include "limiter/cli/command.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"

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
