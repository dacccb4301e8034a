// Memory that is safe to read after it has been recycled.

#ifndef LIMITER_BUCKET_PAGES_H_
#define LIMITER_BUCKET_PAGES_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "limiter/bucket/atomic.h"

namespace limiter::internal {

// A link in a chain. It has one writer at a time, but a reader that has fallen
// behind may look at it at any moment, so its contents are atomic.
struct alignas(64) Page {
  static constexpr size_t kWords = 62;

  Atomic<Page*> next{nullptr};
  uint32_t index = 0;  // In its pool. Never changes.
  std::array<Atomic<uint64_t>, kWords> words = {};
};

// A page index and a version in one word, for compare-and-swap. The version
// repeats after 2^40 changes: hours, at the highest rate that a core can reach.
class PageRef {
 public:
  static constexpr int kIndexBits = 24;

  explicit PageRef(uint64_t word) : word_(word) {}

  uint64_t word() const { return word_; }
  uint32_t index() const { return static_cast<uint32_t>(word_ & kIndexMask); }

  // The next version, pointing at `page` or, if that is null, at index 0.
  PageRef Then(const Page* page) const {
    return PageRef((word_ | kIndexMask) + 1 + (page ? page->index : 0));
  }

 private:
  static constexpr uint64_t kIndexMask = (uint64_t{1} << kIndexBits) - 1;
  uint64_t word_;
};

// Hands out pages, and frees none until it is destroyed. Thread-safe and
// lock-free, but for the allocation each time its size doubles.
class PagePool {
 public:
  explicit PagePool(uint32_t reserved_pages);
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;
  ~PagePool();

  // Requires the index of a page that Take() has returned.
  Page* At(uint32_t index) const {
    const int chunk = ChunkOf(index);
    return chunks_[chunk].load(std::memory_order_acquire) +
           (index ^ (uint32_t{1} << chunk));
  }

  Page* Take();
  void Give(Page* page);

 private:
  // Chunk n holds the indices from 2^n up to 2^(n+1).
  static int ChunkOf(uint32_t index) {
    return 31 - std::countl_zero(index | 1);
  }
  void Allocate(int chunk);

  std::array<Atomic<Page*>, PageRef::kIndexBits> chunks_ = {};
  alignas(64) Atomic<uint64_t> free_{0};  // A stack; a PageRef.
  Atomic<uint32_t> unused_{1};
};

// One thread's supply of pages, so that it rarely touches the shared pool.
class Spares {
 public:
  constexpr Spares() = default;

  Page* Take(PagePool& pool) {
    if (count_ == 0) return pool.Take();
    return pages_[--count_];
  }

  void Give(Page* page, PagePool& pool) {
    if (count_ == pages_.size()) return pool.Give(page);
    pages_[count_++] = page;
  }

  // Gives `first` and every page that follows it.
  void GiveChain(Page* first, PagePool& pool);

  void ReturnAll(PagePool& pool) {
    while (count_ > 0) pool.Give(pages_[--count_]);
  }

 private:
  size_t count_ = 0;
  std::array<Page*, 32> pages_ = {};
};

// Writes records of whole words to a new chain.
class ChainWriter {
 public:
  ChainWriter(Spares& spares, PagePool& pool);

  void Put(const void* record, size_t bytes);
  Page* Finish();

 private:
  void TurnPage();

  Spares& spares_;
  PagePool& pool_;
  Page* const first_;
  Page* page_;
  size_t at_ = 0;
};

// Reads them back. On a chain that is being recycled it returns rubbish, but
// stays within its pages and within `max_bytes`.
class ChainReader {
 public:
  explicit ChainReader(const Page* first) : page_(first) {}

  void Get(void* record, size_t max_bytes);
  // Passes over a record that is known to end in the first page.
  void Skip(size_t bytes) { at_ += 1 + bytes / sizeof(uint64_t); }

 private:
  bool TurnPage();

  const Page* page_;
  size_t at_ = 0;
};

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_PAGES_H_
