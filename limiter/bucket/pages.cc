#include "limiter/bucket/pages.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace limiter::internal {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

}  // namespace

PagePool::PagePool(uint32_t reserved_pages) {
  for (int chunk = 0; chunk <= ChunkOf(reserved_pages); ++chunk) {
    Allocate(chunk);
  }
}

PagePool::~PagePool() {
  for (auto& chunk : chunks_) delete[] chunk.load(std::memory_order_relaxed);
}

void PagePool::Allocate(int chunk) {
  if (chunks_[chunk].load(std::memory_order_acquire) != nullptr) return;
  const uint32_t size = uint32_t{1} << chunk;
  Page* const pages = new Page[size];
  for (uint32_t i = 0; i < size; ++i) pages[i].index = size + i;
  Page* none = nullptr;
  if (!chunks_[chunk].compare_exchange_strong(none, pages,
                                              std::memory_order_acq_rel)) {
    delete[] pages;
  }
}

Page* PagePool::Take() {
  uint64_t top = free_.load(std::memory_order_acquire);
  while (const uint32_t index = PageRef(top).index()) {
    // If another thread takes the page first, `below` is rubbish, but then the
    // version has moved on and the exchange fails.
    Page* const page = At(index);
    const Page* const below = page->next.load(std::memory_order_acquire);
    if (free_.compare_exchange_strong(top, PageRef(top).Then(below).word(),
                                      std::memory_order_acq_rel)) {
      return page;
    }
  }
  const uint32_t index = unused_.fetch_add(1, std::memory_order_relaxed);
  if (index >> PageRef::kIndexBits != 0) {
    std::fputs("limiter: out of memory: over 8 GiB of limiters\n", stderr);
    std::abort();
  }
  Allocate(ChunkOf(index));
  return At(index);
}

void PagePool::Give(Page* page) {
  uint64_t top = free_.load(std::memory_order_acquire);
  do {
    const uint32_t index = PageRef(top).index();
    page->next.store(index != 0 ? At(index) : nullptr,
                     std::memory_order_release);
  } while (!free_.compare_exchange_strong(top, PageRef(top).Then(page).word(),
                                          std::memory_order_acq_rel));
}

void Spares::GiveChain(Page* first, PagePool& pool) {
  while (first != nullptr) {
    Give(std::exchange(first, first->next.load(std::memory_order_relaxed)),
         pool);
  }
}

ChainWriter::ChainWriter(Spares& spares, PagePool& pool)
    : spares_(spares), pool_(pool), first_(spares.Take(pool)), page_(first_) {}

void ChainWriter::TurnPage() {
  if (at_ < Page::kWords) return;
  Page* const next = spares_.Take(pool_);
  page_->next.store(next, std::memory_order_release);
  page_ = next;
  at_ = 0;
}

void ChainWriter::Put(const void* record, size_t bytes) {
  size_t left = bytes / kWord;
  TurnPage();
  page_->words[at_++].store(left, std::memory_order_release);
  const auto* from = static_cast<const char*>(record);
  while (left > 0) {
    TurnPage();
    const size_t run = std::min(left, Page::kWords - at_);
    Atomic<uint64_t>* const to = &page_->words[at_];
#pragma GCC unroll 4
    for (size_t i = 0; i < run; ++i, from += kWord) {
      uint64_t word = 0;
      std::memcpy(&word, from, kWord);
      to[i].store(word, std::memory_order_release);
    }
    at_ += run;
    left -= run;
  }
}

Page* ChainWriter::Finish() {
  page_->next.store(nullptr, std::memory_order_release);
  return first_;
}

bool ChainReader::TurnPage() {
  if (page_ != nullptr && at_ == Page::kWords) {
    page_ = page_->next.load(std::memory_order_acquire);
    at_ = 0;
  }
  return page_ != nullptr;
}

void ChainReader::Get(void* record, size_t max_bytes) {
  if (!TurnPage()) return;
  size_t left = std::min<uint64_t>(
      page_->words[at_++].load(std::memory_order_acquire), max_bytes / kWord);
  auto* to = static_cast<char*>(record);
  while (left > 0 && TurnPage()) {
    const size_t run = std::min(left, Page::kWords - at_);
    const Atomic<uint64_t>* const from = &page_->words[at_];
#pragma GCC unroll 4
    for (size_t i = 0; i < run; ++i, to += kWord) {
      const uint64_t word = from[i].load(std::memory_order_acquire);
      std::memcpy(to, &word, kWord);
    }
    at_ += run;
    left -= run;
  }
}

}  // namespace limiter::internal
