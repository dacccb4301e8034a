// Prints the error and speed of other estimators on labelled texts.
// usage: node peers.mjs DIRECTORY FILE

import { readFileSync } from "node:fs";
import { resolve } from "node:path";

const [directory, file] = process.argv.slice(2);
const tokenx = await import(resolve(directory, "node_modules/tokenx/dist/index.mjs"));
const documents = readFileSync(file, "utf8").trim().split("\n").map((line) => JSON.parse(line));

function describeErrors(estimate) {
  const errors = documents
    .map(({ text, o200k }) => 100 * Math.abs(estimate(text) / o200k - 1))
    .sort((a, b) => a - b);
  const mean = errors.reduce((a, b) => a + b) / errors.length;
  return `mean ${mean.toFixed(1)}%  p95 ${errors[Math.floor(errors.length * 0.95)].toFixed(1)}%`;
}

function megabytesPerSecond(estimate) {
  const bytes = documents.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0);
  const start = process.cpuUsage();
  for (const { text } of documents) estimate(text);
  return bytes / process.cpuUsage(start).user;
}

const errors = describeErrors(tokenx.estimateTokenCount);
const speeds = [1, 2, 3].map(() => megabytesPerSecond(tokenx.estimateTokenCount));
console.log(`tokenx: ${Math.max(...speeds).toFixed(1)} MB/s of CPU time  ${errors}`);
console.log(`four characters a token: ${describeErrors((text) => [...text].length / 4)}`);
