#include "limiter/job/line_reader.h"

#include <utility>

#include "limiter/text.h"

namespace limiter::job {
namespace {

constexpr size_t kBlockBytes = 64 << 10;

}  // namespace

absl::Status LineReader::Fill(File& file) {
  if (start_ > 0) {
    // A copy, unlike erasing, gives back the memory of a long line.
    std::string(unread()).swap(buffer_);
    buffer_offset_ += static_cast<int64_t>(std::exchange(start_, 0));
  }
  const absl::StatusOr<size_t> count = file.Read(kBlockBytes, buffer_);
  at_end_ = count.ok() && *count == 0;
  return count.status();
}

std::optional<Line> LineReader::Next() {
  while (!unread().empty()) {
    const std::string_view rest = unread();
    const size_t end = rest.find('\n', searched_);
    const bool terminated = end != std::string_view::npos;
    std::string_view raw = rest.substr(0, end);
    const bool too_long = raw.size() - raw.ends_with('\r') > max_bytes_;
    if (!terminated && !at_end_ && !too_long && !skipping_) {
      searched_ = rest.size();
      break;
    }
    searched_ = 0;
    start_ += raw.size() + terminated;
    if (std::exchange(skipping_, !terminated)) continue;

    ++lines_;
    // Joining files puts a byte-order mark at the start of any line.
    internal::TakeByteOrderMark(raw);
    const std::string_view text = internal::Trim(raw);
    if (text.empty()) continue;
    return Line{.number = lines_,
                .offset = buffer_offset_ + (text.data() - buffer_.data()),
                .text = text,
                .too_long = too_long,
                .terminated = terminated};
  }
  return std::nullopt;
}

absl::Status LineReader::ForEach(
    File& file, absl::FunctionRef<absl::Status(const Line&)> visit) {
  while (true) {
    while (const std::optional<Line> line = Next()) {
      if (absl::Status status = visit(*line); !status.ok()) return status;
    }
    if (at_end_) return absl::OkStatus();
    if (absl::Status status = Fill(file); !status.ok()) return status;
  }
}

}  // namespace limiter::job
