// Runs the ledger under Relacy, which picks thread interleavings and the stale
// values that the C++ memory model allows. With --relaxed every memory order is
// weakened, and the check must fail.

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "limiter/bucket/ledger.h"

// Last, because of its macros.
#include "relacy/relacy.hpp"
#undef memory_order_relaxed
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel

namespace limiter::internal {
namespace {

bool weaken = false;

rl::memory_order Checked(std::memory_order order) {
  if (weaken || order == std::memory_order_relaxed) return rl::mo_relaxed;
  if (order == std::memory_order_acquire) return rl::mo_acquire;
  return order == std::memory_order_release ? rl::mo_release : rl::mo_acq_rel;
}

}  // namespace

struct CheckedWord::State {
  rl::atomic<uint64_t> word;
};

CheckedWord::CheckedWord(uint64_t value) : state_(std::make_unique<State>()) {
  state_->word.store(value, rl::mo_relaxed, $);
}
CheckedWord::~CheckedWord() = default;

uint64_t CheckedWord::Load(std::memory_order order) const {
  return state_->word.load(Checked(order), $);
}
void CheckedWord::Store(uint64_t value, std::memory_order order) {
  state_->word.store(value, Checked(order), $);
}
bool CheckedWord::Exchange(uint64_t& expected, uint64_t desired,
                           std::memory_order order) {
  return state_->word.compare_exchange_strong(expected, desired, Checked(order),
                                              $);
}
uint64_t CheckedWord::Add(uint64_t amount, std::memory_order order) {
  return state_->word.fetch_add(amount, Checked(order), $);
}

void BackOff(int) { rl::yield(1, $); }

namespace {

class StoppedClock final : public Clock {
 public:
  Instant Now() const override { return {}; }
  Timer Schedule(Instant, Task) override { return {}; }
  void Cancel(Timer) override {}
};

// Three threads each make two calls, by the tab where they can, against limits
// that hold four. One call is settled for less, which makes room for a fifth.
struct RaceForQuota : rl::test_suite<RaceForQuota, 3> {
  static constexpr int64_t kCalls = 5;
  static constexpr int64_t kTokens = 40;
  static constexpr Amounts kCharge = {1, 10, 10, 0};

  void before() {
    const std::array<MeterPlan, 2> plans = {
        MeterPlan{SpecFor({Dimension::kRequests, kCalls}, Origin::kGiven)},
        MeterPlan{SpecFor({Dimension::kTokens, kTokens, std::chrono::minutes(1),
                           Enforcement::kBucket},
                          Origin::kGiven)}};
    ledger.Update(work[0], [&](Books& books) {
      books.Configure(plans, {});
      return true;
    });
  }

  // Whatever a thread is shown must be a state that the books were once in.
  static void CheckWhole(const Books& books) {
    const Books::Counters& counters = books.counters();
    RL_ASSERT(books.meters().size() == 2);
    RL_ASSERT(books.meters()[0].level() == kCalls - counters.admitted);
    RL_ASSERT(books.meters()[1].level() == kTokens - counters.total.tokens);
    RL_ASSERT(counters.total.tokens ==
              10 * (counters.admitted - counters.served));
    RL_ASSERT(counters.in_flight == counters.admitted - counters.served);
    RL_ASSERT(counters.admitted <= kCalls && counters.total.tokens <= kTokens);
  }

  bool Take(Workspace& own, Stamp& taken) {
    const auto on_tab = [&] {
      return ledger.TakeOnTab(kCharge, Ledger::Spend::kAnything, {}, own,
                              taken);
    };
    return Ledger::Persist(on_tab(), on_tab) ||
           ledger.Update(own, [&](Books& books) {
             CheckWhole(books);
             if (books.Check({kCharge}).ready > books.now()) return false;
             taken = books.Take({kCharge});
             return true;
           });
  }

  void SettleForNothing(Workspace& own, Stamp taken) {
    const Amounts change = {0, -10, -10, 0};
    const auto on_tab = [&] {
      return ledger.SettleOnTab(taken, change, 0, Ending::kServed,
                                Instant::min(), own);
    };
    if (Ledger::Persist(on_tab(), on_tab)) return;
    const bool settled_late =
        ledger.Settle({taken, Ending::kServed, 0, change, change}, {}, own);
    RL_ASSERT(settled_late);
  }

  void thread(unsigned index) {
    for (int call = 0; call < 2; ++call) {
      Stamp taken;
      if (!Take(work[index], taken)) continue;
      ++admitted;
      if (index == 0 && call == 0) {
        // A new tab, so that the call is now an older one.
        if (rl::rand(2) == 0) {
          ledger.Update(work[index], [](Books&) { return true; });
        }
        SettleForNothing(work[index], taken);
        ++settled;
      }
      // As at a thread's exit, so that pages pass through the shared pool.
      if (index == 1) work[index].ReturnPages(pool);
    }
  }

  void after() {
    const Books& books = ledger.Read(work[0]);
    CheckWhole(books);
    RL_ASSERT(books.counters().admitted == admitted);
    RL_ASSERT(books.counters().served == settled);
    RL_ASSERT(admitted >= 4);  // Nobody was refused while there was room.
  }

  StoppedClock clock;
  PagePool pool{7};
  std::array<Workspace, 3> work;
  Ledger ledger{pool, clock, Duration::zero(), work[0]};
  // Relacy runs one thread at a time, so these need no protection.
  int64_t admitted = 0;
  int64_t settled = 0;
};

}  // namespace
}  // namespace limiter::internal

int main(int argc, char** argv) {
  limiter::internal::weaken =
      argc > 1 && std::string_view(argv[1]) == "--relaxed";
  rl::test_params params;
  params.iteration_count = 5'000;
  params.execution_depth_limit = 1'000'000;
  return rl::simulate<limiter::internal::RaceForQuota>(params) ? 0 : 1;
}
