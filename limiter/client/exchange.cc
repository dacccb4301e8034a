#include "limiter/client/exchange.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace limiter::internal {

Exchange::Exchange(const Request& request, Permit permit, ReplyReader reader,
                   size_t max_reply_bytes, Response& response)
    : request_(request),
      max_reply_bytes_(max_reply_bytes),
      response_(response),
      attempt_(*request.limiter, std::move(permit)),
      reader_(std::move(reader)) {}

void Exchange::OnHeaders(int status, HeaderList headers) {
  reader_.headers().Start(status);
  reader_.headers().AddAll(headers);
  attempt_.Report(reader_.headers().Finish());
  response_ = {.http_status = status, .headers = std::move(headers)};
}

absl::Status Exchange::OnData(std::string_view piece) {
  if (request_.stop.stop_requested()) return absl::CancelledError();
  reader_.Feed(piece);
  // An error that comes first is kept from the caller, so it can be retried.
  streaming_ |= request_.on_data && response_.http_status / 100 == 2 &&
                !reader_.has_error();
  if (streaming_) {
    attempt_.Streaming();
    request_.on_data(piece);
    return absl::OkStatus();
  }
  if (piece.size() > max_reply_bytes_ - response_.body.size()) {
    return absl::OutOfRangeError(absl::StrCat(
        "it is longer than max_reply_bytes, which is ", max_reply_bytes_));
  }
  response_.body.append(piece);
  return absl::OkStatus();
}

Attempt& Exchange::Conclude(bool sent, bool permanent) {
  if (permanent) attempt_.DoNotRetry();
  if (reader_.headers().status() != 0) {
    attempt_.Report(reader_.Finish());
    return attempt_;
  }
  response_ = {};
  if (!sent) attempt_.NotSent();
  return attempt_;
}

}  // namespace limiter::internal
