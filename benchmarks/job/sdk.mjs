// Does the work of `limiter run` with the official SDK, and no rate limiting.
// Usage: node sdk.mjs JOB OUTPUT WORKERS URL

import fs from "node:fs";
import OpenAI from "openai";

const [job, output, workers, url] = process.argv.slice(2);
const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "none", maxRetries: 0 });
const lines = fs.readFileSync(job, "utf8").trimEnd().split("\n").values();
const results = fs.createWriteStream(output);

async function work() {
  for (const line of lines) {
    const { custom_id, body } = JSON.parse(line);
    const reply = await client.chat.completions.create(body);
    const response = { status_code: 200, body: reply };
    results.write(JSON.stringify({ custom_id, response, error: null }) + "\n");
  }
}

await Promise.all(Array.from({ length: Number(workers) }, work));
results.end();
