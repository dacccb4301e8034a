#include "limiter/bucket/ledger.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

namespace limiter::internal {
namespace {

static_assert(sizeof(Terms) / sizeof(uint64_t) < Page::kWords);

uint64_t NewLedgerId() {
  static std::atomic<uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace

void Workspace::ReturnPages(PagePool& pool) {
  if (next_tab != nullptr) pool.Give(std::exchange(next_tab, nullptr));
  spares.ReturnAll(pool);
}

Ledger::Ledger(PagePool& pool, const Clock& clock, Duration lag,
               Workspace& work)
    : pool_(pool), clock_(clock), lag_(lag), id_(NewLedgerId()) {
  work.ledger = 0;
  work.books.Clear();
  work.books.Advance(clock.Now());
  head_.store(PageRef(0).Then(Store(work)).word(), std::memory_order_release);
}

Ledger::~Ledger() {
  Spares spares;
  spares.GiveChain(
      pool_.At(PageRef(head_.load(std::memory_order_acquire)).index()), pool_);
  spares.ReturnAll(pool_);
}

PageRef Ledger::Load(Workspace& work) const {
  for (int losses = 0; Unchanged(work) == nullptr;) {
    const PageRef seen(head_.load(std::memory_order_acquire));
    const Page& page = *pool_.At(seen.index());
    std::array<int64_t, kTabWords> tab = {};
    for (size_t i = 0; i < kTabWords; ++i) {
      tab[i] =
          static_cast<int64_t>(page.words[i].load(std::memory_order_acquire));
    }
    ChainReader reader(page.next.load(std::memory_order_acquire));
    Terms terms;
    reader.Get(&terms, sizeof(terms));
    work.ledger = 0;
    work.books.Read(reader);
    if (head_.load(std::memory_order_acquire) != seen.word()) {
      BackOff(losses++);
      continue;
    }

    // The clock is read after the tab, so no take on it is later than `now`.
    const Instant now = clock_.Now();
    work.books.Fold(
        {Lower(tab[kTakenAndEnded]), Upper(tab[kTakenAndEnded]),
         Lower(tab[kServedAndUnknown]), Upper(tab[kServedAndUnknown]),
         tab[kTokens], tab[kInput], tab[kOutput], tab[kReservedOutput]},
        std::min(now, terms.stamp.time + lag_));
    work.books.Advance(now);
    work.ledger = id_;
    work.version = seen.word();
    return seen;
  }
  work.books.Advance(clock_.Now());
  return PageRef(work.version);
}

Page* Ledger::Store(Workspace& work) {
  ChainWriter writer(work.spares, pool_);
  const Terms terms = work.books.OpenTab();
  writer.Put(&terms, sizeof(terms));
  work.books.Write(writer);

  Page* const tab = work.spares.Take(pool_);
  tab->next.store(writer.Finish(), std::memory_order_release);
  for (size_t i = 0; i < kTabWords; ++i) {
    tab->words[i].store(0, std::memory_order_release);
  }
  if (work.next_tab == nullptr) work.next_tab = work.spares.Take(pool_);
  return tab;
}

bool Ledger::Update(Workspace& work, absl::FunctionRef<bool(Books&)> change) {
  PagePool& pool = pool_;  // Once the swap succeeds, `this` may be destroyed.
  const uint64_t id = id_;
  for (int losses = 0;; BackOff(losses++)) {
    const PageRef seen = Load(work);
    if (!change(work.books)) return false;

    Page* const chain = Store(work);
    const PageRef next = seen.Then(chain);
    uint64_t expected = seen.word();
    if (head_.compare_exchange_strong(expected, next.word(),
                                      std::memory_order_acq_rel)) {
      work.spares.GiveChain(pool.At(seen.index()), pool);
      work.ledger = id;
      work.version = work.last_tab_version = next.word();
      work.last_tab = chain;
      return true;
    }
    work.spares.GiveChain(chain, pool);
    work.ledger = 0;
  }
}

const Books& Ledger::Read(Workspace& work) const {
  Load(work);
  return work.books;
}

}  // namespace limiter::internal
