#include "limiter/redis/wire.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>

#include <cerrno>
#include <cstddef>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "limiter/redis/messages.h"

namespace limiter::redis::internal {
namespace {

constexpr std::string_view kScript =
#include "sync_lua.inc"
    ;

// Whatever the name holds, the first braces are alike and not empty, which puts
// the keys of a quota in one hash slot.
std::string Key(std::string_view quota, std::string_view part) {
  return std::string(kKeyPrefix).append(quota).append("}:").append(part);
}

std::string TextOf(const redisReply& reply) {
  return reply.str == nullptr ? "" : std::string(reply.str, reply.len);
}

std::span<redisReply*> ItemsOf(const redisReply& reply) {
  return {reply.element, reply.elements};
}

}  // namespace

std::string StateKey(std::string_view quota) { return Key(quota, "state"); }

void Wire::Free::operator()(redisContext* context) const { redisFree(context); }
void Wire::Free::operator()(redisReply* reply) const { freeReplyObject(reply); }

Wire::Wire(Address address, Duration timeout)
    : address_(std::move(address)), timeout_(timeout) {}

absl::StatusOr<Wire> Wire::Open(const Address& address, Duration timeout) {
  Wire wire(address, timeout);
  for (Socket* socket : {&wire.commands_, &wire.news_}) {
    if (absl::Status status = wire.Connect(*socket); !status.ok())
      return status;
  }
  const auto loaded = wire.Ask(wire.commands_, {"SCRIPT", "LOAD", kScript});
  if (!loaded.ok()) return loaded.status();
  wire.script_hash_ = TextOf(**loaded);
  // No script has this hash, but access rules are checked first. Any other
  // error, such as a cluster's, says nothing of the keys that will be used.
  absl::Status keys =
      wire.Ask(wire.commands_, {"EVALSHA", "0", "1", StateKey("")}).status();
  if (absl::IsPermissionDenied(keys)) return keys;
  // A script that may not publish would fail halfway, so find that out now.
  auto allowed = wire.Ask(wire.commands_, {"PUBLISH", kChannel, ""});
  if (allowed.ok()) allowed = wire.Ask(wire.news_, {"SUBSCRIBE", kChannel});
  if (!allowed.ok()) return allowed.status();
  return wire;
}

absl::Status Wire::Connect(Socket& socket) const {
  const timeval timeout = absl::ToTimeval(absl::FromChrono(timeout_));
  const char* const host = address_.host.c_str();
  socket.reset(address_.port == 0
                   ? redisConnectUnixWithTimeout(host, timeout)
                   : redisConnectWithTimeout(host, address_.port, timeout));
  if (socket == nullptr) return absl::ResourceExhaustedError("out of memory");
  if (socket->err != 0 || redisSetTimeout(socket.get(), timeout) != REDIS_OK ||
      (address_.port != 0 && redisEnableKeepAlive(socket.get()) != REDIS_OK)) {
    return Broken(socket);
  }
  fcntl(socket->fd, F_SETFD, FD_CLOEXEC);

  absl::Status status;
  if (!address_.user.empty()) {
    status = Ask(socket, {"AUTH", address_.user, address_.password}).status();
  } else if (!address_.password.empty()) {
    status = Ask(socket, {"AUTH", address_.password}).status();
  }
  if (!status.ok()) return status;
  // PING is short enough for a server that wants a password to say so.
  return (address_.database == 0
              ? Ask(socket, {"PING"})
              : Ask(socket, {"SELECT", std::to_string(address_.database)}))
      .status();
}

void Wire::Send(const Socket& socket, Words words) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  // A failure stays in the context, where Receive() finds it.
  redisAppendCommandArgv(socket.get(), static_cast<int>(starts.size()),
                         starts.data(), sizes.data());
}

absl::StatusOr<Wire::Reply> Wire::Receive(const Socket& socket) const {
  void* reply = nullptr;
  if (redisGetReply(socket.get(), &reply) != REDIS_OK) return Broken(socket);
  return Reply(static_cast<redisReply*>(reply));
}

absl::StatusOr<Wire::Reply> Wire::Ask(const Socket& socket, Words words) const {
  Send(socket, words);
  absl::StatusOr<Reply> reply = Receive(socket);
  if (reply.ok() && (*reply)->type == REDIS_REPLY_ERROR)
    return Refused(**reply);
  return reply;
}

absl::Status Wire::Broken(const Socket& socket) const {
  const bool late = socket->err == REDIS_ERR_IO && errno == EAGAIN;
  return absl::UnavailableError(absl::StrCat(
      "cannot reach Redis at ", address_.ToString(), ": ",
      late ? "no answer in " + absl::FormatDuration(absl::FromChrono(timeout_))
           : absl::CHexEscape(socket->errstr)));
}

absl::Status Wire::Refused(const redisReply& reply) const {
  std::string text = TextOf(reply);
  const bool login = absl::StartsWith(text, "NOAUTH") ||
                     absl::StartsWith(text, "WRONGPASS") ||
                     absl::StartsWith(text, "NOPERM");
  // A server that does not know a command quotes its arguments, in part.
  text = text.substr(0, text.find(", with args"));
  if (!address_.password.empty()) {
    absl::StrReplaceAll({{address_.password, "..."}}, &text);
  }
  if (absl::StartsWith(text, "MOVED")) {
    text += " (redirections in a cluster are not followed)";
  }
  return {login ? absl::StatusCode::kPermissionDenied
                : absl::StatusCode::kFailedPrecondition,
          absl::StrCat("Redis at ", address_.ToString(),
                       " refused: ", absl::CHexEscape(text.substr(0, 300)))};
}

absl::StatusOr<std::vector<Wire::Result>> Wire::Sync(
    std::span<const Call> calls) {
  for (const auto& [quota, member, report] : calls) {
    Send(commands_,
         {"EVALSHA", script_hash_, "3", StateKey(quota), Key(quota, "due"),
          Key(quota, "queue"), member, kChannel, report});
  }
  std::vector<Result> results;
  while (results.size() < calls.size()) {
    const absl::StatusOr<Reply> reply = Receive(commands_);
    if (!reply.ok()) return reply.status();
    if ((*reply)->type == REDIS_REPLY_ERROR) {
      // A new connection mends these: it loads the script, or finds the
      // primary.
      const std::string text = TextOf(**reply);
      if (absl::StartsWith(text, "NOSCRIPT") ||
          absl::StrContains(text, "READONLY")) {
        return Refused(**reply);
      }
      results.emplace_back(Refused(**reply));
      continue;
    }
    std::vector<int64_t> numbers;
    for (const redisReply* item : ItemsOf(**reply))
      numbers.push_back(item->integer);
    results.emplace_back(std::move(numbers));
  }
  return results;
}

int Wire::news_socket() const { return news_->fd; }

absl::StatusOr<std::vector<std::string>> Wire::ReadNews() {
  if (redisBufferRead(news_.get()) != REDIS_OK) return Broken(news_);
  std::vector<std::string> keys;
  while (true) {
    void* raw = nullptr;
    if (redisGetReplyFromReader(news_.get(), &raw) != REDIS_OK)
      return Broken(news_);
    if (raw == nullptr) return keys;
    const Reply message(static_cast<redisReply*>(raw));
    if (message->elements > 0)
      keys.push_back(TextOf(*ItemsOf(*message).back()));
  }
}

}  // namespace limiter::redis::internal
