#include "limiter/retry/event_log.h"

#include <memory>
#include <mutex>
#include <ostream>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace limiter {
namespace {

// Writes one JSON object. The core library depends on no JSON library, and all
// the text here is printable ASCII: our own names, or a WaitHint's.
class Object {
 public:
  Object& Raw(const char* name, const absl::AlphaNum& json) {
    absl::StrAppend(&members_, members_.empty() ? "\"" : ",\"", name,
                    "\":", json);
    return *this;
  }
  Object& Text(const char* name, std::string_view text) {
    const std::string escaped = absl::StrReplaceAll(
        {text.data(), text.size()}, {{"\\", "\\\\"}, {"\"", "\\\""}});
    return Raw(name, absl::StrCat("\"", escaped, "\""));
  }
  Object& Seconds(const char* name, Duration duration) {
    return Raw(name, absl::StrFormat("%.3f", ToSeconds(duration)));
  }
  Object& Time(const char* name, Instant time, const Event& event) {
    return Text(name, absl::FormatTime(
                          "%Y-%m-%dT%H:%M:%E3SZ",
                          event.wall_time + absl::FromChrono(time - event.now),
                          absl::UTCTimeZone()));
  }
  std::string Json() const { return absl::StrCat("{", members_, "}"); }

 private:
  std::string members_;
};

std::string HintJson(const WaitHint& hint) {
  return Object()
      .Text("source", Name(hint.source()))
      .Text("raw", hint.text())
      .Raw("conforming", hint.conforming() ? "true" : "false")
      .Json();
}

bool HasReply(const Event& event) {
  return event.attempt &&
         (event.attempt->outcome.delivery == Delivery::kReplied ||
          event.attempt->outcome.delivery == Delivery::kTruncated);
}

std::string ServerJson(const Event& event) {
  if (!HasReply(event)) return "null";
  const Signal& signal = event.attempt->outcome.signal;
  Object server;
  if (signal.status != 0) server.Raw("status", signal.status);
  if (signal.hint) server.Raw("hint", HintJson(*signal.hint));
  if (signal.invalid_hint) {
    server.Raw("invalid_hint", HintJson(*signal.invalid_hint));
  }
  return server.Time("received_at", event.attempt->received_at, event).Json();
}

std::string ClientJson(const Event& event) {
  Object client;
  if (event.attempt) {
    const Outcome& outcome = event.attempt->outcome;
    client.Time("sent_at", event.attempt->sent_at, event)
        .Text("delivery", Name(outcome.delivery));
    if (!outcome.error.ok()) {
      client.Text("error", absl::StatusCodeToString(outcome.error.code()));
    }
    if (HasReply(event)) {
      const Signal& signal = outcome.signal;
      client.Text("class", Name(signal.reply_class));
      if (signal.wait) client.Seconds("parsed_wait_seconds", *signal.wait);
      if (signal.other_model) client.Raw("other_model", "true");
    }
  }
  client.Time("decided_at", event.now, event)
      .Text("decision", event.stop ? Name(*event.stop) : "retry");
  if (event.refusal) client.Text("refusal", Name(*event.refusal));
  if (!event.stop) client.Time("next_send_at", event.next_send, event);
  return client.Json();
}

}  // namespace

std::string ToJson(const Event& event) {
  Object line;
  line.Raw("call", event.call);
  if (event.attempt) line.Raw("attempt", event.attempt->number);
  return line.Raw("server", ServerJson(event))
      .Raw("client", ClientJson(event))
      .Json();
}

EventLog JsonLinesLog(std::ostream& out) {
  return [&out, mutex = std::make_shared<std::mutex>()](const Event& event) {
    const std::string line = ToJson(event) + '\n';
    const std::lock_guard lock(*mutex);
    out << line << std::flush;
  };
}

}  // namespace limiter
