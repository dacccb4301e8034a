#include "limiter/sandbox/answers.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "limiter/sandbox/events.h"
#include "limiter/sandbox/text.h"

namespace limiter::sandbox {
namespace {

using absl::StrCat;
using absl::Substitute;

// A stream's text comes in at most this many deltas.
constexpr size_t kDeltas = 8;

// What every format is filled in from.
struct Facts {
  const Call& call;
  std::string id;
  int64_t created;
  std::string text = Filler(call.output_tokens);
  int64_t input = call.input_tokens;
  int64_t output = call.output_tokens * call.choices;
  int64_t total = input + output;

  const char* Reason(const char* finished, const char* cut_short) const {
    return call.hits_output_limit() ? cut_short : finished;
  }

  // `item(0)`, `item(1)` and so on, as a JSON array.
  std::string EachChoice(absl::FunctionRef<std::string(int64_t)> item) const {
    std::string items = "[";
    for (int64_t i = 0; i < call.choices; ++i) {
      absl::StrAppend(&items, i == 0 ? "" : ",", item(i));
    }
    return items + "]";
  }

  // `opening`, then `delta` of each piece of the text, then `closing()`.
  Answer Stream(std::string opening,
                absl::FunctionRef<std::string(const std::string&)> delta,
                absl::FunctionRef<std::string()> closing) const {
    Answer answer{"text/event-stream", {std::move(opening)}};
    const size_t step = std::max<size_t>(text.size() / kDeltas + 1, 16);
    for (size_t at = 0; at < text.size(); at += step) {
      answer.parts.push_back(delta(text.substr(at, step)));
    }
    answer.parts.push_back(closing());
    return answer;
  }
};

Answer Plain(std::string json) { return {.parts = {std::move(json)}}; }

Answer Chat(const Facts& f) {
  const auto object = [&](const char* kind, const std::string& choices,
                          const std::string& usage) {
    return Substitute(
        R"({"id":"chatcmpl-$0","object":"$1","created":$2,"model":"$3",)"
        R"("choices":$4$5})",
        f.id, kind, f.created, f.call.model, choices, usage);
  };
  const auto choice = [](int64_t index, const char* member,
                         const std::string& value, const std::string& reason) {
    return Substitute(
        R"({"index":$0,"$1":$2,"logprobs":null,"finish_reason":$3})", index,
        member, value, reason);
  };
  const auto message = [](const std::string& text) {
    return Substitute(R"({"role":"assistant","content":"$0","refusal":null})",
                      text);
  };
  const std::string reason = f.Reason(R"("stop")", R"("length")");
  const std::string usage = Substitute(
      R"(,"usage":{"prompt_tokens":$0,"completion_tokens":$1,)"
      R"("total_tokens":$2,"prompt_tokens_details":{"cached_tokens":0},)"
      R"("completion_tokens_details":{"reasoning_tokens":0}})",
      f.input, f.output, f.total);
  if (!f.call.stream) {
    const auto whole = [&](int64_t i) {
      return choice(i, "message", message(f.text), reason);
    };
    return Plain(object("chat.completion", f.EachChoice(whole), usage));
  }

  const auto chunk = [&](const std::string& delta, const std::string& why) {
    const auto one = [&](int64_t i) { return choice(i, "delta", delta, why); };
    return DataEvent(object("chat.completion.chunk", f.EachChoice(one),
                            f.call.usage_in_stream ? R"(,"usage":null)" : ""));
  };
  return f.Stream(
      chunk(message(""), "null"),
      [&](const std::string& text) {
        return chunk(Substitute(R"({"content":"$0"})", text), "null");
      },
      [&] {
        return StrCat(
            chunk("{}", reason),
            f.call.usage_in_stream
                ? DataEvent(object("chat.completion.chunk", "[]", usage))
                : "",
            DataEvent("[DONE]"));
      });
}

Answer Responses(const Facts& f) {
  const auto part = [](const std::string& text) {
    return Substitute(R"({"type":"output_text","text":"$0","annotations":[]})",
                      text);
  };
  const auto item = [&](const char* status, const std::string& parts) {
    return Substitute(R"({"id":"msg_$0","type":"message","status":"$1",)"
                      R"("role":"assistant","content":[$2]})",
                      f.id, status, parts);
  };
  const auto response = [&](const char* status, const char* details,
                            const std::string& items,
                            const std::string& usage) {
    return Substitute(
        R"({"id":"resp_$0","object":"response","created_at":$1,"model":"$2",)"
        R"("status":"$3","error":null,"incomplete_details":$4,"output":[$5],)"
        R"("usage":$6})",
        f.id, f.created, f.call.model, status, details, items, usage);
  };
  const char* const status = f.Reason("completed", "incomplete");
  const std::string whole_item = item(status, part(f.text));
  const std::string whole = response(
      status, f.Reason("null", R"({"reason":"max_output_tokens"})"), whole_item,
      Substitute(
          R"({"input_tokens":$0,"input_tokens_details":{"cached_tokens":0},)"
          R"("output_tokens":$1,"output_tokens_details":{"reasoning_tokens":0},)"
          R"("total_tokens":$2})",
          f.input, f.output, f.total));
  if (!f.call.stream) return Plain(whole);

  int sequence = 0;
  const auto event = [&](const char* type, const auto&... members) {
    return TypedEvent(
        StrCat("response.", type),
        StrCat(R"("sequence_number":)", sequence++, ",", members...));
  };
  const std::string of_item = R"("output_index":0,"item":)";
  const std::string of_part = Substitute(
      R"("item_id":"msg_$0","output_index":0,"content_index":0,)", f.id);
  std::string opening = event("created", R"("response":)",
                              response("in_progress", "null", "", "null"));
  opening += event("output_item.added", of_item, item("in_progress", ""));
  opening += event("content_part.added", of_part, R"("part":)", part(""));
  return f.Stream(
      opening,
      [&](const std::string& text) {
        return event("output_text.delta", of_part, R"("delta":")", text, "\"");
      },
      [&] {
        std::string end =
            event("output_text.done", of_part, R"("text":")", f.text, "\"");
        end += event("content_part.done", of_part, R"("part":)", part(f.text));
        end += event("output_item.done", of_item, whole_item);
        return end + event(status, R"("response":)", whole);
      });
}

