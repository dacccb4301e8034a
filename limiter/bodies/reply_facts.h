// Where in a reply's JSON its error, usage and model are.

#ifndef LIMITER_BODIES_REPLY_FACTS_H_
#define LIMITER_BODIES_REPLY_FACTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/bodies/reply_scanner.h"
#include "limiter/bodies/reply_usage.h"
#include "limiter/cost.h"
#include "limiter/headers/error.h"

namespace limiter::internal {

// What a member of a reply holds.
enum class Role : uint8_t;

// Gathers facts from each document of one reply. It enters only the members
// that it knows by name and place, so generated text is never seen.
class ReplyFacts final : public JsonScanner::Visitor {
 public:
  ReplyFacts();

  // Starts a document, which is an event or an array of them.
  void Start();
  bool Key(std::string_view name) override;
  bool Open(bool is_array) override;
  void Close() override;
  void Value(std::string_view text, bool is_string) override;

  // Ends an event. The first that holds an error is the one reported.
  void EndEvent();
  // Says that the current event is an error, and maybe what its code is.
  void MarkError(std::string_view code = {});
  // Text that is the error's message, if the current event is an error.
  void AddMessage(std::string_view text);
  void ExpectEnd() { expects_end_ = true; }
  void MarkEnd() { saw_end_ = true; }

  bool has_error() const { return has_error_; }
  // Refers to this object.
  ErrorReport error() const;
  std::optional<Usage> usage() const { return usage_.Total(); }
  std::string_view model() const { return model_; }
  // As a stream, it is of a kind that marks its end, and has not yet.
  bool awaits_end() const { return expects_end_ && !saw_end_ && !has_error_; }

 private:
  struct Quota {
    std::string id;
    std::optional<int64_t> value;
  };

  void AddToError(std::string_view text, bool is_string);
  void ReadType(std::string_view type);

  // The role of each open container, and of the value that comes next.
  std::array<Role, JsonScanner::kMaxDepth + 1> open_{};
  size_t depth_ = 0;
  Role next_;
  UsageCounts::Count next_count_ = UsageCounts::kTotal;

  UsageCounts usage_;
  std::string model_;
  bool expects_end_ = false;
  bool saw_end_ = false;

  // A flat error shows that it is one only by its type, which may come last,
  // so these are gathered from every event and dropped if it is not.
  bool has_error_ = false;
  bool error_is_complete_ = false;
  int status_ = 0;
  std::string codes_;
  std::string message_;
  std::string retry_delay_;
  Quota quota_;
  Quota violation_;
};

}  // namespace limiter::internal

#endif  // LIMITER_BODIES_REPLY_FACTS_H_
