#include "limiter/job/ledger.h"

#include <functional>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"

namespace limiter::job {

Ledger::Key Ledger::KeyOf(std::string_view id) {
  // Two unrelated hashes: 128 bits do not collide by chance.
  return {absl::HashOf(id), std::hash<std::string_view>()(id)};
}

absl::StatusOr<Ledger> Ledger::Resume(Input& input, Output& output) {
  Ledger ledger;
  absl::Status status = output.Read(
      [&](const StoredResult& stored) { return ledger.Record(stored); });
  if (status.ok() && !ledger.entries_.empty()) {
    status = ledger.Check(input, output);
    if (status.ok()) status = input.Rewind();
  }
  if (!status.ok()) return status;
  return ledger;
}

absl::Status Ledger::Record(const StoredResult& stored) {
  if (stored.id.empty()) return absl::OkStatus();
  Entry& entry = entries_[KeyOf(stored.id)];
  if (entry.state == State::kSucceeded) {
    return absl::AlreadyExistsError("a second row for an id that succeeded");
  }
  entry.digest = stored.digest;
  entry.state = stored.succeeded ? State::kSucceeded : State::kFailed;
  entry.status = stored.status;
  succeeded_ += stored.succeeded;
  return absl::OkStatus();
}

absl::Status Ledger::Check(Input& input, const Output& output) {
  const std::string& name = output.file().name();
  int64_t missing = succeeded_;
  bool related = false;
  absl::Status status = input.ScanToEnd([&](Row& row, const Bookmark&) {
    const State state = Claim(row);
    related |= state != State::kNew;
    if (state != State::kSucceeded) return absl::OkStatus();
    --missing;
    if (!row.error && Digest(row) == entries_[KeyOf(row.id)].digest) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        absl::StrCat("line ", row.line,
                     " of the input has changed since it succeeded; restore "
                     "it, delete its row from ",
                     name, " to send it again, or choose another --output"));
  });
  if (!status.ok() || (related && missing == 0)) return status;
  return absl::FailedPreconditionError(
      related ? absl::StrCat("the input lacks ", missing,
                             " of the rows that succeeded in ", name,
                             "; restore them, or choose another --output")
              : absl::StrCat(name,
                             " is the output of another job: none of its ids "
                             "is in the input; choose another --output"));
}

Ledger::State Ledger::Claim(Row& row) {
  if (row.id.empty()) return State::kNew;
  Entry& entry = entries_[KeyOf(row.id)];
  if (entry.line == 0) entry.line = row.line;
  if (entry.line == row.line) return entry.state;
  row.error = {"duplicate_id",
               absl::StrCat("duplicate custom_id ", row.id,
                            ", first used on line ", int64_t{entry.line})};
  row.id.clear();
  return State::kNew;
}

bool Ledger::FailedAlike(const Result& result) const {
  const auto found = entries_.find(KeyOf(result.id));
  return found != entries_.end() && found->second.state == State::kFailed &&
         found->second.status == result.status;
}

}  // namespace limiter::job
