// Books that many threads share without a lock.
//
// The state is an immutable chain of pages, and `head_` names its first page:
//
//   head_ -> [ Tab ] -> [ Terms, Books ... ] -> [ ... Books ]
//
// To change it, a thread reads the chain, writes the result to spare pages of
// its own, and swaps `head_`. The pages that it displaced become its spares.
// Most calls change only the tab, one cache line, and keep the rest of the
// chain. A call that the terms do not cover folds the tab into the books, runs
// ordinary sequential code on them, and replaces the whole chain.
//
// Why this is correct:
//
//  1. A page is written only by the thread that owns it, and nobody owns a page
//     that `head_` reaches. So the chain of a version never changes while that
//     version is current.
//  2. Every swap raises the version. So a swap that succeeds proves that all
//     that the thread read was current, and its change takes effect at that
//     instant, on every dimension at once.
//  3. A thread that has fallen behind may read pages that are being rewritten.
//     Pages are atomic and never freed, so that is harmless, and what it read
//     is dropped: its swap fails, or it sees that `head_` has moved before it
//     looks at the books.
//  4. Swaps are acquire-release, so a successful reader's loads happen before
//     the next owner's stores. Page stores are releases and page loads are
//     acquires, so a reader that saw a rewritten word also sees the swap that
//     displaced the page.
//  5. A swap fails only because another succeeded, so some thread progresses.

#ifndef LIMITER_BUCKET_LEDGER_H_
#define LIMITER_BUCKET_LEDGER_H_

#include <cstddef>
#include <cstdint>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/functional/function_ref.h"
#include "limiter/bucket/amounts.h"
#include "limiter/bucket/atomic.h"
#include "limiter/bucket/books.h"
#include "limiter/bucket/pages.h"
#include "limiter/clock.h"

namespace limiter::internal {

// What a thread needs to use ledgers: all of them, if they share a pool.
struct Workspace {
  // Gives every page back, before the thread ends.
  void ReturnPages(PagePool& pool);

  Page* next_tab = nullptr;
  Spares spares;
  // `books` is a copy of this version of this ledger, if `ledger` is not zero.
  uint64_t ledger = 0;
  uint64_t version = 0;
  Books books;
};

class Ledger {
 public:
  // The times passed to TakeOnTab() may be up to `lag` behind `clock`.
  Ledger(PagePool& pool, const Clock& clock, Duration lag, Workspace& work);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger();

  enum class Spend : uint8_t { kAnything, kProvenOnly };

  // Takes the charge of one interactive call and sets `stamp`. False, with
  // nothing taken, if the terms do not cover it.
  bool TakeOnTab(const Amounts& charge, Spend spend, Instant now,
                 Workspace& work, Stamp& stamp);

  // Ends a call that was sent. False, with nothing changed, if the terms do not
  // cover it. Unless its charge grows, `now` may be Instant::min().
  bool SettleOnTab(Stamp taken, const Amounts& change, int64_t reserved_output,
                   Ending ending, Instant now, Workspace& work);

  // Runs `change` on the books as of now, and publishes them if it returns
  // true; otherwise it must leave them as they were. It may run more than once,
  // and only its last run counts.
  bool Update(Workspace& work, absl::FunctionRef<bool(Books&)> change);

  // The books as of now. Valid until `work` is next used.
  const Books& Read(Workspace& work) const;

  // The books, without reading the clock, if nobody has changed them since
  // `work` last saw them. Otherwise null.
  const Books* Unchanged(const Workspace& work) const {
    const bool same = work.ledger == id_ &&
                      work.version == head_.load(std::memory_order_acquire);
    return same ? &work.books : nullptr;
  }

 private:
  // The words of a tab. The first two hold a pair of 32-bit counts each.
  enum TabWord : size_t {
    kTakenAndEnded,
    kServedAndUnknown,
    kTokens,
    kInput,
    kOutput,
    kReservedOutput,
    kTabWords
  };
  using TabWords = std::array<uint64_t, kTabWords>;
  static constexpr uint64_t kUpperCount = uint64_t{1} << 32;

  // The member of Terms at `offset`, which is their page's first record.
  static int64_t Term(const Page& terms, size_t offset) {
    return static_cast<int64_t>(terms.words[1 + offset / sizeof(uint64_t)].load(
        std::memory_order_acquire));
  }
  static TabWords LoadTab(const Page& page);

  // Runs `edit(tab, terms)` and publishes the tab if it returns true.
  template <typename Edit>
  bool UpdateTab(Workspace& work, Edit edit);

  // Copies the current books into `work`, and returns their version.
  PageRef Load(Workspace& work) const;
  // Writes the books in `work` to a new chain, with an empty tab.
  Page* Store(Workspace& work);

