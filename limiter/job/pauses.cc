#include "limiter/job/pauses.h"

#include <fcntl.h>

#include <chrono>
#include <cstdio>
#include <utility>

#include "absl/strings/str_cat.h"
#include "limiter/job/file.h"
#include "limiter/job/json.h"
#include "limiter/job/line_reader.h"
#include "limiter/job/row.h"
#include "limiter/job/text.h"
#include "limiter/retry/policy.h"

namespace limiter::job {

std::optional<std::string> Pause::TooLong(absl::Time now) const {
  const Duration wait = absl::ToChronoNanoseconds(until - now);
  if (daily && wait > std::chrono::minutes(10)) {
    return "the daily quota is used up for another " + Roughly(wait);
  }
  if (wait > RetryPolicy::Persistent().longest_wait) {
    return "the server asks for a wait of " + Roughly(wait);
  }
  return std::nullopt;
}

Pauses::Pauses(std::string path, std::string account)
    : path_(std::move(path)), account_(std::move(account)) {
  absl::StatusOr<File> file = File::Open(path_, O_RDONLY);
  if (!file.ok()) return;
  const auto restore = [&](const Line& line) {
    const absl::StatusOr<JsonObject> row = JsonObject::Parse(line.text);
    if (row.ok() && row->String("account") == account_) {
      by_model_[row->String("model").value_or("")] = {
          .until = absl::FromUnixMillis(row->Integer("until_ms").value_or(0)),
          .daily = row->Raw("daily") == "true"};
    }
    return row.status();
  };
  LineReader(kMaxRowBytes).ForEach(*file, restore).IgnoreError();
}

std::optional<Pause> Pauses::Find(const std::string& model,
                                  absl::Time now) const {
  const auto found = by_model_.find(model);
  if (found == by_model_.end() || found->second.until <= now) {
    return std::nullopt;
  }
  return found->second;
}

void Pauses::Extend(const std::string& model, const Pause& pause) {
  Pause& held = by_model_[model];
  // The same pause, measured again, ends a hair earlier or later.
  if (pause.until <= held.until + absl::Milliseconds(10)) return;
  held = pause;
  changed_ = true;
}

void Pauses::Save(absl::Time now) {
  const bool ended = std::erase_if(by_model_, [&](const auto& entry) {
                       return entry.second.until <= now;
                     }) > 0;
  if ((!std::exchange(changed_, false) && !ended) || path_.empty()) return;
  if (by_model_.empty()) {
    std::remove(path_.c_str());
    return;
  }
  std::string text;
  for (const auto& [model, pause] : by_model_) {
    absl::StrAppend(&text, R"({"account":)", Quote(account_), R"(,"model":)",
                    Quote(model), R"(,"until_ms":)",
                    absl::ToUnixMillis(pause.until) + 1, R"(,"daily":)",
                    pause.daily ? "true" : "false", "}\n");
  }
  const std::string draft = path_ + "-new";
  std::remove(draft.c_str());
  absl::StatusOr<File> file = File::Open(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (file.ok() && file->Write(text).ok()) {
    std::rename(draft.c_str(), path_.c_str());
  } else {
    std::remove(draft.c_str());
  }
}

}  // namespace limiter::job
