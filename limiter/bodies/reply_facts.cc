#include "limiter/bodies/reply_facts.h"

#include <initializer_list>
#include <span>

#include "limiter/headers/pattern.h"
#include "limiter/text.h"

namespace limiter::internal {

enum class Role : uint8_t {
  kNone,
  // Objects, or arrays of them.
  kRoot,
  kEnvelope,  // The reply, inside a stream's event.
  kMetadata,  // Bedrock's usage, or the caller's own text.
  kChoice,
  kUsage,
  kError,   // Its presence makes the reply an error.
  kDetail,  // Read like kError, but proves nothing.
  // Values.
  kMessageOrEnvelope,
  kType,
  kObject,
  kModel,
  kFinish,
  kCount,
  kCode,
  kDelay,
  kDelayMs,
  kQuotaId,
  kQuotaValue,
};

namespace {

using enum Role;

struct Member {
  std::string_view name;
  Role role;
};

constexpr Member kRootMembers[] = {
    {"object", kObject},
    {"model", kModel},
    {"choices", kChoice},
    {"usage", kUsage},
    {"type", kType},
    {"candidates", kChoice},
    {"usageMetadata", kUsage},
    {"modelVersion", kModel},
    {"message", kMessageOrEnvelope},
    {"response", kEnvelope},
    {"x_groq", kEnvelope},
    {"metadata", kMetadata},
    {"error", kError},
    {"errors", kError},
};
constexpr Member kEnvelopeMembers[] = {
    {"model", kModel}, {"usage", kUsage}, {"error", kError}};
constexpr Member kChoiceMembers[] = {{"finish_reason", kFinish},
                                     {"finishReason", kFinish},
                                     {"usage", kUsage},
                                     {"error", kError}};
constexpr Member kUsageMembers[] = {{"prompt_tokens_details", kUsage},
                                    {"input_tokens_details", kUsage}};
// Others are left out on purpose: they can quote the prompt or the output.
constexpr Member kErrorMembers[] = {
    {"message", kDetail},
    {"Message", kDetail},
    {"msg", kDetail},
    {"title", kDetail},
    {"detail", kDetail},
    {"details", kDetail},
    {"error", kDetail},
    {"errors", kDetail},
    {"innererror", kDetail},
    {"metadata", kDetail},
    {"raw", kDetail},
    {"violations", kDetail},
    {"availability", kDetail},
    {"code", kCode},
    {"type", kCode},
    {"__type", kCode},
    {"status", kCode},
    {"status_code", kCode},
    {"statusCode", kCode},
    {"reason", kCode},
    {"error_code", kCode},
    {"error_type", kCode},
    {"retryDelay", kDelay},
    {"retry_after", kDelay},
    {"retryAfter", kDelay},
    {"retry_after_seconds", kDelay},
    {"retry_after_ms", kDelayMs},
    {"quotaId", kQuotaId},
    {"quota_limit", kQuotaId},
    {"quotaValue", kQuotaValue},
    {"quota_limit_value", kQuotaValue},
};

// A hash table, filled at compile time: a stream has a key every 20 bytes.
class Members {
 public:
  // The first role given for a name holds.
  consteval Members(std::initializer_list<std::span<const Member>> lists) {
    for (const std::span<const Member> list : lists) {
      for (const Member& member : list) {
        const Member*& slot = slots_[Slot(member.name)];
        if (slot == nullptr) slot = &member;
      }
    }
  }

  Role Find(std::string_view name) const {
    const Member* member = name.empty() ? nullptr : slots_[Slot(name)];
    return member != nullptr ? member->role : kNone;
  }

 private:
  constexpr uint8_t Slot(std::string_view name) const {
    auto slot =
        static_cast<uint8_t>(name.size() * 29 + name.front() * 7 + name.back());
    while (slots_[slot] != nullptr && slots_[slot]->name != name) ++slot;
    return slot;
  }

