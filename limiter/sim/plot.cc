#include "limiter/sim/plot.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "limiter/sim/score.h"

namespace limiter::sim {
namespace {

constexpr double kWidth = 900;
constexpr double kHeight = 640;
constexpr double kLeft = 64;
constexpr double kRight = kWidth - 28;
constexpr int kSteps = 400;  // Of a curve.
constexpr int kBins = 120;   // Of the 429s.

constexpr char kInk[] = "#24292f";
constexpr char kGrey[] = "#656d76";
constexpr char kBlue[] = "#0072b2";
constexpr char kOrange[] = "#e69f00";
constexpr char kRed[] = "#d1242f";

struct Point {
  double seconds = 0;
  double value = 0;
};
using Series = std::vector<Point>;

double Highest(const Series& series) {
  return series.empty() ? 0 : std::ranges::max(series, {}, &Point::value).value;
}

// The least of 1, 2 or 5 times a power of ten that is at least `step`.
double RoundStep(double step) {
  const double power =
      std::pow(10, std::floor(std::log10(std::max(1.0, step))));
  for (const double digit : {1, 2, 5}) {
    if (digit * power >= step) return digit * power;
  }
  return 10 * power;
}

std::string Abbreviate(double value) {
  if (value >= 1e6) return absl::StrCat(value / 1e6, "M");
  return value >= 1e3 ? absl::StrCat(value / 1e3, "k") : absl::StrCat(value);
}

// Draws panels that share a time axis, one at a time.
class Canvas {
 public:
  explicit Canvas(double seconds) : seconds_(seconds) {}

