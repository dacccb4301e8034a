"""Starts the loopback servers that `limiter run` is measured against."""

import argparse
import contextlib
import json
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("program", type=lambda name: Path(name).resolve(),
                        help="the limiter program")
    return result


@contextlib.contextmanager
def sandbox(program: Path, *flags: str) -> Iterator[str]:
    """Runs `limiter sandbox`, and gives its URL."""
    with subprocess.Popen([program, "sandbox", *flags], text=True,
                          stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            if not url:
                raise RuntimeError(f"the sandbox did not start with {flags}")
            yield url
        finally:
            server.terminate()


def stats(url: str) -> dict[str, float]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url + "/stats") as reply:
        return dict(json.load(reply))


def write_job(path: Path, rows: int, text: str = "Say hello.") -> None:
    """Writes OpenAI Batch rows that differ only in their number."""
    with path.open("w") as job:
        for row in range(rows):
            job.write(
                f'{{"custom_id":"row-{row}","method":"POST",'
                '"url":"/v1/chat/completions","body":{"model":"gpt-4o",'
                '"max_tokens":16,"messages":[{"role":"user",'
                f'"content":"Request {row}. {text}"}}]}}}}\n')
