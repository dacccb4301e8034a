#include "limiter/sim/trace.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "limiter/text.h"

namespace limiter::sim {
namespace {

constexpr double kMostTokens = 1e9;
constexpr double kLatestArrivalMs = 9e12;  // Room for a Unix time.
constexpr size_t kMostColumns = 1000;

using Fields = std::vector<std::string>;

// Fields lose their quotes and outer spaces; empty ones at the end are dropped.
Fields Split(std::string_view line, char separator) {
  Fields fields(1);
  bool quoted = false;
  for (const char c : line) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c != separator || quoted) {
      fields.back() += c;
    } else if (fields.size() < kMostColumns) {
      fields.emplace_back();
    }
  }
  for (std::string& field : fields) absl::StripAsciiWhitespace(&field);
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

struct Layout {
  char separator = ',';
  Fields names = {};  // Letters and digits only, in lower case.

  std::optional<size_t> Find(std::string_view name) const {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) return std::nullopt;
    return found - names.begin();
  }
};

// Keeping only letters and digits also drops a byte-order mark.
Layout AsHeader(std::string_view line, char separator) {
  Layout layout = {separator, Split(line, separator)};
  for (std::string& name : layout.names) {
    std::erase_if(name, [](char c) { return !absl::ascii_isalnum(c); });
    absl::AsciiStrToLower(&name);
  }
  return layout;
}

std::optional<Layout> FindLayout(std::string_view line) {
  for (const char separator : {',', ';', '\t', '|'}) {
    if (line.find(separator) == std::string_view::npos) continue;
    Layout layout = AsHeader(line, separator);
    if (layout.Find("inputtokens") && layout.Find("outputtokens")) {
      return layout;
    }
  }
  return std::nullopt;
}

// "1.200" is 1200 in much of Europe, so a count may not be written that way.
bool LooksGrouped(const std::string& text) {
  const size_t point = text.find('.');
  return point <= 3 && text.size() == point + 4;
}

absl::StatusOr<double> ReadNumber(const Fields& fields, size_t column,
                                  const char* name, double most, bool whole) {
  const std::string text = column < fields.size() ? fields[column] : "";
  double value = 0;
  if (absl::SimpleAtod(text, &value) && value >= 0 && value <= most &&
      !(whole && (value != std::floor(value) || LooksGrouped(text)))) {
    return value;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(name, " is ", internal::Shown(text), "; write a ",
                   whole ? "whole " : "", "number from 0 to ",
                   static_cast<int64_t>(most), " with no thousands separator"));
}

absl::StatusOr<TraceRow> ReadRow(const Fields& fields, const Layout& layout) {
  if (fields.size() > layout.names.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has ", fields.size(), " fields, and the header has ",
                     layout.names.size()));
  }
  absl::StatusOr<double> arrival = 0.0;
  if (const std::optional<size_t> column = layout.Find("arrivalms")) {
    arrival =
        ReadNumber(fields, *column, "arrival_ms", kLatestArrivalMs, false);
  }
  if (!arrival.ok()) return arrival.status();
  const absl::StatusOr<double> input = ReadNumber(
      fields, *layout.Find("inputtokens"), "input_tokens", kMostTokens, true);
  if (!input.ok()) return input.status();
  const absl::StatusOr<double> output = ReadNumber(
      fields, *layout.Find("outputtokens"), "output_tokens", kMostTokens, true);
  if (!output.ok()) return output.status();
  return TraceRow{std::chrono::microseconds(std::llround(*arrival * 1000)),
                  std::llround(*input), std::llround(*output)};
}

// Rows that arrive together keep their order. Not std::stable_sort, which with
// libstdc++ 12 draws a deprecation warning from clang.
Trace InOrderFromZero(const Trace& rows) {
  std::vector<std::pair<Duration, const TraceRow*>> order;
  order.reserve(rows.size());
  for (const TraceRow& row : rows) order.emplace_back(row.arrival, &row);
  std::ranges::sort(order);
  Trace trace;
  trace.reserve(rows.size());
  for (const auto& [arrival, row] : order) {
    trace.emplace_back(*row).arrival = arrival - order.front().first;
  }
  return trace;
}

}  // namespace

absl::StatusOr<Trace> ParseTrace(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(
        "the trace holds NUL bytes; save it as CSV in UTF-8, not UTF-16");
  }
  Trace trace;
  std::optional<Layout> layout;
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = internal::TakeLine(text);
    if (!layout) {
      layout = FindLayout(line);
      continue;
    }
    const Fields fields = Split(line, layout->separator);
    // A spreadsheet's "#N/A" in a full row is an error, not a comment.
    if (fields.empty() || (fields.front().starts_with('#') &&
                           fields.size() != layout->names.size())) {
      continue;
    }
    const absl::StatusOr<TraceRow> row = ReadRow(fields, *layout);
    if (row.ok()) {
      trace.push_back(*row);
    } else if (AsHeader(line, layout->separator).names != layout->names) {
      // Joined files repeat the header; anything else is an error.
      return absl::InvalidArgumentError(absl::StrCat(
          "line ", number, " of the trace: ", row.status().message()));
    }
  }
  if (!layout) {
    return absl::InvalidArgumentError(
        "the trace has no header line that names both input_tokens and "
        "output_tokens");
  }
  if (trace.empty()) {
    return absl::InvalidArgumentError("the trace has a header and no rows");
  }
  return InOrderFromZero(trace);
}

}  // namespace limiter::sim
