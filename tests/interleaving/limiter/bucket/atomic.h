// Stands in for the library's header of this name, so that the real lock-free
// code runs on Relacy's atomics.

#ifndef LIMITER_BUCKET_ATOMIC_H_
#define LIMITER_BUCKET_ATOMIC_H_

#include <atomic>
#include <cstdint>
#include <memory>

namespace limiter::internal {

// One 64-bit atomic of the checker's. Relacy's headers redefine `new`, `assert`
// and the memory orders, so only the test's own file sees them.
class CheckedWord {
 public:
  explicit CheckedWord(uint64_t value);
  ~CheckedWord();

  uint64_t Load(std::memory_order order) const;
  void Store(uint64_t value, std::memory_order order);
  bool Exchange(uint64_t& expected, uint64_t desired, std::memory_order order);
  uint64_t Add(uint64_t amount, std::memory_order order);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

template <typename T>
class Atomic {
 public:
  Atomic(T value = T()) : word_(ToWord(value)) {}  // NOLINT: as std::atomic.

  T load(std::memory_order order) const { return FromWord(word_.Load(order)); }
  void store(T value, std::memory_order order) {
    word_.Store(ToWord(value), order);
  }
  T fetch_add(T amount, std::memory_order order) {
    return FromWord(word_.Add(ToWord(amount), order));
  }
  bool compare_exchange_strong(T& expected, T desired,
                               std::memory_order order) {
    uint64_t word = ToWord(expected);
    const bool swapped = word_.Exchange(word, ToWord(desired), order);
    expected = FromWord(word);
    return swapped;
  }

 private:
  static uint64_t ToWord(T value) { return (uint64_t)value; }  // NOLINT
  static T FromWord(uint64_t word) { return (T)word; }         // NOLINT

  CheckedWord word_;
};

void BackOff(int losses);

}  // namespace limiter::internal

#endif  // LIMITER_BUCKET_ATOMIC_H_
