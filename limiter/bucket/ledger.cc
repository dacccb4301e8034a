#include "limiter/bucket/ledger.h"

#include <algorithm>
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
  work.books.OpenTab();
  head_.store(PageRef(0).Then(Store({}, work)).word(),
              std::memory_order_release);
}

Ledger::~Ledger() {
  Spares spares;
  spares.GiveChain(
      pool_.At(PageRef(head_.load(std::memory_order_acquire)).index()), pool_);
  spares.ReturnAll(pool_);
}

PageRef Ledger::Copy(Workspace& work, TabWords& tab) const {
  work.ledger = 0;
  for (int losses = 0;; BackOff(losses++)) {
    const PageRef seen(head_.load(std::memory_order_acquire));
    const Page& page = *pool_.At(seen.index());
    for (size_t i = 0; i < kTabWords; ++i) {
      tab[i] =
          static_cast<int64_t>(page.words[i].load(std::memory_order_acquire));
    }
    ChainReader reader(page.next.load(std::memory_order_acquire));
    reader.Skip(sizeof(Terms));
    work.books.Read(reader);
    if (head_.load(std::memory_order_acquire) == seen.word()) return seen;
  }
}

void Ledger::Fold(const TabWords& tab, Books& books) const {
  // The clock is read after the tab, so no take on it is later than `now`.
  const Instant now = clock_.Now();
  books.Fold({Lower(tab[kTakenAndEnded]), Upper(tab[kTakenAndEnded]),
              Lower(tab[kServedAndUnknown]), Upper(tab[kServedAndUnknown]),
              tab[kTokens], tab[kInput], tab[kOutput], tab[kReservedOutput]},
             std::min(now, books.now() + lag_));
  books.Advance(now);
}

PageRef Ledger::Load(Workspace& work) const {
  if (Unchanged(work) != nullptr) {
    work.books.Advance(clock_.Now());
  } else {
    TabWords tab;
    work.version = Copy(work, tab).word();
    work.ledger = id_;
    Fold(tab, work.books);
  }
  return PageRef(work.version);
}

Page* Ledger::Store(const TabWords& tab, Workspace& work) {
  ChainWriter writer(work.spares, pool_);
  const Terms terms = work.books.terms();
  writer.Put(&terms, sizeof(terms));
  work.books.Write(writer);

  Page* const page = work.spares.Take(pool_);
  page->next.store(writer.Finish(), std::memory_order_release);
  for (size_t i = 0; i < kTabWords; ++i) {
    page->words[i].store(static_cast<uint64_t>(tab[i]),
                         std::memory_order_release);
  }
  if (work.next_tab == nullptr) work.next_tab = work.spares.Take(pool_);
  return page;
}

bool Ledger::Publish(PageRef seen, const TabWords& tab, Workspace& work) {
  PagePool& pool = pool_;
  Page* const chain = Store(tab, work);
  const PageRef next = seen.Then(chain);
  uint64_t expected = seen.word();
  if (!head_.compare_exchange_strong(expected, next.word(),
                                     std::memory_order_acq_rel)) {
    work.spares.GiveChain(chain, pool);
    work.ledger = 0;
    return false;
  }
  work.spares.GiveChain(pool.At(seen.index()), pool);
  work.version = work.last_tab_version = next.word();
  work.last_tab = chain;
  return true;
}

bool Ledger::Update(Workspace& work, absl::FunctionRef<bool(Books&)> change) {
  for (int losses = 0;; BackOff(losses++)) {
    const PageRef seen = Load(work);
    if (!change(work.books)) return false;
    work.books.OpenTab();
    if (Publish(seen, {}, work)) return true;
  }
}

bool Ledger::Settle(const Settlement& settlement, Instant now,
                    Workspace& work) {
  if (const Books* books = Unchanged(work); books && books->rules().closed) {
    return false;
  }
  for (int losses = 0;; BackOff(losses++)) {
    TabWords tab;
    const PageRef seen = Copy(work, tab);
    Books& books = work.books;
    if (books.rules().closed) return false;
    if (!books.SettleUnderTab(settlement, now)) {
      Fold(std::exchange(tab, {}), books);
      books.Settle(settlement);
      books.OpenTab();
    }
    if (Publish(seen, tab, work)) return true;
  }
}

const Books& Ledger::Read(Workspace& work) const {
  Load(work);
  return work.books;
}

}  // namespace limiter::internal