  std::array<const Member*, 256> slots_{};
};

constexpr Members kInRoot = {kRootMembers, kErrorMembers};
constexpr Members kInEnvelope = {kEnvelopeMembers};
constexpr Members kInChoice = {kChoiceMembers};
constexpr Members kInUsage = {kUsageMembers};
constexpr Members kInError = {kErrorMembers};

void AddLine(std::string_view escaped, std::string& lines) {
  if (lines.size() >= ErrorReport::kMaxText) return;
  AppendUnescaped(escaped, lines);
  lines += '\n';
}

}  // namespace

ReplyFacts::ReplyFacts() : next_(kRoot) {}

void ReplyFacts::Start() {
  EndEvent();
  depth_ = 0;
  next_ = open_[0] = kRoot;
}

bool ReplyFacts::Key(std::string_view name) {
  switch (open_[depth_]) {
    case kRoot:
      next_ = kInRoot.Find(name);
      if (next_ == kNone && name.ends_with("Exception")) {  // Bedrock's events.
        MarkError(name);
        next_ = kError;
      }
      break;
    case kEnvelope:
      next_ = kInEnvelope.Find(name);
      break;
    case kMetadata:
      next_ = name == "usage" ? kUsage : kNone;
      break;
    case kChoice:
      expects_end_ = true;
      next_ = kInChoice.Find(name);
      break;
    case kUsage:
      if (const auto count = UsageCounts::Find(name)) {
        next_count_ = *count;
        next_ = kCount;
      } else {
        next_ = kInUsage.Find(name);
      }
      break;
    default:
      next_ = kInError.Find(name);
  }
  return next_ != kNone;
}

bool ReplyFacts::Open(bool is_array) {
  const Role role = next_ == kMessageOrEnvelope ? kEnvelope : next_;
  if (role > kDetail) return false;
  if (role == kRoot && !is_array && depth_ > 0) EndEvent();
  next_ = open_[++depth_] = role;
  return true;
}

void ReplyFacts::Close() {
  // Of several quotas that were hit, the daily one takes longest to come back.
  if (!violation_.id.empty()) {
    if (quota_.id.empty() || Matches(violation_.id, "per day")) {
      quota_ = violation_;
    }
    violation_ = {};
  }
  next_ = open_[--depth_];  // For the next element, if this is an array.
}

void ReplyFacts::Value(std::string_view text, bool is_string) {
  if (next_ == kCount) return usage_.Set(next_count_, text);
  // What servers write for "no error" and "not finished".
  if (text.empty() || text == "0" ||
      (!is_string && (text == "null" || text == "false"))) {
    return;
  }
  if (next_ == kModel) {
    if (text == model_) return;
    model_.clear();
    AppendUnescaped(text, model_);
  } else if (next_ == kObject) {
    has_error_ |= text == "error";
  } else if (next_ == kFinish) {
    saw_end_ = true;
    if (text == "error") MarkError("stream_error");
  } else if (next_ == kType) {
    ReadType(text);
  } else if (next_ >= kError) {
    has_error_ |= next_ == kError || open_[depth_] == kError;
    if (!error_is_complete_) AddToError(text, is_string);
  }
}

void ReplyFacts::ReadType(std::string_view type) {
  if (type.ends_with("delta")) return;  // Most events; never an error's type.
  has_error_ |=
      type == "error" || type == "response.error" || type == "response.failed";
  expects_end_ |= type == "message_start" || type == "response.created";
  saw_end_ |= type == "message_stop" || type == "response.completed" ||
              type == "response.incomplete";
  if (!error_is_complete_) AddToError(type, true);
}

void ReplyFacts::AddToError(std::string_view text, bool is_string) {
  std::string_view rest = text;
  const std::optional<int64_t> number = TakeInteger(rest);
  switch (next_) {
    case kType:
    case kCode:
      if (!rest.empty() || number < 400 || number > 599) {
        AddLine(text, codes_);
      } else if (status_ == 0) {
        status_ = static_cast<int>(*number);
      }
      break;
    case kDelay:
    case kDelayMs:
      if (!retry_delay_.empty()) break;
      retry_delay_ = text;
      if (next_ == kDelayMs) retry_delay_ += "ms";
      break;
    case kQuotaId:
      violation_.id = text;
      break;
    case kQuotaValue:
      if (rest.empty()) violation_.value = number;
      break;
    default:
      if (is_string) AddLine(text, message_);
  }
}

void ReplyFacts::EndEvent() {
  if (has_error_) {
    error_is_complete_ = status_ != 0 || !message_.empty() || !codes_.empty();
    return;
  }
  status_ = 0;
  codes_.clear();
  message_.clear();
  retry_delay_.clear();
  quota_.id.clear();
  quota_.value.reset();
}

void ReplyFacts::MarkError(std::string_view code) {
  has_error_ = true;
  if (!error_is_complete_ && !code.empty()) AddLine(code, codes_);
}

void ReplyFacts::AddMessage(std::string_view text) {
  if (error_is_complete_ || message_.size() >= ErrorReport::kMaxText) return;
  message_ += text.substr(0, ErrorReport::kMaxText - message_.size());
}

ErrorReport ReplyFacts::error() const {
  return {.status = status_,
          .codes = codes_,
          .message = message_,
          .retry_delay = retry_delay_,
          .quota = quota_.id,
          .quota_value = quota_.value};
}

}  // namespace limiter::internal
