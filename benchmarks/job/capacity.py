#!/usr/bin/env python3
"""Checks the capacity targets with `limiter run`, over HTTP in real time.

Every job has a server of its own and all run side by side, for about five
minutes. Exits with 1 if any misses its target. Needs nginx.
"""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import harness

RPM, TPM, MINUTES = 500, 450_000, 3
LONGEST_RUN_SECONDS = 900
GIVEN = {"right": 1, "none": 0, "3x": 3}


@dataclass(frozen=True)
class Server:
    preset: str
    profile: str
    given: tuple[str, ...]
    refusals: int  # For each job, or for each 1,000 requests.
    ratio: float  # Of the earliest possible time.
    headers: bool = True
    window: int = 0  # Seconds more, for a server that counts in windows.


SERVERS = [
    Server("openai", "openai", ("right", "none", "3x"), 0, 1.04),
    Server("anthropic", "anthropic", ("right", "none", "3x"), 0, 1.04),
    Server("bucket", "generic", ("right", "none", "3x"), 0, 1.04),
    Server("retry-after", "generic", ("none", "3x"), 8, 1.05, headers=False),
    Server("bare", "generic", ("none", "3x"), 8, 1.05, headers=False),
    Server("bedrock", "bedrock", ("none",), 8, 1.05, headers=False),
    Server("azure", "azure", ("none",), 0, 1.05, window=60),
    Server("gemini", "gemini", ("none",), 8, 1.08, headers=False, window=60),
]

# Requests a second, and the burst.
NGINX_LIMITS = [(10, 10), (50, 20), (10, 0)]

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi;
  scgi_temp_path scgi;
  limit_req_zone $binary_remote_addr zone=key:1m rate={rate}r/s;
  limit_req_status 429;
  server {{
    listen 127.0.0.1:{port};
    location / {{ limit_req zone=key {burst}; proxy_pass {upstream}; }}
  }}
}}
"""


def run(program: Path, folder: Path, url: str,
        *flags: str) -> tuple[int, int, list[Any]]:
    """Runs folder/job; gives its rows, those not answered, and its events."""
    subprocess.run(
        ["timeout", "--signal=INT", str(LONGEST_RUN_SECONDS), program, "run",
         "job", "--output", "out", "--log", "log", "--url", url, *flags],
        cwd=folder, capture_output=True)

    def lines(name: str) -> list[Any]:
        with (folder / name).open() as file:
            return [json.loads(line) for line in file]

    rows = len(lines("job"))
    answered = {row["custom_id"] for row in lines("out") if not row["error"]}
    return rows, rows - len(answered), lines("log")


def first_reply_seconds(events: list[Any]) -> float:
    replies = [event for event in events if event["server"]]
    sent = min(event["client"]["sent_at"] for event in replies)
    received = min(event["server"]["received_at"] for event in replies)
    return (datetime.fromisoformat(received) -
            datetime.fromisoformat(sent)).total_seconds()


def against_sandbox(program: Path, server: Server, given: str,
                    trace: Path, seed: int) -> tuple[bool, str]:
    setup = ["--provider", server.preset, f"--rpm={RPM}", f"--tpm={TPM}",
             f"--seed={seed}"]
    times = GIVEN[given]
    limits = [f"--rpm={RPM * times}", f"--tpm={TPM * times}"] if times else []
    with (tempfile.TemporaryDirectory() as folder,
          Path(folder, "job").open("w") as job,
          harness.sandbox(program, *setup) as url):
        subprocess.run([program, "sandbox", *setup, "--print-job", trace,
                        f"--minutes={MINUTES}"], stdout=job, check=True)
        rows, lost, events = run(program, Path(folder), url,
                                 "--provider", server.profile, *limits)
        seen = harness.stats(url)

    took = seen["last_accepted_s"] - seen["first_accepted_s"]
    least = seen["earliest_possible_s"] - seen["first_accepted_s"]
    allowed = least * server.ratio + server.window
    if given != "right":
        allowed += first_reply_seconds(events) + (0 if server.headers else 20)
    refusals = int(server.refusals * max(1, rows / 1000))
    return (lost == 0 and seen["refused"] <= refusals and took <= allowed,
            f"| {server.preset} | {given} | {trace.stem} | {rows} | {lost} "
            f"| {seen['refused']:.0f} ({refusals}) "
            f"| {took:.1f} ({allowed:.1f}) | {took / least:.3f} |")


@contextlib.contextmanager
def nginx(folder: Path, upstream: str, rate: int, burst: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(
        port=port, upstream=upstream, rate=rate,
        burst=f"burst={burst} nodelay" if burst else ""))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf",
                           "-e", "error.log"]) as server:
        try:
            # It writes this file once it is listening.
            while not (folder / "nginx.pid").exists():
                if server.poll() is not None:
                    raise RuntimeError("nginx did not start")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def against_nginx(program: Path, rate: int, burst: int) -> tuple[bool, str]:
    with (tempfile.TemporaryDirectory() as name,
          harness.sandbox(program, "--unlimited",
                          "--reply-time=0.05,0.5") as upstream,
          nginx(Path(name), upstream, rate, burst) as url):
        harness.write_job(Path(name, "job"), rate * 60 * MINUTES)
        rows, lost, events = run(program, Path(name), url)
        seen = harness.stats(upstream)

    share = (seen["served"] / rate /
             (seen["last_accepted_s"] - seen["first_accepted_s"]))
    refused = sum(event["client"].get("class") == "rate_limited"
                  for event in events) / len(events)
    return (lost == 0 and share >= 0.9 and refused <= 0.02,
            f"| {rate} a second, burst {burst} | {rows} | {lost} "
            f"| {share:.1%} | {refused:.2%} |")


def show(columns: list[str], rows: list[tuple[bool, str]]) -> bool:
    print("\n| " + " | ".join(columns) + " | Met |")
    print("|---" * (len(columns) + 1) + "|")
    for met, row in rows:
        print(row, "yes |" if met else "no |")
    return all(met for met, _ in rows)


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("traces", nargs="+", type=Path, help="CSV traces")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nginx", type=int, nargs=2, action="append",
                        metavar=("RATE", "BURST"), default=[],
                        help="a further limit to try, in requests a second")
    args = parser.parse_args()
    with ThreadPoolExecutor(max_workers=1000) as pool:
        simulated = [pool.submit(against_sandbox, args.program, server, given,
                                 trace, args.seed)
                     for server in SERVERS for given in server.given
                     for trace in args.traces]
        proxied = [pool.submit(against_nginx, args.program, *limit)
                   for limit in NGINX_LIMITS + args.nginx]
    met = show(["Server", "Limits given", "Trace", "Rows", "Lost",
                "429s (allowed)", "Seconds (allowed)", "Over earliest"],
               [job.result() for job in simulated])
    met &= show(["nginx", "Rows", "Lost", "Share of its rate", "Refused"],
                [job.result() for job in proxied])
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
