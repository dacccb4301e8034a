// Plays an experiment in virtual time, with any strategy as the client.

#ifndef LIMITER_SIM_REPLAY_H_
#define LIMITER_SIM_REPLAY_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "limiter/clock.h"
#include "limiter/sim/experiment.h"
#include "limiter/sim/reply.h"
#include "limiter/sim/workload.h"

namespace limiter::sim {

// A client's view of the replay. Requests stay valid throughout.
class Port {
 public:
  using OnReply = absl::AnyInvocable<void(const Reply&)>;

  virtual ~Port() = default;

  // Each way takes 10 to 50 ms, so calls overtake one another. A refusal is
  // back after the round trip; a success, headers and all, its reply time
  // later.
  virtual void Send(const Request& request, OnReply on_reply) = 0;
  virtual void GiveUp(const Request& request) = 0;
  // Says that the client may have room for another request.
  virtual void AskForWork() = 0;
  virtual const std::shared_ptr<Clock>& clock() const = 0;
};

class Client {
 public:
  virtual ~Client() = default;

  virtual bool HasRoom() const = 0;
  // The client sends `request` until it is served, or gives it up.
  virtual void Take(const Request& request) = 0;
  // How much of `unit` a minute it holds itself to now, if it says.
  virtual std::optional<double> LimitOn(Unit /*unit*/) const {
    return std::nullopt;
  }
  // What it believes now, for the event log.
  virtual std::string State() const { return ""; }
};

using MakeClient =
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<Client>>(Port&)>;

// What happened. Times are from the start.
struct Record {
  struct Arrival {
    Duration time = Duration::zero();
    size_t request = 0;  // Its place in the workload.
    int client = 0;
    int status = 0;
  };
  struct Sample {
    Duration time = Duration::zero();
    int64_t unsent = 0;  // Requests that are ready, and not on their way.
    // The first client's LimitOn() the main quota's unit.
    std::optional<double> limit = std::nullopt;
  };

  std::vector<Arrival> arrivals = {};  // At the server, in order.
  std::vector<Sample> samples = {};
  // Requests given up that the server could not have accepted.
  int64_t too_large = 0;
  // When the first successful reply was back.
  Duration first_reply = Duration::zero();
};

// What to keep of a replay, beyond the arrivals.
struct Watch {
  Duration sample_every = kForever;
  // Gets a line as each call is sent, judged, answered or given up.
  std::ostream* events = nullptr;
};

// Ends when every request is served or given up, or when nothing has been
// served for an hour (two days under a daily limit). Fails if `make` does.
absl::StatusOr<Record> Replay(const Experiment& experiment, MakeClient make,
                              const Watch& watch = {});

}  // namespace limiter::sim

#endif  // LIMITER_SIM_REPLAY_H_
