// An open file, with errors that name it.

#ifndef LIMITER_JOB_FILE_H_
#define LIMITER_JOB_FILE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace limiter::job {

// Unbuffered, so that what was written survives the process being killed.
class File {
 public:
  // `flags` are those of open(2).
  static absl::StatusOr<File> Open(const std::string& path, int flags);
  // A nameless file in the temporary directory.
  static absl::StatusOr<File> Temporary();

  // Takes over `descriptor`.
  File(int descriptor, std::string name);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }

  // False for a pipe, terminal or device, which cannot be read twice.
  bool IsRegular() const;
  // Whether `path` leads to this file now, by whatever links.
  bool IsAt(const std::string& path) const;
  // Whether Read() would return at once, or comes to within `wait`.
  bool IsReadable(std::chrono::milliseconds wait) const;

  // Appends up to `size` bytes to `bytes` and returns how many; 0 at the end.
  absl::StatusOr<size_t> Read(size_t size, std::string& bytes);
  // Shorter than `size` only if the file ends first.
  absl::StatusOr<std::string> ReadAt(int64_t offset, size_t size) const;
  absl::Status Write(std::string_view bytes);
  absl::Status Seek(int64_t offset);
  absl::Status Truncate(int64_t size);
  // Waits until what was written is on the disk.
  absl::Status Sync();

  // "cannot ACTION NAME", with the cause that errno gives.
  absl::Status Error(std::string_view action) const;

 private:
  int descriptor_;
  std::string name_;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_FILE_H_
