#include "limiter/job/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <string_view>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "limiter/text.h"

namespace limiter::job {
namespace {

// How far the first row is looked for.
constexpr size_t kHeadBytes = 64 << 10;

// Why the file that starts with `head` is not JSON lines, or empty if it is.
// One bad first line proves nothing, so until `head` is at its end the answer
// may be nullopt, which asks for more.
std::optional<std::string_view> OtherFormat(LineReader head) {
  const std::string_view bytes = head.unread();
  if (internal::IsUtf16(bytes) ||
      bytes.substr(0, 2).find('\0') != std::string_view::npos) {
    return "it is UTF-16 or UTF-32; save it as UTF-8";
  }
  if (bytes.starts_with("\x1F\x8B")) {
    return "it is compressed; pipe it through `gzip -dc`";
  }
  if (bytes.find("}\r{") < bytes.find('\n')) {
    return "its lines end in a bare carriage return; convert it with "
           "`tr '\\r' '\\n'`";
  }
  constexpr std::string_view kArray =
      "it is a JSON array; convert it with `jq -c '.[]'`";
  std::optional<Line> line = head.Next();
  if (!line) return head.at_end() ? std::optional("") : std::nullopt;
  const bool array = line->text.starts_with('[');
  if (array && !line->text.ends_with(']')) return kArray;
  if (line->text == "{") {
    return "it is indented JSON; put each request on one line with `jq -c .`";
  }
  for (; line; line = head.Next()) {
    if (line->text.starts_with('{')) return "";
  }
  if (!head.at_end()) return std::nullopt;
  return array ? kArray : "no line at its start is a JSON object";
}

uint32_t Check(std::string_view text) {
  return static_cast<uint32_t>(absl::HashOf(text));
}

}  // namespace

Input::Input(File file) : file_(std::move(file)) {}

absl::StatusOr<Input> Input::Open(const std::string& path) {
  absl::StatusOr<File> file = path == "-"
                                  ? File(dup(STDIN_FILENO), "standard input")
                                  : File::Open(path, O_RDONLY);
  if (!file.ok()) return file.status();
  Input input(*std::move(file));
  if (input.file_.IsRegular()) {
    input.start_ = lseek(input.file_.descriptor(), 0, SEEK_CUR);
  } else {
    absl::StatusOr<File> copy = File::Temporary();
    if (!copy.ok()) return copy.status();
    input.copy_ = *std::move(copy);
  }

  std::optional<std::string_view> other;
  while (!other) {
    if (absl::Status status = input.Fill(); !status.ok()) return status;
    const LineReader& head = input.reader_;
    other = OtherFormat(head.unread().size() < kHeadBytes ? head : head.Cut());
  }
  if (!other->empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        input.file_.name(), " is not JSON lines: ", std::string(*other)));
  }
  input.bare_bodies_ =
      input.reader_.unread().find("\"custom_id\"") == std::string_view::npos;
  return input;
}

absl::Status Input::Fill() {
  const size_t held = reader_.unread().size();
  absl::Status status = reader_.Fill(file_);
  if (!status.ok() || !copy_) return status;
  return copy_->Write(reader_.unread().substr(held));
}

absl::Status Input::Scan(Visitor visit) {
  if (!std::exchange(fresh_, false)) {
    if (absl::Status status = Fill(); !status.ok()) return status;
  }
  while (const std::optional<Line> line = reader_.Next()) {
    Row row = ParseRow(*line, bare_bodies_);
    const Bookmark bookmark = {.line = line->number,
                               .offset = start_ + line->offset,
                               .size = static_cast<uint32_t>(line->text.size()),
                               .check = Check(line->text)};
    if (absl::Status status = visit(row, bookmark); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status Input::ScanToEnd(Visitor visit) {
  absl::Status status;
  while (status.ok() && !done()) status = Scan(visit);
  return status;
}

absl::Status Input::Rewind() {
  if (copy_) file_ = *std::exchange(copy_, std::nullopt);
  reader_ = LineReader(kMaxRowBytes);
  return file_.Seek(start_);
}

absl::StatusOr<Row> Input::Load(const Bookmark& bookmark,
                                std::string& text) const {
  absl::StatusOr<std::string> bytes =
      (copy_ ? *copy_ : file_).ReadAt(bookmark.offset, bookmark.size);
  if (!bytes.ok()) return bytes.status();
  text = *std::move(bytes);
  if (Check(text) != bookmark.check) {
    return absl::AbortedError(
        absl::StrCat(file_.name(), " changed during the run"));
  }
  return ParseRow({.number = bookmark.line, .text = text});
}

}  // namespace limiter::job
