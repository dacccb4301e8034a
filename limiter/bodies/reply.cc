#include "limiter/bodies/reply.h"

#include <string>

#include "limiter/bodies/reply_framing.h"
#include "limiter/bodies/reply_model.h"

namespace limiter {

struct ReplyReader::Impl {
  HeaderReader headers;
  std::string asked_model;
  internal::BodyFraming body = {};
};

ReplyReader::ReplyReader(const Provider& provider, std::string_view model,
                         std::optional<absl::Time> received)
    : impl_(new Impl{
          HeaderReader(provider, received),
          std::string(provider.replies.model_is_alias ? "" : model)}) {}

ReplyReader::ReplyReader(ReplyReader&&) noexcept = default;
ReplyReader& ReplyReader::operator=(ReplyReader&&) noexcept = default;
ReplyReader::~ReplyReader() = default;

HeaderReader& ReplyReader::headers() { return impl_->headers; }

void ReplyReader::Feed(std::string_view piece) {
  if (impl_->headers.status() >= 300) impl_->body.facts().MarkError();
  impl_->body.Feed(piece);
}

bool ReplyReader::has_error() const { return impl_->body.facts().has_error(); }

std::string_view ReplyReader::model() const {
  return impl_->body.facts().model();
}

Signal ReplyReader::Finish() {
  const BodyState state = impl_->body.Finish();
  const internal::ReplyFacts& facts = impl_->body.facts();
  Signal signal = facts.has_error() ? impl_->headers.Finish(facts.error())
                                    : impl_->headers.Finish();
  signal.body = state;
  signal.usage = facts.usage();
  signal.other_model = internal::IsOtherModel(impl_->asked_model, model());
  return signal;
}

}  // namespace limiter
