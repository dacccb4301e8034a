// The providers' own clients against `limiter sandbox`. See scripts/check-sdks.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, test } from "node:test";

import Anthropic from "@anthropic-ai/sdk";
import OpenAI, { AzureOpenAI } from "openai";

const apiKey = "made-up";
const model = "some-model";
const prompt = "Answer in 12 tokens.";
const messages = [{ role: "user", content: prompt }];
const answer = " The river rose during the night, and by morning water covered";

// Starts a sandbox that lasts as long as the test, and returns its URL.
async function sandbox(t, provider, flags) {
  const child = spawn(
    process.env.LIMITER,
    ["sandbox", "--provider", provider, "--require-key", apiKey, "--reply-time", "0.05", ...flags],
    { stdio: ["ignore", "pipe", "ignore"] },
  );
  t.after(async () => child.kill() && (await once(child, "exit")));
  for await (const url of createInterface(child.stdout)) return url;
  assert.fail("the sandbox did not start");
}

// Each API's `plain` and `streamed` give [text, output tokens].
const fromChat = (reply) => [reply.choices[0].message.content, reply.usage.completion_tokens];
const chat = {
  plain: async (client) => fromChat(await client.chat.completions.create({ model, messages })),
  streamed: async (client) =>
    fromChat(
      await client.chat.completions
        .stream({ model, messages, stream_options: { include_usage: true } })
        .finalChatCompletion(),
    ),
};

const fromResponse = (reply) => [reply.output[0].content[0].text, reply.usage.output_tokens];
const responses = {
  plain: async (client) => fromResponse(await client.responses.create({ model, input: prompt })),
  streamed: async (client) =>
    fromResponse(await client.responses.stream({ model, input: prompt }).finalResponse()),
};

const message = { model, messages, max_tokens: 100 };
const fromMessage = (reply) => [reply.content[0].text, reply.usage.output_tokens];
const anthropicMessages = {
  plain: async (client) => fromMessage(await client.messages.create(message)),
  streamed: async (client) => fromMessage(await client.messages.stream(message).finalMessage()),
};

const connect = {
  openai: (url, options) => new OpenAI({ baseURL: `${url}/v1`, ...options }),
  azure: (url, options) =>
    new AzureOpenAI({ baseURL: `${url}/openai`, apiVersion: "2025-04-01-preview", ...options }),
  anthropic: (url, options) => new Anthropic({ baseURL: url, authToken: null, ...options }),
};

async function start(t, provider, flags = [], options = {}) {
  const url = await sandbox(t, provider, flags);
  return connect[provider](url, { apiKey, maxRetries: 0, ...options });
}

for (const [provider, name, sdk, api] of [
  ["openai", "chat", OpenAI, chat],
  ["openai", "responses", OpenAI, responses],
  ["azure", "chat", OpenAI, chat],
  ["anthropic", "messages", Anthropic, anthropicMessages],
]) {
  describe(`${provider} ${name}`, () => {
    for (const form of ["plain", "streamed"]) {
      test(`a ${form} reply gives its text and usage`, async (t) => {
        assert.deepEqual(await api[form](await start(t, provider)), [answer, 12]);
      });
    }

    test("a 429 is a RateLimitError with a wait", async (t) => {
      const client = await start(t, provider, ["--rpm", "1"]);
      await api.plain(client);
      await assert.rejects(api.plain(client), (error) => {
        assert.ok(error instanceof sdk.RateLimitError);
        assert.match(error.message, /rate limit/i);
        return Number(error.headers.get("retry-after")) > 0;
      });
    });

    for (const [what, flags, options, type] of [
      ["a wrong key", [], { apiKey: "wrong" }, sdk.AuthenticationError],
      ["an outage", ["--outage", "1"], {}, sdk.InternalServerError],
      ["a spend cap", ["--spend-cap-after", "0"], {}, sdk.RateLimitError],
      ["a dropped call", ["--drop", "1"], {}, sdk.APIConnectionError],
    ]) {
      test(`${what} throws ${type.name}`, async (t) => {
        await assert.rejects(api.plain(await start(t, provider, flags, options)), type);
      });
    }

    test("an error in a stream is thrown", async (t) => {
      const client = await start(t, provider, ["--stream-error", "1"]);
      await assert.rejects(api.streamed(client), { message: /overloaded/i });
    });
  });
}

test("openai embeddings are decoded", async (t) => {
  const client = await start(t, "openai");
  const reply = await client.embeddings.create({ model, input: ["one", "two"] });
  assert.deepEqual(reply.data.map((item) => [...item.embedding]), [[1, 0, 0], [1, 0, 0]]);
});

test("a missing field is a BadRequestError that names it", async (t) => {
  const openai = await start(t, "openai");
  await assert.rejects(openai.chat.completions.create({ model }), {
    constructor: OpenAI.BadRequestError,
    message: /messages/,
  });
  const anthropic = await start(t, "anthropic");
  await assert.rejects(anthropic.messages.create({ model, messages }), {
    constructor: Anthropic.BadRequestError,
    message: /max_tokens/,
  });
});
