// Finds the images, recordings and documents in a request, and adds their cost.

#ifndef LIMITER_BODIES_REQUEST_MEDIA_H_
#define LIMITER_BODIES_REQUEST_MEDIA_H_

#include <string_view>

#include "limiter/bodies/request_json.h"
#include "limiter/estimate/prompt.h"

namespace limiter::internal {

// The tokenizer, the prompt and the request's parser must outlive it.
class MediaReader {
 public:
  MediaReader(const Tokenizer& tokenizer, Prompt& prompt)
      : tokenizer_(tokenizer), prompt_(prompt) {}

  // Notes what a request's `settings` say of the media that follow.
  void Configure(Json settings);

  // Adds the member `key` of `block`, whose `value` is a URL, base64, an object
  // that holds one, or a list of those. False if it only shares its name with
  // such a member.
  bool Read(std::string_view key, Json value, Json block);

 private:
  const Tokenizer& tokenizer_;
  Prompt& prompt_;
  std::string_view resolution_;  // For parts that give none.
};

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REQUEST_MEDIA_H_
