"""Writes first inputs and a dictionary for the fuzzers into a directory."""

import base64
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/bodies/data"
SAMPLES = [json.loads(line)
           for line in (DATA / "replies.jsonl").read_bytes().splitlines()]


def headers() -> Iterator[bytes]:
    for sample in SAMPLES:
        lines = [f"HTTP/2 {sample['status']}"]
        lines += [f"{name}: {value}" for name, value in sample["headers"]]
        yield "\n".join([*lines, "", ""]).encode()
    yield b"url:https://bedrock-runtime.us-east-1.amazonaws.com:443/model"


def reply() -> Iterator[bytes]:
    for sample in SAMPLES:
        yield sample["body"].encode()
    for line in (DATA / "wordings.tsv").read_bytes().splitlines():
        yield line.split(b"\t")[-1]
    head = b"\x0f:exception-type\x07\x00\x13throttlingException"
    yield struct.pack(">III", 18 + len(head), len(head), 0) + head + b"{}crc."


def request() -> Iterator[bytes]:
    files = {
        "image/png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\4\0\0\0\3\0",
        "image/jpeg": b"\xff\xd8\xff\xe0\0\2\xff\xc0\0\x11\x08\3\0\4\0",
        "image/gif": b"GIF89a\0\4\0\3",
        "image/webp": b"RIFF\0\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0\0\4\0\0\3\0",
        "audio/wav": b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0@\x1f\0\0@\x1f",
        "application/pdf": b"%PDF-1.4 /Type /Pages /Count 2 /Type /Page ",
    }
    text = "Hello, \u4e16\u754c \U0001f600\n  x = f(12345);"
    tool = {"name": "f", "description": text, "parameters": {
        "type": "object", "properties": {"a": {"enum": ["b", 1]}}}}
    bodies: list[object] = [
        {"model": "text-embedding-3-small", "input": [text, [1, 2]]},
        {"model": "davinci", "prompt": text, "best_of": 2, "stream": True},
        {"model": "gpt-5", "instructions": text, "max_output_tokens": 9,
         "input": [{"type": "function_call", "arguments": "{}"}]},
    ]
    for kind, content in files.items():
        data = base64.b64encode(content + bytes(32)).decode()
        bodies += [
            {"model": "gpt-4o", "n": 2, "max_tokens": 9,
             "tools": [{"type": "function", "function": tool}],
             "messages": [{"role": "user", "content": [
                 {"type": "image_url",
                  "image_url": {"url": f"data:{kind};base64,{data}"}}]}]},
            {"model": "claude-sonnet-5", "tools": [tool], "system": [
                {"text": text, "cache_control": {"type": "ephemeral"}}],
             "messages": [{"role": "user", "content": [
                 {"type": "image",
                  "source": {"media_type": kind, "data": data}}]}]},
            {"generationConfig": {"maxOutputTokens": 9}, "contents": [{
                "parts": [{"inlineData": {"mimeType": kind, "data": data}}]}]},
            {"inferenceConfig": {"maxTokens": 9}, "messages": [
                {"content": [{"image": {"source": {"bytes": data}}}]}]},
        ]
    for body in bodies:
        yield json.dumps(body, ensure_ascii=False).encode()


def dictionary() -> str:
    """The words and phrases that the parsers look for."""
    words: set[str] = set()
    for part in "bodies", "estimate", "headers":
        for source in (ROOT / "limiter" / part).glob("*.cc"):
            words.update(re.findall(r'(?<=["|])[\w :.-]{2,40}(?=["|*])',
                                    source.read_text("utf-8"), re.ASCII))
    return "".join(f'"{word}"\n' for word in sorted(words))


def main(directory: Path) -> None:
    for inputs in headers, reply, request:
        corpus = directory / inputs.__name__
        corpus.mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs()):
            (corpus / f"seed-{number}").write_bytes(content)
    (directory / "dictionary").write_text(dictionary())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