Answer Embeddings(const Facts& f) {
  // The same unit vector: three little-endian floats, or three numbers.
  const char* const vector =
      f.call.base64 ? R"("AACAPwAAAAAAAAAA")" : "[1.0,0.0,0.0]";
  const auto item = [&](int64_t i) {
    return Substitute(R"({"object":"embedding","index":$0,"embedding":$1})", i,
                      vector);
  };
  return Plain(Substitute(R"({"object":"list","data":$0,"model":"$1",)"
                          R"("usage":{"prompt_tokens":$2,"total_tokens":$2}})",
                          f.EachChoice(item), f.call.model, f.input));
}

Answer Messages(const Facts& f) {
  const auto block = [](const char* type, const std::string& text) {
    return Substitute(R"({"type":"$0","text":"$1"})", type, text);
  };
  const auto message = [&](const std::string& blocks, const char* reason,
                           int64_t output) {
    return Substitute(
        R"({"id":"msg_$0","type":"message","role":"assistant","model":"$1",)"
        R"("content":[$2],"stop_reason":$3,"stop_sequence":null,)"
        R"("usage":{"input_tokens":$4,"cache_creation_input_tokens":0,)"
        R"("cache_read_input_tokens":0,"output_tokens":$5}})",
        f.id, f.call.model, blocks, reason, f.input, output);
  };
  const char* const reason = f.Reason(R"("end_turn")", R"("max_tokens")");
  if (!f.call.stream) {
    return Plain(message(block("text", f.text), reason, f.output));
  }
  return f.Stream(
      TypedEvent("message_start", R"("message":)" + message("", "null", 1)) +
          TypedEvent("content_block_start",
                     R"("index":0,"content_block":)" + block("text", "")) +
          TypedEvent("ping", ""),
      [&](const std::string& text) {
        return TypedEvent("content_block_delta",
                          R"("index":0,"delta":)" + block("text_delta", text));
      },
      [&] {
        const std::string ending =
            Substitute(R"("delta":{"stop_reason":$0,"stop_sequence":null},)"
                       R"("usage":{"output_tokens":$1})",
                       reason, f.output);
        return TypedEvent("content_block_stop", R"("index":0)") +
               TypedEvent("message_delta", ending) +
               TypedEvent("message_stop", "");
      });
}

Answer GenerateContent(const Facts& f) {
  const auto object = [&](const std::string& text, bool last) {
    const auto candidate = [&](int64_t i) {
      return Substitute(
          R"({"content":{"parts":[{"text":"$0"}],"role":"model"},$1"index":$2})",
          text,
          last ? StrCat(R"("finishReason":")", f.Reason("STOP", "MAX_TOKENS"),
                        "\",")
               : "",
          i);
    };
    return Substitute(
        R"({"candidates":$0,"usageMetadata":{"promptTokenCount":$1,$2)"
        R"("totalTokenCount":$3},"modelVersion":"$4","responseId":"$5"})",
        f.EachChoice(candidate), f.input,
        last ? StrCat(R"("candidatesTokenCount":)", f.output, ",") : "",
        last ? f.total : f.input, f.call.model, f.id);
  };
  if (!f.call.stream) return Plain(object(f.text, true));
  const auto chunk = [&](const std::string& text, bool last = false) {
    return StrCat("data: ", object(text, last), "\r\n\r\n");
  };
  return f.Stream(chunk(""), chunk, [&] { return chunk("", true); });
}

Answer Converse(const Facts& f) {
  const std::string reason =
      StrCat(R"("stopReason":")", f.Reason("end_turn", "max_tokens"), "\"");
  const std::string usage = Substitute(
      R"("usage":{"inputTokens":$0,"outputTokens":$1,"totalTokens":$2},)"
      R"("metrics":{"latencyMs":0})",
      f.input, f.output, f.total);
  if (!f.call.stream) {
    return Plain(Substitute(R"({"output":{"message":{"role":"assistant",)"
                            R"("content":[{"text":"$0"}]}},$1,$2})",
                            f.text, reason, usage));
  }
  Answer answer = f.Stream(
      AwsEvent("messageStart", R"({"role":"assistant"})"),
      [](const std::string& text) {
        return AwsEvent(
            "contentBlockDelta",
            Substitute(R"({"contentBlockIndex":0,"delta":{"text":"$0"}})",
                       text));
      },
      [&] {
        return AwsEvent("contentBlockStop", R"({"contentBlockIndex":0})") +
               AwsEvent("messageStop", "{" + reason + "}") +
               AwsEvent("metadata", "{" + usage + "}");
      });
  answer.content_type = "application/vnd.amazon.eventstream";
  return answer;
}

}  // namespace

Answer AnswerTo(const Call& call, int64_t number, int64_t unix_seconds) {
  const Facts facts{call, StrCat("sandbox", number), unix_seconds};
  switch (call.api) {
    case Api::kChat:
      return Chat(facts);
    case Api::kResponses:
      return Responses(facts);
    case Api::kEmbeddings:
      return Embeddings(facts);
    case Api::kMessages:
      return Messages(facts);
    case Api::kGenerateContent:
      return GenerateContent(facts);
    default:
      return Converse(facts);
  }
}

}  // namespace limiter::sandbox
