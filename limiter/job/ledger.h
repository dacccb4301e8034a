// Which rows of a job are still to do.

#ifndef LIMITER_JOB_LEDGER_H_
#define LIMITER_JOB_LEDGER_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "limiter/job/input.h"
#include "limiter/job/output.h"
#include "limiter/job/result.h"
#include "limiter/job/row.h"

namespace limiter::job {

// Takes about 50 bytes an id, however long.
class Ledger {
 public:
  enum class State : uint8_t { kNew, kFailed, kSucceeded };

  // What `output` holds, checked against the whole of `input`, which is then
  // rewound. An error if a row that succeeded has changed or gone, or if the
  // output is another job's. Writes nothing.
  static absl::StatusOr<Ledger> Resume(Input& input, Output& output);

  // What earlier runs made of `row`. If an earlier line has the same id, `row`
  // is turned into an error with no id, so that it does not clash with that.
  State Claim(Row& row);

  // Whether an earlier run failed the same row with the same HTTP status.
  bool FailedAlike(const Result& result) const;

 private:
  using Key = std::pair<uint64_t, uint64_t>;
  struct Entry {
    uint64_t digest = 0;
    int64_t line : 44 = 0;  // Zero until the input has shown the id.
    int status : 12 = 0;
    State state : 8 = State::kNew;
  };

  static Key KeyOf(std::string_view id);
  absl::Status Record(const StoredResult& stored);
  absl::Status Check(Input& input, const Output& output);

  // A tree, because growing a hash table takes three times its size.
  absl::btree_map<Key, Entry> entries_;
  int64_t succeeded_ = 0;
};

}  // namespace limiter::job

#endif  // LIMITER_JOB_LEDGER_H_
