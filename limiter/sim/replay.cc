#include "limiter/sim/replay.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <ostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "limiter/manual_clock.h"
#include "limiter/sim/random.h"
#include "limiter/sim/server.h"

namespace limiter::sim {
namespace {

Duration Patience(const Scenario& scenario) {
  const auto daily = [](const Quotas& quotas) {
    return quotas.requests_per_day || quotas.tokens_per_day;
  };
  return scenario.workload.slowest_reply +
         std::chrono::hours(
             daily(scenario.server.limits) || daily(scenario.given) ? 48 : 1);
}

std::string Describe(const Request& request) {
  return absl::StrCat("input ", request.call.input_tokens, ", estimated at ",
                      request.estimated_input_tokens, "; output ",
                      request.call.output_tokens);
}

std::string Describe(const Reply& reply) {
  std::string text = absl::StrCat(reply.status, "; left:");
  for (const Reading& reading : reply.readings) {
    absl::StrAppend(&text, " ", reading.remaining, "/", reading.quota.amount,
                    " ", Name(reading.quota.unit));
  }
  if (reply.wait > Duration::zero()) {
    absl::StrAppendFormat(&text, "; %d %s would fit in %.3f s", reply.requested,
                          Name(reply.hit.quota.unit), ToSeconds(reply.wait));
  }
  return text;
}

// The backlog, the network and the server.
class World {
 public:
  World(const Experiment& experiment, const Watch& watch)
      : experiment_(experiment),
        watch_(watch),
        workload_(experiment.workload),
        server_(experiment.scenario.server),
        network_(experiment.seed, Random::Use::kNetwork) {}

  absl::Status AddClient(MakeClient make) {
    auto seat = std::make_unique<Seat>(*this, static_cast<int>(seats_.size()));
    absl::StatusOr<std::unique_ptr<Client>> client = make(*seat);
    if (!client.ok()) return client.status();
    seat->client = *std::move(client);
    seats_.push_back(std::move(seat));
    return absl::OkStatus();
  }

  Record Run() && {
    record_.arrivals.reserve(workload_.size());
    Release();
    if (watch_.sample_every != kForever) Sample();
    const Duration patience = Patience(experiment_.scenario);
    while (ended_ < workload_.size() &&
           clock_->RunNext(After(last_progress_, patience))) {
    }
    // A limiter answers its waiters as it is destroyed. They must find the
    // world still there, and must get no more work.
    taken_ = ready_;
    watch_ = {};
    Record record = std::move(record_);
    for (const auto& seat : seats_) seat->client = nullptr;
    return record;
  }

 private:
  struct Seat final : Port {
    Seat(World& its_world, int its_number)
        : world(its_world), number(its_number) {}

    void Send(const Request& request, OnReply on_reply) override {
      world.Send(number, request, std::move(on_reply));
    }
    void GiveUp(const Request& request) override {
      world.GiveUp(number, request);
    }
    void AskForWork() override { world.HandOut(); }
    const std::shared_ptr<Clock>& clock() const override {
      return world.shared_clock_;
    }

    World& world;
    int number;
    std::unique_ptr<Client> client;
  };

  // Kept here, not in the clock's tasks: a permit keeps its clock alive.
  struct Flight {
    int client = 0;
    const Request* request = nullptr;
    Port::OnReply on_reply = nullptr;
    Reply reply = {};
  };
  using Flights = std::list<Flight>;

  Duration Elapsed() const { return clock_->Now().time_since_epoch(); }
  Duration Transit() { return FromSeconds(network_.Uniform(0.010, 0.050)); }

  size_t Place(const Request& request) const {
    return &request - workload_.data();
  }

  // `detail` is called only if there is a log.
  void Log(const char* event, int client, const Request& request,
           absl::FunctionRef<std::string()> detail) const {
    if (watch_.events == nullptr) return;
    *watch_.events << absl::StrFormat("%9.3f c%d #%-5d %-7s %s\n",
                                      ToSeconds(Elapsed()), client,
                                      Place(request), event, detail());
  }

  void Release() {
    while (ready_ < workload_.size() && workload_[ready_].ready <= Elapsed()) {
      ++ready_;
    }
    if (ready_ < workload_.size()) {
      last_progress_ = Instant(workload_[ready_].ready);  // A lull is no stall.
      clock_->Schedule(last_progress_, [this] { Release(); });
    }
    HandOut();
  }

  // One request at a time, in turn, so that no client has the first pick.
  void HandOut() {
    if (std::exchange(handing_out_, true)) return;
    for (size_t full = 0; taken_ < ready_ && full < seats_.size();) {
      Client& client = *seats_[turn_++ % seats_.size()]->client;
      full = client.HasRoom() ? 0 : full + 1;
      if (full == 0) client.Take(workload_[taken_++]);
    }
    handing_out_ = false;
  }

  void Send(int client, const Request& request, Port::OnReply on_reply) {
    Log("send", client, request, [&] { return Describe(request); });
    const auto flight = flights_.insert(
        flights_.end(), {client, &request, std::move(on_reply)});
    clock_->Schedule(clock_->Now() + Transit(),
                     [this, flight] { Arrive(flight); });
  }

  void Arrive(Flights::iterator flight) {
    flight->reply = server_.Receive(flight->request->call, clock_->Now());
    record_.arrivals.push_back({Elapsed(), Place(*flight->request),
                                flight->client, flight->reply.status});
    Log("server", flight->client, *flight->request,
        [&] { return Describe(flight->reply); });
    clock_->Schedule(Instant(flight->reply.leaves) + Transit(),
                     [this, flight] { Return(flight); });
  }

  void Return(Flights::iterator place) {
    Flight flight = std::move(*place);
    flights_.erase(place);
    if (flight.reply.verdict == Reply::Verdict::kAccepted) {
      ++ended_;
      last_progress_ = std::max(last_progress_, clock_->Now());
      if (record_.first_reply == Duration::zero()) {
        record_.first_reply = Elapsed();
      }
    }
    flight.on_reply(flight.reply);
    Log("reply", flight.client, *flight.request, [&] {
      return absl::StrCat(flight.reply.status,
                          "; client: ", seats_[flight.client]->client->State());
    });
  }

  void GiveUp(int client, const Request& request) {
    Log("give-up", client, request, [&] { return Describe(request); });
    ++ended_;
    if (server_.IsTooLarge(request.call)) ++record_.too_large;
  }

  void Sample() {
    record_.samples.push_back(
        {Elapsed(), static_cast<int64_t>(ready_ - ended_ - flights_.size()),
         seats_.front()->client->LimitOn(experiment_.binding.unit)});
    clock_->Schedule(After(clock_->Now(), watch_.sample_every),
                     [this] { Sample(); });
  }

  const Experiment& experiment_;
  Watch watch_;
  const Workload& workload_;
  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  const std::shared_ptr<Clock> shared_clock_ = clock_;
  Server server_;
  Random network_;
  Flights flights_;
  std::vector<std::unique_ptr<Seat>> seats_;
  Record record_;

  // How many requests are ready, handed to a client, and served or given up.
  size_t ready_ = 0;
  size_t taken_ = 0;
  size_t ended_ = 0;
  size_t turn_ = 0;
  bool handing_out_ = false;
  Instant last_progress_;
};

}  // namespace

absl::StatusOr<Record> Replay(const Experiment& experiment, MakeClient make,
                              const Watch& watch) {
  World world(experiment, watch);
  for (int i = 0; i < experiment.scenario.clients; ++i) {
    if (absl::Status status = world.AddClient(make); !status.ok()) {
      return status;
    }
  }
  return std::move(world).Run();
}

}  // namespace limiter::sim
