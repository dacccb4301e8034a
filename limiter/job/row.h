// One line of a job's input.

#ifndef LIMITER_JOB_ROW_H_
#define LIMITER_JOB_ROW_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/job/json.h"
#include "limiter/job/line_reader.h"

namespace limiter::job {

inline constexpr size_t kMaxRowBytes = size_t{64} << 20;

// Why a row failed.
struct RowError {
  std::string code = {};
  std::string message = {};
};

struct Row {
  int64_t line = 0;
  // As JSON: a string or an integer. Empty if the row has no id of its own.
  std::string id = {};
  // To be joined to the job's URL; empty if that is the endpoint.
  std::string path = {};
  std::string_view body = {};  // A part of the line, byte for byte.
  std::string model = {};      // As the body names it.
  // Set if the row cannot be sent. Only `line` and `id` then mean anything.
  std::optional<RowError> error = std::nullopt;
};

// Reads an OpenAI Batch row, an Anthropic batch row or a bare request body.
// In a file of `bare_bodies` even an unreadable line has its number for an id.
Row ParseRow(const Line& line, bool bare_bodies = false);

// The `custom_id` of `object` in the one spelling that Row::id uses, or empty.
std::string CustomId(const JsonObject& object);

// 64-bit FNV-1a over the path, a line feed and the body, less the white space
// between its tokens. It is stored in outputs, so it must never change.
uint64_t Digest(const Row& row);

}  // namespace limiter::job

#endif  // LIMITER_JOB_ROW_H_
