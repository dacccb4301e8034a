#include "limiter/job/output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "limiter/job/line_reader.h"

namespace limiter::job {
namespace {

// Above the largest reply that the client takes, however it is escaped.
constexpr size_t kMaxResultBytes = size_t{2} << 30;

absl::Status Lock(const File& file) {
  if (flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  if (errno != EWOULDBLOCK) return file.Error("lock");
  return absl::FailedPreconditionError(
      absl::StrCat("another run is writing ", file.name()));
}

absl::StatusOr<File> OpenToAppend(const std::string& path) {
  if (path != "/dev/stdout") {
    return File::Open(path, O_WRONLY | O_APPEND | O_CREAT);
  }
  // Opening it again fails for a socket, and after `>file 2>&1` would let
  // messages overwrite rows.
  File file(dup(STDOUT_FILENO), path);
  if (fcntl(file.descriptor(), F_SETFL, O_APPEND) != 0) {
    return file.Error("open");
  }
  return file;
}

absl::Status ForEachLine(const std::string& path,
                         absl::FunctionRef<absl::Status(const Line&)> visit) {
  absl::StatusOr<File> file = File::Open(path, O_RDONLY);
  if (!file.ok()) return file.status();
  return LineReader(kMaxResultBytes).ForEach(*file, visit);
}

// Whether `line`, which is not JSON, is what a crash leaves of a row. With no
// row before it to show whose the file is, it must begin as ours do.
bool IsTorn(const Line& line, bool follows_a_row) {
  return !line.terminated &&
         (follows_a_row ||
          kResultPrefix.starts_with(line.text.substr(0, kResultPrefix.size())));
}

}  // namespace

Output::Output(File file)
    : file_(std::move(file)), regular_(file_.IsRegular()) {}

absl::StatusOr<Output> Output::Open(const std::string& path) {
  while (true) {
    absl::StatusOr<File> file = OpenToAppend(path);
    if (!file.ok()) return file.status();
    if (!file->IsRegular()) return Output(*std::move(file));
    if (absl::Status status = Lock(*file); !status.ok()) return status;
    // Otherwise this is the lock of a file that a rewrite has just replaced.
    if (file->IsAt(path)) return Output(*std::move(file));
  }
}

absl::Status Output::Read(
    absl::FunctionRef<absl::Status(const StoredResult&)> visit) {
  if (!regular_) return absl::OkStatus();
  size_ = lseek(file_.descriptor(), 0, SEEK_END);
  bool follows_a_row = false;
  return ForEachLine(file_.name(), [&](const Line& line) {
    const absl::StatusOr<StoredResult> stored = ParseResult(line.text);
    if (absl::IsInvalidArgument(stored.status()) &&
        IsTorn(line, follows_a_row)) {
      size_ = line.offset;
      return absl::OkStatus();
    }
    const absl::Status status = stored.ok() ? visit(*stored) : stored.status();
    if (!status.ok()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot resume from ", file_.name(), ": its line ", line.number,
          " is ", status.message(), "; ",
          follows_a_row ? "delete that line" : "choose another --output"));
    }
    follows_a_row = true;
    has_failures_ |= !stored->succeeded;
    lacks_line_end_ = !line.terminated;
    return absl::OkStatus();
  });
}

absl::Status Output::KeepSuccesses() {
  if (!regular_) return absl::OkStatus();
  absl::Status status;
  if (has_failures_) {
    status = Rewrite();
  } else if (lacks_line_end_) {
    status = file_.Write("\n");
  } else if (size_ < lseek(file_.descriptor(), 0, SEEK_END)) {
    status = file_.Truncate(size_);
  }
  size_ = lseek(file_.descriptor(), 0, SEEK_END);
  return status;
}

absl::Status Output::Rewrite() {
  // Through any symbolic link, which renaming would otherwise replace.
  std::error_code error;
  const std::string path = std::filesystem::canonical(file_.name(), error);
  if (error) return absl::ErrnoToStatus(error.value(), file_.name());

  // Always the same name, so that what a killed run left is cleared away.
  const std::string copy_path = path + ".limiter-new";
  unlink(copy_path.c_str());
  absl::StatusOr<File> copy =
      File::Open(copy_path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL);
  if (!copy.ok()) return copy.status();
  // The copy is locked first, so that the path never leads to an unlocked file.
  absl::Status status = Lock(*copy);
  if (status.ok()) status = CopySuccesses(*copy);
  if (status.ok() && std::rename(copy_path.c_str(), path.c_str()) != 0) {
    status = file_.Error("replace");
  }
  if (!status.ok()) {
    unlink(copy_path.c_str());
    return status;
  }
  file_ = File(dup(copy->descriptor()), file_.name());
  // Rows appended from now on would be lost with the rename in a power cut.
  absl::StatusOr<File> directory =
      File::Open(std::filesystem::path(path).parent_path(), O_RDONLY);
  if (directory.ok()) directory->Sync().IgnoreError();
  return absl::OkStatus();
}

absl::Status Output::CopySuccesses(File& copy) {
  struct stat original = {};
  if (fstat(file_.descriptor(), &original) != 0 ||
      fchmod(copy.descriptor(), original.st_mode) != 0) {
    return copy.Error("set the permissions of");
  }
  const absl::Status status = ForEachLine(file_.name(), [&](const Line& line) {
    const absl::StatusOr<StoredResult> stored = ParseResult(line.text);
    if (!stored.ok() || !stored->succeeded) return absl::OkStatus();
    return copy.Write(std::string(line.text) + '\n');
  });
  return status.ok() ? copy.Sync() : status;
}

absl::Status Output::Append(const Result& result) {
  const std::string line = Format(result);
  absl::Status status = file_.Write(line);
  if (status.ok()) {
    size_ += static_cast<int64_t>(line.size());
  } else if (regular_) {
    file_.Truncate(size_).IgnoreError();  // Or else the next run cuts it off.
  }
  return status;
}

absl::Status Output::Sync() {
  return regular_ ? file_.Sync() : absl::OkStatus();
}

}  // namespace limiter::job
