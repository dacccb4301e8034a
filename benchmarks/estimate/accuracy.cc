// Compares estimates with exact counts.
// usage: estimate_accuracy FILE
// Each line of FILE is JSON with "kind", "text", "o200k" and "cl100k".

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iostream>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "limiter/estimate/estimator.h"
#include "limiter/estimate/text.h"

namespace limiter {
namespace {

struct Document {
  std::string kind;
  std::string text;
  int64_t o200k = 0;
  int64_t cl100k = 0;
};
using Documents = std::vector<Document>;

Documents Load(const char* path) {
  Documents documents;
  simdjson::dom::parser parser;
  for (const simdjson::dom::element line : parser.load_many(path)) {
    documents.push_back({std::string(line["kind"]), std::string(line["text"]),
                         line["o200k"], line["cl100k"]});
  }
  return documents;
}

class Errors {
 public:
  void Add(int64_t estimate, int64_t exact) {
    const double percent = 100 * static_cast<double>(estimate - exact) /
                           static_cast<double>(exact);
    signed_sum_ += percent;
    sum_ += std::abs(percent);
    sizes_.push_back(std::abs(percent));
  }

  void Print(const std::string& name, const std::string& note = "") {
    std::ranges::sort(sizes_);
    const auto count = static_cast<double>(sizes_.size());
    absl::PrintF("%-30s %6d  mean %5.1f%%  p95 %5.1f%%  bias %+5.1f%%%s\n",
                 name, sizes_.size(), sum_ / count,
                 sizes_[sizes_.size() * 95 / 100], signed_sum_ / count, note);
  }

 private:
  double signed_sum_ = 0;
  double sum_ = 0;
  std::vector<double> sizes_;
};

void CompareTexts(const Documents& documents) {
  Errors all;
  std::map<std::string, Errors> by_kind;
  for (const Document& document : documents) {
    const int64_t tokens = EstimateTokens(document.text);
    all.Add(tokens, document.o200k);
    by_kind[document.kind].Add(tokens, document.o200k);
  }
  for (auto& [kind, errors] : by_kind) errors.Print("  " + kind);
  all.Print("o200k");
}

// In each of 20 random orders, learns from the first documents and is tested on
// the others.
void CompareLearning(Documents documents, const std::string& model,
                     int64_t Document::* exact, size_t replies) {
  const auto prompt_of = [&](const Document& document) {
    Prompt prompt(model);
    prompt.AddText(document.text);
    return prompt;
  };
  std::mt19937 random(1);
  Errors errors;
  double tested = 0;
  double within = 0;
  for (int order = 0; order < 20; ++order) {
    std::ranges::shuffle(documents, random);
    Estimator estimator;
    for (size_t i = 0; i < documents.size(); ++i) {
      const int64_t tokens = documents[i].*exact;
      if (i < replies) {
        estimator.Learn(prompt_of(documents[i]), {.input_tokens = tokens}, {});
        continue;
      }
      const Cost cost = estimator.Estimate(prompt_of(documents[i]), {});
      errors.Add(cost.input_tokens, tokens);
      tested += 1;
      within += std::abs(cost.input_tokens - tokens) <= cost.input_error_tokens;
    }
  }
  if (tested == 0) return;
  errors.Print(absl::StrFormat("%s after %d replies", model, replies),
               absl::StrFormat("  within the stated error %.1f%%",
                               100 * within / tested));
}

void TimeTexts(const Documents& documents) {
  double bytes = 0;
  const std::clock_t start = std::clock();
  while (std::clock() - start < CLOCKS_PER_SEC / 2) {
    for (const Document& document : documents) {
      EstimateTokens(document.text);
      bytes += static_cast<double>(document.text.size());
    }
  }
  const double seconds =
      static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  absl::PrintF("limiter: %.0f MB/s of CPU time\n", bytes / seconds / 1e6);
}

}  // namespace
}  // namespace limiter

int main(int argc, char** argv) try {
  using limiter::Document;
  const auto documents =
      argc == 2 ? limiter::Load(argv[1]) : limiter::Documents();
  if (documents.empty()) {
    std::cerr << "usage: estimate_accuracy FILE.jsonl\n";
    return 2;
  }
  limiter::CompareTexts(documents);
  for (const size_t replies : {0, 50}) {
    limiter::CompareLearning(documents, "gpt-4o", &Document::o200k, replies);
    limiter::CompareLearning(documents, "cl100k", &Document::cl100k, replies);
  }
  limiter::TimeTexts(documents);
} catch (const simdjson::simdjson_error& error) {
  std::cerr << "cannot read " << argv[1] << ": " << error.what() << '\n';
  return 2;
}