  PagePool& pool_;
  const Clock& clock_;
  const Duration lag_;
  const uint64_t id_;
  alignas(64) Atomic<uint64_t> head_{0};  // A PageRef.
};

ABSL_ATTRIBUTE_ALWAYS_INLINE inline Ledger::TabWords Ledger::LoadTab(
    const Page& page) {
  TabWords tab;
#pragma GCC unroll 8
  for (size_t i = 0; i < kTabWords; ++i) {
    tab[i] = page.words[i].load(std::memory_order_acquire);
  }
  return tab;
}

template <typename Edit>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool Ledger::UpdateTab(Workspace& work,
                                                           Edit edit) {
  Page* const next = work.next_tab;
  if (ABSL_PREDICT_FALSE(next == nullptr)) return false;
  for (int losses = 0;; BackOff(losses++)) {
    uint64_t seen = head_.load(std::memory_order_acquire);
    Page* const page = pool_.At(PageRef(seen).index());
    Page* const terms = page->next.load(std::memory_order_acquire);
    TabWords tab = LoadTab(*page);
    if (ABSL_PREDICT_FALSE(terms == nullptr || !edit(tab, *terms))) {
      if (head_.load(std::memory_order_acquire) == seen) return false;
      continue;
    }
    next->next.store(terms, std::memory_order_release);
#pragma GCC unroll 8
    for (size_t i = 0; i < kTabWords; ++i) {
      next->words[i].store(tab[i], std::memory_order_release);
    }
    if (ABSL_PREDICT_TRUE(
            head_.compare_exchange_strong(seen, PageRef(seen).Then(next).word(),
                                          std::memory_order_acq_rel))) {
      work.next_tab = page;
      return true;
    }
  }
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool Ledger::TakeOnTab(
    const Amounts& charge, Spend spend, Instant now, Workspace& work,
    Stamp& stamp) {
  using Room = Terms::Room;
  const size_t room = spend == Spend::kAnything ? offsetof(Terms, room)
                                                : offsetof(Terms, proven_room);
  return UpdateTab(work, [&](TabWords& tab, const Page& terms) {
    // Unsigned, because a stale tab may hold anything.
    tab[kTakenAndEnded] += 1;
    tab[kTokens] += static_cast<uint64_t>(charge.tokens);
    tab[kInput] += static_cast<uint64_t>(charge.input_tokens);
    tab[kOutput] += static_cast<uint64_t>(charge.output_tokens);
    tab[kReservedOutput] += static_cast<uint64_t>(charge.output_tokens);
    const auto taken = static_cast<int64_t>(tab[kTakenAndEnded] % kUpperCount);
    const auto ended = static_cast<int64_t>(tab[kTakenAndEnded] / kUpperCount);
    const auto fits = [&](TabWord word, size_t member) {
      return static_cast<int64_t>(tab[word]) <= Term(terms, room + member);
    };
    stamp = {Instant(Duration(Term(terms, offsetof(Terms, stamp.time)))),
             static_cast<uint64_t>(Term(terms, offsetof(Terms, stamp.order)))};
    return taken <= Term(terms, room + offsetof(Room, calls)) &&
           fits(kTokens, offsetof(Room, tokens)) &&
           fits(kInput, offsetof(Room, input_tokens)) &&
           fits(kOutput, offsetof(Room, output_tokens)) &&
           taken - ended <= Term(terms, room + offsetof(Room, slots)) &&
           now.time_since_epoch().count() <
               Term(terms, offsetof(Terms, takes_until));
  });
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool Ledger::SettleOnTab(
    Stamp taken, const Amounts& change, int64_t reserved_output, Ending ending,
    Instant now, Workspace& work) {
  return UpdateTab(work, [&](TabWords& tab, const Page& terms) {
    tab[kTakenAndEnded] += kUpperCount;
    tab[kServedAndUnknown] += (ending != Ending::kUnknown ? 1 : 0) +
                              (ending != Ending::kServed ? kUpperCount : 0);
    tab[kTokens] += static_cast<uint64_t>(change.tokens);
    tab[kInput] += static_cast<uint64_t>(change.input_tokens);
    tab[kOutput] += static_cast<uint64_t>(change.output_tokens);
    tab[kReservedOutput] -= static_cast<uint64_t>(reserved_output);
    return taken.order >= static_cast<uint64_t>(
                              Term(terms, offsetof(Terms, settles_from))) &&
           now.time_since_epoch().count() <
               Term(terms, offsetof(Terms, takes_until));
  });
}

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_LEDGER_H_