  void Text(double x, double y, const std::string& text, const char* colour,
            const char* style = "") {
    absl::StrAppendFormat(
        &body_, "<text x='%.1f' y='%.1f' fill='%s' %s>%s</text>\n", x, y,
        colour, style,
        absl::StrReplaceAll(text,
                            {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
  }

  // Starts a panel whose scale reaches at least `highest`.
  void Panel(const std::string& title, double top, double height,
             double highest) {
    const double step = RoundStep(highest / std::floor(height / 40));
    const int lines = std::max(1, static_cast<int>(std::ceil(highest / step)));
    top_ = top;
    bottom_ = top + height;
    ceiling_ = lines * step;
    legend_x_ = kRight;
    Text(kLeft, top - 12, title, kInk, "font-weight='bold'");
    for (int i = 0; i <= lines; ++i) {
      Curve({{0, i * step}, {seconds_, i * step}}, i == 0 ? kGrey : "#e4e7eb",
            "");
      Text(kLeft - 8, Y(i * step) + 4, Abbreviate(i * step), kGrey,
           "text-anchor='end'");
    }
  }

  // A curve with an entry in the legend, which grows to the left.
  void Line(const Series& series, const std::string& name, const char* colour,
            const char* style) {
    if (series.empty()) return;
    // An inner viewport cuts off what is above the scale.
    absl::StrAppendFormat(&body_,
                          "<svg y='%1$g' width='%2$g' height='%3$g' viewBox='0 "
                          "%1$g %2$g %3$g'>\n",
                          top_, kWidth, kHeight);
    Curve(series, colour, style);
    body_ += "</svg>\n";
    legend_x_ -= 7.0 * static_cast<double>(name.size());
    Text(legend_x_, top_ - 12, name, kInk);
    absl::StrAppendFormat(&body_, "<path d='M%.1f %.1fh-24' stroke='%s' %s/>\n",
                          legend_x_ - 6, top_ - 16, colour, style);
    legend_x_ -= 44;
  }

  void Area(Series series, const char* colour) {
    if (series.empty()) return;
    series.push_back({series.back().seconds, 0});
    series.push_back({0, 0});
    absl::StrAppendFormat(
        &body_, "<polygon points='%s' fill='%s' fill-opacity='0.3'/>\n",
        Points(series), colour);
  }

  void Bars(const Series& series, const char* colour) {
    for (const Point& bar : series) {
      if (bar.value > 0) {
        Curve({{bar.seconds, 0}, bar}, colour, "stroke-width='4'");
      }
    }
  }

  void TimeAxis() {
    const auto [unit, name] = seconds_ > 36'000 ? std::pair(3600, "hours")
                              : seconds_ > 600  ? std::pair(60, "minutes")
                                                : std::pair(1, "seconds");
    const double step = RoundStep(seconds_ / unit / 12);
    for (int i = 0; i * step * unit <= seconds_; ++i) {
      Text(X(i * step * unit), bottom_ + 18, absl::StrCat(i * step), kGrey,
           "text-anchor='middle'");
    }
    Text((kLeft + kRight) / 2, bottom_ + 38, name, kGrey,
         "text-anchor='middle'");
  }

  std::string Finish() const {
    return absl::StrFormat(
        "<svg xmlns='http://www.w3.org/2000/svg' width='%g' height='%g' "
        "viewBox='0 0 %g %g' "
        "font-family='Helvetica, Arial, sans-serif' font-size='13'>\n"
        "<rect width='100%%' height='100%%' fill='white'/>\n%s</svg>\n",
        kWidth, kHeight, kWidth, kHeight, body_);
  }

 private:
  double X(double seconds) const {
    return std::lerp(kLeft, kRight, seconds / seconds_);
  }
  double Y(double value) const {
    return std::lerp(bottom_, top_, std::min(100.0, value / ceiling_));
  }

  std::string Points(const Series& series) const {
    std::string points;
    for (const Point& point : series) {
      absl::StrAppendFormat(&points, "%.1f,%.1f ", X(point.seconds),
                            Y(point.value));
    }
    return points;
  }

  void Curve(const Series& series, const char* colour, const char* style) {
    absl::StrAppendFormat(&body_,
                          "<polyline points='%s' fill='none' stroke='%s' "
                          "stroke-linejoin='round' %s/>\n",
                          Points(series), colour, style);
  }

  double seconds_;
  std::string body_;
  double top_ = 0;
  double bottom_ = 0;
  double ceiling_ = 1;
  double legend_x_ = 0;
};

void DrawRates(const Experiment& experiment, const Record& record,
               Duration span, Canvas& canvas) {
  const Duration smoothing =
      std::max<Duration>(std::chrono::seconds(10),
                         std::chrono::round<std::chrono::seconds>(span / 60));
  const RateCurve curve(experiment, record, RateCurve::Of::kSent);
  Series sent, truth, believed;
  for (int i = 0; i <= kSteps; ++i) {
    const Duration time = span / kSteps * i;
    const Duration middle =
        std::max(smoothing / 2, std::min(time, span - smoothing / 2));
    sent.push_back({ToSeconds(time), curve.PerMinute(middle - smoothing / 2,
                                                     middle + smoothing / 2)});
    truth.push_back({ToSeconds(time), TrueLimit(experiment, time)});
  }
  for (const Record::Sample& sample : record.samples) {
    if (sample.limit && sample.time <= span) {
      believed.push_back({ToSeconds(sample.time), *sample.limit});
    }
  }
  // The opening burst must not flatten the rest.
  const double highest = std::clamp(std::max(Highest(sent), Highest(believed)),
                                    1.1 * Highest(truth), 2 * Highest(truth));
  canvas.Panel(
      absl::StrCat("Rate in ", Name(experiment.binding.unit), " a minute"), 96,
      260, highest);
  canvas.Line(believed, "learned limit", kOrange, "stroke-width='3'");
  canvas.Line(sent, absl::StrCat("sent, ", ToSeconds(smoothing), " s mean"),
              kBlue, "stroke-width='1.6'");
  canvas.Line(truth, "true limit", kInk,
              "stroke-width='1.3' stroke-dasharray='6 4'");
}

void DrawQueue(const Record& record, Duration span, Canvas& canvas) {
  Series queue;
  for (const Record::Sample& sample : record.samples) {
    if (sample.time <= span) {
      queue.push_back(
          {ToSeconds(sample.time), static_cast<double>(sample.unsent)});
    }
  }
  canvas.Panel("Requests waiting", 400, 80, Highest(queue));
  canvas.Area(queue, kBlue);
}

void DrawRefusals(const Record& record, Duration span, Canvas& canvas) {
  Series bins(kBins);
  int total = 0;
  for (const Record::Arrival& arrival : record.arrivals) {
    if (arrival.status != 429) continue;
    Point& bin =
        bins[std::min<size_t>(kBins - 1, arrival.time / (span / kBins))];
    bin = {ToSeconds(arrival.time), bin.value + 1};
    ++total;
  }
  canvas.Panel(absl::StrCat("429s (", total, " in all)"), 524, 64,
               Highest(bins));
  canvas.Bars(bins, kRed);
}

}  // namespace

Duration PlotInterval(const Experiment& experiment) {
  return std::max<Duration>(std::chrono::milliseconds(250),
                            experiment.earliest / kSteps);
}

std::string Plot(const Experiment& experiment, const Record& record,
                 const std::string& title, const std::string& subtitle) {
  Duration span = std::chrono::seconds(10);
  if (!record.arrivals.empty()) {
    span = std::max(span, record.arrivals.back().time);
  }
  Canvas canvas(ToSeconds(span));
  canvas.Text(kLeft, 28, title, kInk, "font-size='16' font-weight='bold'");
  canvas.Text(kLeft, 50, subtitle, kGrey);
  DrawRates(experiment, record, span, canvas);
  DrawQueue(record, span, canvas);
  DrawRefusals(record, span, canvas);
  canvas.TimeAxis();
  return canvas.Finish();
}

}  // namespace limiter::sim
