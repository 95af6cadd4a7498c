"""Times Headrace against PyTorch, torch.compile and JAX on one GPU.

The last line of output is the verdict. The exit status is 1 if Headrace failed on a row or no row
was timed, and 77 if the race cannot run here or has no such row.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from .report import LATENCY, SKIPPED_STATUS
from .rows import GROUPS, MODEL_GROUPS, PRECISIONS, ModelSettings, Row, all_rows
from .side import OURS

MOST_TOKENS = 511


def _run(rows: list[Row], models: ModelSettings, options: argparse.Namespace) -> int:
    deadline = time.monotonic() + options.seconds
    if missing := [name for name in ("torch", "jax") if find_spec(name) is None]:
        print(f"this Python has no {' and no '.join(missing)}")
        return SKIPPED_STATUS
    if not any(row.group in MODEL_GROUPS for row in rows):
        # They are compiled ahead in many processes, so each needs no pool of compilers.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    from .race import missing_device, race  # only now: the peers read the environment

    if why := missing_device(options.device):
        print(why)
        return SKIPPED_STATUS
    stem = options.out / options.name
    report = race(rows, models, options.device, options.blocks, deadline, stem)
    print(f"\n{report.summary_table()}\n\nWritten to {stem}.json and {stem}.md")
    print(report.headline())
    has_failed = any(OURS in result.errors for result in report.results)
    return int(has_failed or not any(result.speedup(LATENCY) for result in report.results))


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu_race", description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--only", default="", help="a regular expression for 'group: row name'")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--blocks", type=int, default=7, help="timed blocks for each side")
    parser.add_argument("--seconds", type=float, default=240, help="later rows are skipped")
    parser.add_argument("--out", type=Path, default=Path("build/gpu-race"))
    parser.add_argument("--name", default="race", help="of the reports' files")
    usual = ModelSettings()
    parser.add_argument("--precision", choices=PRECISIONS, default=usual.precision)
    parser.add_argument("--tokens", type=int, default=usual.tokens, help="for the text models")
    parser.add_argument("--tiny", action="store_true", help="tiny models, to try the race itself")
    options = parser.parse_args()
    if not 2 <= options.tokens <= MOST_TOKENS:
        parser.error(f"--tokens must be from 2 to {MOST_TOKENS}")
    models = ModelSettings(options.precision, options.tokens, options.tiny)
    if options.blocks < 1:
        parser.error("--blocks must be at least 1")
    try:
        rows = [
            row
            for row in all_rows(models)
            if row.group in options.groups and re.search(options.only, row.title)
        ]
    except re.error as error:
        parser.error(f"--only: {error}")
    if not rows:
        print(f"no row matches {options.only!r}")
        return SKIPPED_STATUS

    with tempfile.TemporaryDirectory() as cache:  # of the three, only JAX has none by default
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", cache)
        return _run(rows, models, options)


if __name__ == "__main__":
    sys.exit(main())
