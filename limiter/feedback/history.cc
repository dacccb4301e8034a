#include "limiter/feedback/history.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

namespace limiter::internal {
namespace {

constexpr size_t kMostSpells = 512;
// Far finer than the doubt about when a call reaches the server.
constexpr Duration kResolution = std::chrono::milliseconds(20);

void Extend(History::Spell& spell, const History::Spell& next) {
  spell = {spell.from, next.to, spell.amount + next.amount, next.unbooked};
}

}  // namespace

void History::Observe(Instant now, const Amounts& booked, int64_t unbooked) {
  now = std::max(now, seen_at_);
  const Spell spell = {std::exchange(seen_at_, now), now,
                       booked - std::exchange(booked_, booked), unbooked};
  if (spell.amount == Amounts()) return;
  if (!spells_.empty() && now - spells_.back().from <= kResolution) {
    return Extend(spells_.back(), spell);
  }
  if (spells_.size() == kMostSpells) Thin();
  spells_.push_back(spell);
}

void History::Thin() {
  // A spell may be as long as a small part of its age. Loosen that until half
  // of them have merged.
  for (int64_t parts = 64; spells_.size() > kMostSpells / 2; parts /= 2) {
    size_t kept = 0;
    for (size_t i = 1; i < spells_.size(); ++i) {
      const Spell& next = spells_[i];
      if ((next.to - spells_[kept].from) <=
          (seen_at_ - next.to) / std::max<int64_t>(parts, 1)) {
        Extend(spells_[kept], next);
      } else {
        spells_[++kept] = next;
      }
    }
    spells_.resize(kept + 1);
  }
}

void History::Correct(Instant sent, const Amounts& change) {
  corrections_ = corrections_ + change;
  const auto spell = std::find_if(
      spells_.end() - std::ssize(Since(sent)), spells_.end(),
      [](const Spell& later) { return later.amount.requests > 0; });
  if (spell != spells_.end()) spell->amount = spell->amount + change;
}

std::span<const History::Spell> History::Since(Instant time) const {
  return {std::ranges::lower_bound(spells_, time, {}, &Spell::to),
          spells_.end()};
}

double History::BookedSince(Instant time, Dimension dimension) const {
  double sum = 0;
  for (const Spell& spell : Since(time)) {
    const double part =
        spell.from >= time
            ? 1
            : ToSeconds(spell.to - time) / ToSeconds(spell.to - spell.from);
    sum += part * Real(spell.amount[dimension]);
  }
  return sum;
}

int64_t History::UnbookedAt(Instant time, Dimension dimension) const {
  if (dimension != Dimension::kTokens &&
      dimension != Dimension::kOutputTokens) {
    return 0;
  }
  const auto later = std::ranges::upper_bound(spells_, time, {}, &Spell::from);
  return later == spells_.begin() ? 0 : std::prev(later)->unbooked;
}

}  // namespace limiter::internal
