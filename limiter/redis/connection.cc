#include "limiter/redis/connection.h"

#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "limiter/redis/link.h"
#include "limiter/redis/url.h"

namespace limiter::redis {
namespace {

using internal::Link;
using namespace std::chrono_literals;

class Source final : public QuotaSource {
 public:
  Source(std::shared_ptr<Link> link, std::string name)
      : link_(std::move(link)),
        seat_(std::make_shared<Link::Seat>(std::move(name))) {}
  ~Source() override { link_->Leave(*seat_); }

  absl::Status CanServe(const Clock& clock) const override {
    if (attached_) {
      return absl::InvalidArgumentError(
          "source already serves a limiter; call Share() for each");
    }
    if (&clock != SteadyClock().get()) {
      return absl::InvalidArgumentError(
          "a quota on Redis runs in real time; leave clock at its default");
    }
    return absl::OkStatus();
  }
  void Attach(std::function<void()> wake) override {
    attached_ = true;
    link_->Join(seat_, std::move(wake));
  }
  Supply Exchange(Need need) override {
    return link_->Exchange(*seat_, std::move(need));
  }
  SharedStats GetStats() const override { return link_->GetStats(*seat_); }

 private:
  const std::shared_ptr<Link> link_;
  const std::shared_ptr<Link::Seat> seat_;
  std::atomic<bool> attached_ = false;
};

}  // namespace

absl::StatusOr<Connection> Connection::Open(std::string_view url,
                                            ConnectionOptions options) {
  // Much longer, and Redis would take a member that is waiting for dead.
  if (options.timeout < 1ms || options.timeout > 2s) {
    return absl::InvalidArgumentError(
        absl::StrCat("the Redis timeout must be from 1ms to 2s, not ",
                     absl::FormatDuration(absl::FromChrono(options.timeout))));
  }
  absl::StatusOr<internal::Address> address = internal::ParseUrl(url);
  if (!address.ok()) return address.status();
  auto link = Link::Start(*std::move(address), std::move(options));
  if (!link.ok()) return link.status();
  return Connection(*std::move(link));
}

std::shared_ptr<QuotaSource> Connection::Share(std::string name) const {
  return std::make_shared<Source>(link_, std::move(name));
}

}  // namespace limiter::redis
