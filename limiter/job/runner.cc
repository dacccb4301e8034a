#include "limiter/job/runner.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>

#include "absl/time/clock.h"
#include "limiter/job/estimate.h"
#include "limiter/job/key.h"
#include "limiter/job/process.h"
#include "limiter/job/verdict.h"
#include "limiter/pools/key.h"

namespace limiter::job {
namespace {

using namespace std::chrono_literals;
using Kind = Verdict::Kind;

constexpr auto kCheckInterval = 50ms;
// What a power cut can lose, and a resume then sends again.
constexpr auto kSyncInterval = 10s;
// How many rows are kept waiting in a limiter, which alone decides how many are
// in flight. With few, a row is estimated from what recent replies have taught,
// and one that is retried is soon at the front again.
constexpr int64_t kQueuedRows = 64;
// Rows posted before the input gets another turn.
constexpr int kRowsPerTurn = 256;
// A pipe may never end, so it is not read further ahead than this.
constexpr int64_t kPipeAheadBytes = int64_t{1} << 30;
// Further paths and models share the last lane.
constexpr size_t kMaxLanes = 1000;

Instant Now() { return std::chrono::steady_clock::now(); }

std::string RequestId(const HeaderList& headers) {
  for (const auto& [name, value] : headers) {
    if (name == "x-request-id" || name == "request-id" ||
        name == "x-amzn-requestid") {
      return value;
    }
  }
  return "";
}

}  // namespace

Runner::Runner(const Destination& destination, Files& files, Client& client,
               std::string key, Sharing sharing, Duration patience)
    : destination_(destination),
      files_(files),
      client_(client),
      key_(std::move(key)),
      log_(files.log.is_open() ? JsonLinesLog(files.log) : nullptr),
      models_(destination.options(), std::move(sharing),
              Pauses(files.pause_path,
                     PoolKey::Digest(destination.url().origin() + " " + key_)
                         .label())),
      watchdog_(patience, Now()),
      progress_(std::cerr, TerminalColumns(STDERR_FILENO), Now()) {}

absl::StatusOr<Exit> Runner::Run() {
  Lock lock(mutex_);
  if (const absl::Status status = files_.output.KeepSuccesses(); !status.ok()) {
    Halt(std::string(status.message()));
  }
  Instant next_sync = Now() + kSyncInterval;
  while (backlog_.taken() > 0 || (!halted_ && !tally_.finished())) {
    const bool read = Read(lock);
    const Instant now = Now();
    if (now >= next_check_ || Interrupted()) Supervise(now);
    const bool sent = Send(lock, now);
    if (now >= next_sync) {
      next_sync = now + kSyncInterval;
      lock.unlock();
      const absl::Status status = files_.output.Sync();
      lock.lock();
      if (!status.ok()) Halt(std::string(status.message()));
    } else if (!read && !sent && WantsInput()) {
      lock.unlock();
      files_.input.Ready(5ms);
      lock.lock();
    } else if (!read && !sent) {
      wake_.wait_until(lock, next_check_);
    }
  }
  lock.unlock();
  client_.WaitUntilIdle();
  lock.lock();
  return Conclude();
}

bool Runner::WantsInput() const {
  return !halted_ && !tally_.all_read &&
         (!files_.input.piped() || backlog_.waiting_bytes() < kPipeAheadBytes);
}

bool Runner::Read(Lock& lock) {
  if (!WantsInput() || !files_.input.Ready(0ms)) return false;
  lock.unlock();
  const absl::Status status = files_.input.Scan(
      [&](Row& row, const Bookmark& bookmark) { return Enter(row, bookmark); });
  lock.lock();
  if (!status.ok()) OnInputError(status);
  tally_.all_read = status.ok() && files_.input.done();
  return true;
}

absl::Status Runner::Enter(Row& row, const Bookmark& bookmark) {
  const Lock lock(mutex_);
  ++tally_.rows;
  if (files_.ledger.Claim(row) == Ledger::State::kSucceeded) {
    ++tally_.earlier;
  } else if (row.error) {
    Write({.line = row.line, .id = row.id, .error = row.error});
  } else {
    const absl::StatusOr<size_t> lane = LaneOf(row);
    if (!lane.ok()) return lane.status();
    backlog_.Add({.lane = *lane, .row = bookmark});
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> Runner::LaneOf(const Row& row) {
  std::pair route(row.path, destination_.ModelOf(row));
  if (const auto found = routes_.find(route); found != routes_.end()) {
    return found->second;
  }
  if (lanes_.size() == kMaxLanes) return kMaxLanes - 1;
  const std::string& model = route.second;
  absl::StatusOr<std::shared_ptr<Limiter>> limiter = models_.LimiterOf(model);
  if (!limiter.ok()) return limiter.status();
  lanes_.push_back(
      {.limiter = *std::move(limiter),
       .opens = After(Now(), models_.PausedFor(model, absl::Now()))});
  next_check_ = {};  // Which gives it an allowance.
  return routes_[std::move(route)] = lanes_.size() - 1;
}

bool Runner::Send(Lock& lock, Instant now) {
  std::vector<Backlog::Ticket> tickets;
  while (!halted_ && tickets.size() < kRowsPerTurn) {
    const std::optional<Backlog::Ticket> ticket =
        backlog_.Take([&](size_t index) -> int64_t {
          const Lane& lane = lanes_[index];
          if (now < lane.opens) return 0;
          return std::min(lane.allowance,
                          suspects_.Allowance(index, now - lane.opens));
        });
    if (!ticket) break;
    tickets.push_back(*ticket);
  }
  if (tickets.empty()) return false;
  lock.unlock();
  for (const Backlog::Ticket& ticket : tickets) {
    if (const absl::Status status = Post(ticket); !status.ok()) {
      const Lock relock(mutex_);
      backlog_.Finish(ticket);
      OnInputError(status);
    }
  }
  lock.lock();
  return true;
}

absl::Status Runner::Post(const Backlog::Ticket& ticket) {
  std::string text;
  absl::StatusOr<Row> row = files_.input.Load(ticket.row, text);
  if (!row.ok()) return row.status();
  const std::string model = destination_.ModelOf(*row);
  absl::StatusOr<std::shared_ptr<Limiter>> limiter = models_.LimiterOf(model);
  if (!limiter.ok()) return limiter.status();
  Result result = {.line = row->line, .id = row->id, .digest = Digest(*row)};
  absl::StatusOr<RequestEstimate> estimate =
      Estimate(estimator_, row->body, model);
  if (!estimate.ok()) {
    OnResponse(ticket, std::move(result), {.status = estimate.status()});
    return absl::OkStatus();
  }

  // The line is cut down to the body, which may be too long to copy lightly.
  text.erase(0, row->body.data() - text.data()).resize(row->body.size());
  Request request = {.path = destination_.url().Target(row->path),
                     .body = std::move(text),
                     .cost = estimate->cost,
                     .model = model,
                     .limiter = *std::move(limiter),
                     .id = row->line};
  client_.PostAsync(
      std::move(request),
      [this, ticket, result = std::move(result),
       estimate = *std::move(estimate)](Response response) mutable {
        const std::optional<Usage>& usage = response.report.last.signal.usage;
        if (response.ok() && usage) estimator_.Learn(estimate, *usage);
        OnResponse(ticket, std::move(result), std::move(response));
      });
  return absl::OkStatus();
}

void Runner::OnEvent(const Event& event) {
  if (log_) log_(event);
  if (!event.attempt) return;
  const Outcome& outcome = event.attempt->outcome;
  const Lock lock(mutex_);
  watchdog_.OnAttempt(*event.attempt);
  tally_.unknown_outcomes += outcome.unknown();
  if (outcome.signal.reply_class == ReplyClass::kRateLimited ||
      outcome.signal.reply_class == ReplyClass::kDailyQuota) {
    ++tally_.throttles;
    next_check_ = {};  // So that the pause is stored at once.
    wake_.notify_one();
  } else if (!event.stop) {
    ++tally_.faults;
    ++faults_in_a_row_;
  }
  if (outcome.ok()) faults_in_a_row_ = 0;
  if (outcome.signal.reply_class == ReplyClass::kDailyQuota &&
      !outcome.signal.wait && !outcome.signal.lifts_in) {
    Halt("the daily quota is used up, and the server does not say until when");
  }
}

void Runner::OnResponse(const Backlog::Ticket& ticket, Result result,
                        Response response) {
  const Verdict verdict = Judge(response);
  const CallReport& report = response.report;
  result.status = response.http_status;
  result.request_id = RequestId(response.headers);
  result.body = std::move(response.body);
  result.error = verdict.error;
  result.attempts = report.attempts;
  result.unknown_outcomes = report.unknown_outcomes;
  Redact(key_, result);

  const Lock lock(mutex_);
  backlog_.Finish(ticket);
  wake_.notify_one();
  if (const std::optional<Usage>& usage = report.last.signal.usage) {
    tally_.tokens += usage->input_tokens + usage->output_tokens;
  }
  tally_.other_model += report.last.signal.other_model;

  if (verdict.kind == Kind::kUnfinished) return;
  if (verdict.kind == Kind::kStop) return Halt(verdict.error->message);
  const bool suspect = verdict.kind == Kind::kSuspect;
  // Neither says anything about the URL or the key.
  if (report.attempts == 0 || (suspect && files_.ledger.FailedAlike(result))) {
    return Write(result);
  }
  if (suspect) {
    next_check_ = {};
    // Its neighbours may share a fault, so a distant row is a better witness.
    backlog_.MoveLastToFront(ticket.lane);
  }
  for (const Result& own :
       suspect ? suspects_.OnSuspect(ticket.lane, std::move(result))
               : suspects_.OnAnswer(ticket.lane, std::move(result))) {
    Write(own);
  }
}

void Runner::Write(const Result& result) {
  if (const absl::Status status = files_.output.Append(result); !status.ok()) {
    return Halt(std::string(status.message()));
  }
  if (!result.error) {
    ++tally_.succeeded;
  } else if (++tally_.failed == 1) {
    progress_.Note("Line " + std::to_string(result.line) +
                   " failed: " + result.error->message +
                   ". Any other failure is in the output alone.");
  }
}

void Runner::SetAllowances() {
  // In an outage more rows would only fail too. A few still join, in case it is
  // the present ones that the server chokes on.
  constexpr int64_t kFaultsPerRow = 8;
  const bool outage = faults_in_a_row_ >= kQueuedRows;
  for (size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    const int64_t room = kQueuedRows - lane.limiter->GetStats().waiting;
    lane.allowance = outage
                         ? faults_in_a_row_ / kFaultsPerRow
                         : std::max<int64_t>(1, backlog_.taken(index) + room);
  }
}

void Runner::Supervise(Instant now) {
  next_check_ = now + kCheckInterval;
  if (Interrupted() && !std::exchange(halted_, true)) {
    client_.StopSending();
    progress_.Note(
        "Interrupted. Waiting for the calls in flight; Ctrl-C again stops "
        "now.");
  }
  SetAllowances();
  const Models::Survey survey = models_.Look(absl::Now());
  tally_.tokens_per_minute_limit = survey.tokens_per_minute;
  tally_.paused_for = survey.paused_for;
  if (survey.stop) Halt(*survey.stop);
  if (std::exchange(cut_off_, !survey.link.ok()) == survey.link.ok()) {
    progress_.Note(cut_off_ ? "Carrying on at this process's last share: " +
                                  std::string(survey.link.message()) + "."
                            : "Redis is back.");
  }
  if (survey.paused_for > 0s) watchdog_.OnPause(After(now, survey.paused_for));
  using enum Watchdog::Calls;
  const auto calls = survey.in_flight > 0   ? kInFlight
                     : backlog_.taken() > 0 ? kWaiting
                                            : kNone;
  if (const auto cause = watchdog_.Check(now, calls)) Halt(*cause);
  // The rest of a file is soon read, and may hold rows that the server takes.
  if (tally_.all_read || files_.input.piped()) {
    if (const auto said = suspects_.Conviction(backlog_, tally_.all_read)) {
      Halt(*said + "; check --url, the key and the rows' model");
    }
  }
  progress_.Update(tally_, now);
}

void Runner::Halt(const std::string& cause) {
  client_.StopSending();
  if (!std::exchange(halted_, true)) progress_.Note("Stopping: " + cause + ".");
}

void Runner::OnInputError(const absl::Status& error) {
  // No room for the copy of a pipe is not the input's fault.
  if (absl::IsResourceExhausted(error)) {
    return Halt(std::string(error.message()));
  }
  input_error_.Update(error);
  halted_ = true;
  client_.StopSending();
}

absl::StatusOr<Exit> Runner::Conclude() {
  models_.Look(absl::Now());
  const absl::Status synced = files_.output.Sync();
  if (!synced.ok()) Halt(std::string(synced.message()));
  progress_.Summarize(tally_, Now());
  if (!files_.log) progress_.Note("The log could not be written in full.");
  if (!input_error_.ok()) return input_error_;

  const bool finished = synced.ok() && tally_.finished();
  if (!finished) progress_.Note("Run the same command again to resume.");
  if (Interrupted()) return Exit::kInterrupted;
  if (!finished) return Exit::kStopped;
  return tally_.failed > 0 ? Exit::kSomeFailed : Exit::kSucceeded;
}

}  // namespace limiter::job
