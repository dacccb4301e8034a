// What `limiter demo` prints.

#ifndef LIMITER_DEMO_VIEW_H_
#define LIMITER_DEMO_VIEW_H_

#include <cstdint>
#include <optional>
#include <string>

#include "limiter/clock.h"
#include "limiter/demo/demo.h"

namespace limiter::demo {

// Fits in 80 columns.
class View {
 public:
  enum class Style : uint8_t {
    kLines,  // ASCII, for a pipe: a line for each minute on the demo's clock.
    kBars,   // Redrawn in place.
    kColouredBars,
  };

  View(const Options& options, Style style)
      : options_(options), style_(style) {}

  // What to print next, if anything. The first call explains the demo.
  std::string Progress(const State& state);

  // The two sides' figures, side by side.
  std::string Result(const State& state) const;

 private:
  std::string Introduction(const State& state) const;
  std::string Bars(const State& state) const;
  std::string Paint(const char* code, const std::string& text) const;

  Options options_;
  Style style_;
  std::optional<Duration> next_line_;  // Absent before the first call.
};

}  // namespace limiter::demo

#endif  // LIMITER_DEMO_VIEW_H_
