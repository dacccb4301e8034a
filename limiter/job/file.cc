#include "limiter/job/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"

namespace limiter::job {

absl::StatusOr<File> File::Open(const std::string& path, int flags) {
  File file(open(path.c_str(), flags | O_CLOEXEC, 0666), path);
  if (file.descriptor_ < 0) return file.Error("open");
  return file;
}

absl::StatusOr<File> File::Temporary() {
  std::error_code error;
  std::string path =
      std::filesystem::temp_directory_path(error) / "limiter-XXXXXX";
  if (error) return absl::ErrnoToStatus(error.value(), "cannot use TMPDIR");
  const int descriptor = mkstemp(path.data());
  File file(descriptor, path);
  if (descriptor < 0) return file.Error("create");
  unlink(path.c_str());
  return file;
}

File::File(int descriptor, std::string name)
    : descriptor_(descriptor), name_(std::move(name)) {}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool File::IsRegular() const {
  struct stat status = {};
  return fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
}

bool File::IsAt(const std::string& path) const {
  struct stat mine = {};
  struct stat theirs = {};
  return fstat(descriptor_, &mine) == 0 && stat(path.c_str(), &theirs) == 0 &&
         mine.st_dev == theirs.st_dev && mine.st_ino == theirs.st_ino;
}

bool File::IsReadable(std::chrono::milliseconds wait) const {
  pollfd request = {.fd = descriptor_, .events = POLLIN, .revents = 0};
  return poll(&request, 1, static_cast<int>(wait.count())) > 0;
}

absl::StatusOr<size_t> File::Read(size_t size, std::string& bytes) {
  const size_t start = bytes.size();
  bytes.resize(start + size);
  const ssize_t count = read(descriptor_, &bytes[start], size);
  bytes.resize(start + std::max<ssize_t>(count, 0));
  if (count < 0) return Error("read");
  return count;
}

absl::StatusOr<std::string> File::ReadAt(int64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  const ssize_t count = pread(descriptor_, bytes.data(), size, offset);
  if (count < 0) return Error("read");
  bytes.resize(count);
  return bytes;
}

absl::Status File::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) return Error("write");
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status File::Seek(int64_t offset) {
  if (lseek(descriptor_, offset, SEEK_SET) < 0) return Error("seek in");
  return absl::OkStatus();
}

absl::Status File::Truncate(int64_t size) {
  return ftruncate(descriptor_, size) == 0 ? absl::OkStatus() : Error("cut");
}

absl::Status File::Sync() {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : Error("write");
}

absl::Status File::Error(std::string_view action) const {
  const int cause = errno;
  return absl::ErrnoToStatus(
      cause, absl::StrCat("cannot ", std::string(action), " ", name_));
}

}  // namespace limiter::job
