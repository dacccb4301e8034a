#!/usr/bin/env python3
"""Times `limiter run` against a sandbox with no limits that answers at once.

`sdk` runs small requests beside the official Node SDK, which it installs with
npm. `rows` and `bytes` run a million rows and a 2 GB file, each with a tenth
beside it. Files go in the temporary directory and are deleted.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import harness

SDK = "openai@6"
LONG_TEXT = "The river rose during the night and covered the fields. " * 7140


def measure(name: str, program: Path, folder: Path, rows: int,
            command: list[str | Path], sent: bool = True) -> None:
    """Runs `command`, with a new sandbox's URL as its last argument."""
    with harness.sandbox(program, "--unlimited", "--reply-time=0") as url:
        start = time.monotonic()
        subprocess.run(["time", "-o", "used", "-f", "%U %S %M", *command, url],
                       cwd=folder, check=True, stderr=subprocess.DEVNULL)
        took = time.monotonic() - start
        if harness.stats(url)["served"] != (rows if sent else 0):
            raise RuntimeError(f"{name} did not send each row once")
    user, system, kib = map(float, (folder / "used").read_text().split())
    size = (folder / "job").stat().st_size
    print(f"| {name} | {rows:,} | {size / 1e6:,.0f} | {took:.1f} "
          f"| {rows / took:,.0f} | {user + system:.1f} "
          f"| {kib * 1024 / 1e6:.0f} |", flush=True)


def ours(program: Path, folder: Path, rows: int, text: str,
         resume: bool = False) -> None:
    harness.write_job(folder / "job", rows, text)
    (folder / "out").unlink(missing_ok=True)
    command: list[str | Path] = [program, "run", "job", "-o", "out", "--url"]
    measure("limiter run", program, folder, rows, command)
    if resume:
        measure("the same, resumed", program, folder, rows, command, False)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("part", choices=["sdk", "rows", "bytes"])
    args = parser.parse_args()
    print("| Client | Rows | Input, MB | Seconds | Rows a second "
          "| CPU seconds | Peak memory, MB |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.part == "sdk":
            subprocess.run(["npm", "install", "--silent", "--prefix", name,
                            SDK], check=True)
            shutil.copy(Path(__file__).with_name("sdk.mjs"), folder)
            ours(args.program, folder, 30_000, "Say hello.")
            for workers in ("16", "128"):
                measure(f"Node SDK, {workers} at once", args.program, folder,
                        30_000, ["node", "sdk.mjs", "job", "out", workers])
        else:
            rows, text = ((1_000_000, "Say hello.") if args.part == "rows"
                          else (5_000, LONG_TEXT))
            ours(args.program, folder, rows // 10, text)
            ours(args.program, folder, rows, text, resume=True)


if __name__ == "__main__":
    main()
