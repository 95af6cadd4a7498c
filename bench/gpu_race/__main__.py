"""Times Headrace against PyTorch, torch.compile and JAX on one GPU.

The last line of output is the verdict. The exit status is 1 if Headrace failed on a row or no row
was timed, and 77 if the race cannot run here.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from .rows import Row, all_rows
from .side import OURS

SKIPPED = 77


def _run(rows: list[Row], options: argparse.Namespace) -> int:
    deadline = time.monotonic() + options.seconds
    if missing := [name for name in ("torch", "jax") if find_spec(name) is None]:
        print(f"this Python has no {' and no '.join(missing)}")
        return SKIPPED
    from .race import LATENCY, missing_device, race  # only now: the peers read the environment

    if why := missing_device(options.device):
        print(why)
        return SKIPPED
    report = race(rows, options.device, options.blocks, deadline, options.out)
    print(f"\n{report.summary_table()}\n\nWritten to {options.out}: race.json, race.md")
    print(report.headline())
    has_failed = any(OURS in result.errors for result in report.results)
    return int(has_failed or not any(result.speedup(LATENCY) for result in report.results))


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu_race", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for 'group: row name'")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--blocks", type=int, default=7, help="timed blocks for each side")
    parser.add_argument("--seconds", type=float, default=240, help="later rows are skipped")
    parser.add_argument("--out", type=Path, default=Path("build/gpu-race"))
    options = parser.parse_args()
    if options.blocks < 1:
        parser.error("--blocks must be at least 1")
    try:
        rows = [row for row in all_rows() if re.search(options.only, row.title)]
    except re.error as error:
        parser.error(f"--only: {error}")
    if not rows:
        parser.error(f"no row matches {options.only!r}")

    with tempfile.TemporaryDirectory() as cache:  # of the three, only JAX has none by default
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", cache)
        return _run(rows, options)


if __name__ == "__main__":
    sys.exit(main())
