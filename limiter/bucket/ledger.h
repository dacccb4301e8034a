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
// ordinary sequential code on them, and replaces the whole chain. An older call
// is settled in the books under the tab, which is copied as it stands.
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

#include <array>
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

  // The members that each call writes are kept apart, or compilers join their
  // stores into one that is slow to read back.
  Page* next_tab = nullptr;
  // `books` is a copy of this version of this ledger, if `ledger` is not zero.
  uint64_t ledger = 0;
  uint64_t version = 0;
  // The tab last published from here, which is likely to be current still.
  Page* last_tab = nullptr;
  Spares spares;
  uint64_t last_tab_version = 0;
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

  // One attempt on the tab, which changes nothing unless it is kDone.
  enum class Attempt : uint8_t { kDone, kNotCovered, kLostRace };

  // Takes the charge of one interactive call and sets `stamp`.
  Attempt TakeOnTab(const Amounts& charge, Spend spend, Instant now,
                    Workspace& work, Stamp& stamp);

  // Ends a call that was sent. Unless its charge grows, `now` may be
  // Instant::min().
  Attempt SettleOnTab(Stamp taken, const Amounts& change,
                      int64_t reserved_output, Ending ending, Instant now,
                      Workspace& work);

  // Follows up a `first` attempt with more until no race is lost. Returns
  // whether one was done.
  template <typename Again>
  static bool Persist(Attempt first, Again again) {
    for (int losses = 0; first == Attempt::kLostRace; first = again()) {
      BackOff(losses++);
    }
    return first == Attempt::kDone;
  }

  // Runs `change` on the books as of now, and publishes them if it returns
  // true; otherwise it must leave them as they were. It may run more than once,
  // and only its last run counts.
  bool Update(Workspace& work, absl::FunctionRef<bool(Books&)> change);

  // Ends any call, unless the books are closed. Returns whether it did.
  bool Settle(const Settlement& settlement, Instant now, Workspace& work);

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
  static constexpr int64_t kUpperCount = int64_t{1} << 32;
  static uint32_t Lower(int64_t pair) { return static_cast<uint32_t>(pair); }
  static uint32_t Upper(int64_t pair) { return Lower(pair >> 32); }

  // The member of Terms at `offset`, which is their page's first record.
  static int64_t Term(const Page& terms, size_t offset) {
    return static_cast<int64_t>(terms.words[1 + offset / sizeof(uint64_t)].load(
        std::memory_order_acquire));
  }

  static bool IsBeforeEnd(Instant now, const Page& terms) {
    return now.time_since_epoch().count() <
           Term(terms, offsetof(Terms, takes_until));
  }

  // Runs `edit(add, terms)`, which must call `add(word, amount)` for each word
  // of the new tab and gets the sum back. Publishes the tab if it returns true.
  template <typename Edit>
  Attempt UpdateTab(Workspace& work, Edit edit);

  using TabWords = std::array<int64_t, kTabWords>;

  // Each copies the books into `work` and returns their version: as they were
  // when the tab was opened, or as of now with the tab folded in.
  PageRef Copy(Workspace& work, TabWords& tab) const;
  PageRef Load(Workspace& work) const;
  void Fold(const TabWords& tab, Books& books) const;

  // Writes the books in `work` to a new chain.
  Page* Store(const TabWords& tab, Workspace& work);
  // Makes that chain the version after `seen`, if that is still current. The
  // ledger may be destroyed as soon as it has.
  bool Publish(PageRef seen, const TabWords& tab, Workspace& work);

  PagePool& pool_;
  const Clock& clock_;
  const Duration lag_;
  const uint64_t id_;
  alignas(64) Atomic<uint64_t> head_{0};  // A PageRef.
};

template <typename Edit>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline Ledger::Attempt Ledger::UpdateTab(
    Workspace& work, Edit edit) {
  Page* const next = work.next_tab;
  if (ABSL_PREDICT_FALSE(next == nullptr)) return Attempt::kNotCovered;
  uint64_t seen = head_.load(std::memory_order_acquire);
  // A predicted branch lets the loads below start before `head_` has arrived.
  Page* page = work.last_tab;
  if (ABSL_PREDICT_FALSE(seen != work.last_tab_version)) {
    page = pool_.At(PageRef(seen).index());
  }
  Page* const terms = page->next.load(std::memory_order_acquire);
  const auto add = [&](TabWord word, int64_t amount) {
    // Unsigned, because a stale tab may hold anything.
    const uint64_t sum = page->words[word].load(std::memory_order_acquire) +
                         static_cast<uint64_t>(amount);
    next->words[word].store(sum, std::memory_order_release);
    return static_cast<int64_t>(sum);
  };
  next->next.store(terms, std::memory_order_release);
  if (ABSL_PREDICT_FALSE(terms == nullptr || !edit(add, *terms))) {
    return head_.load(std::memory_order_acquire) == seen ? Attempt::kNotCovered
                                                         : Attempt::kLostRace;
  }
  const uint64_t version = PageRef(seen).Then(next).word();
  if (ABSL_PREDICT_FALSE(!head_.compare_exchange_strong(
          seen, version, std::memory_order_acq_rel))) {
    return Attempt::kLostRace;
  }
  work.next_tab = page;
  work.last_tab = next;
  work.last_tab_version = version;
  return Attempt::kDone;
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline Ledger::Attempt Ledger::TakeOnTab(
    const Amounts& charge, Spend spend, Instant now, Workspace& work,
    Stamp& stamp) {
  using Room = Terms::Room;
  const size_t room = spend == Spend::kAnything ? offsetof(Terms, room)
                                                : offsetof(Terms, proven_room);
  return UpdateTab(work, [&](auto add, const Page& terms) {
    const auto fits = [&](int64_t amount, size_t member) {
      return ABSL_PREDICT_TRUE(amount <= Term(terms, room + member));
    };
    if (!IsBeforeEnd(now, terms)) return false;
    const int64_t counts = add(kTakenAndEnded, 1);
    const int64_t taken = Lower(counts);
    if (!fits(taken, offsetof(Room, calls)) ||
        !fits(taken - Upper(counts), offsetof(Room, slots)) ||
        !fits(add(kTokens, charge.tokens), offsetof(Room, tokens)) ||
        !fits(add(kInput, charge.input_tokens), offsetof(Room, input_tokens)) ||
        !fits(add(kOutput, charge.output_tokens),
              offsetof(Room, output_tokens))) {
      return false;
    }
    add(kReservedOutput, charge.output_tokens);
    add(kServedAndUnknown, 0);
    stamp = {Instant(Duration(Term(terms, offsetof(Terms, stamp.time)))),
             static_cast<uint64_t>(Term(terms, offsetof(Terms, stamp.order)))};
    return true;
  });
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline Ledger::Attempt Ledger::SettleOnTab(
    Stamp taken, const Amounts& change, int64_t reserved_output, Ending ending,
    Instant now, Workspace& work) {
  return UpdateTab(work, [&](auto add, const Page& terms) {
    add(kTokens, change.tokens);
    add(kInput, change.input_tokens);
    add(kOutput, change.output_tokens);
    add(kReservedOutput, -reserved_output);
    add(kTakenAndEnded, kUpperCount);
    add(kServedAndUnknown, (ending != Ending::kUnknown ? 1 : 0) +
                               (ending != Ending::kServed ? kUpperCount : 0));
    const int64_t first = Term(terms, offsetof(Terms, settles_from));
    return taken.order >= static_cast<uint64_t>(first) &&
           IsBeforeEnd(now, terms);
  });
}

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_LEDGER_H_
