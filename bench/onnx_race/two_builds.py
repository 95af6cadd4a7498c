"""Times two builds of Headrace against each other, on the rows of the race.

Each is a folder for PYTHONPATH, such as build/python, or one that pip has installed a wheel into.
"""

import argparse
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial

from .rows import Row, all_rows
from .runtimes import CORES, on_headrace

BLOCK_SECONDS = 0.05
SETTLING_SECONDS = 0.01  # for the other side's workers to stop spinning


def use_build(folder: str) -> None:
    sys.path.insert(0, folder)


@cache
def step_of(name: str) -> Callable[[], object]:
    [row] = [row for row in all_rows() if row.name == name]
    step = partial(on_headrace(row.model, CORES), row.feeds())
    for _ in range(3):
        step()
    return step


def time_block(name: str) -> float:
    step, runs = step_of(name), 0
    time.sleep(SETTLING_SECONDS)
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < BLOCK_SECONDS:
        step()
        runs += 1
    return elapsed / runs


def time_ratio(row: Row, builds: list[str], blocks: int) -> float:
    """The second build's time over the first's: the median over pairs of blocks."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        sides = [
            stack.enter_context(ProcessPoolExecutor(1, spawn, use_build, (build,)))
            for build in builds
        ]
        pairs = [
            [side.submit(time_block, row.name).result() for side in sides] for _ in range(blocks)
        ]
    return statistics.median(second / first for first, second in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="two_builds", description=__doc__)
    parser.add_argument("builds", nargs=2, metavar="FOLDER")
    parser.add_argument("--only", default="", help="a regular expression for 'group: row name'")
    parser.add_argument("--blocks", type=int, default=21, help="timed blocks for each side")
    options = parser.parse_args()
    rows = [row for row in all_rows() if re.search(options.only, f"{row.group}: {row.name}")]
    if not rows:
        parser.error(f"no row matches {options.only!r}")
    ratios = []
    for row in rows:
        ratios.append(time_ratio(row, options.builds, options.blocks))
        print(f"{row.name:28} {ratios[-1]:.3f}", flush=True)
    print(f"The second takes {statistics.geometric_mean(ratios):.3f} of the first's time")


if __name__ == "__main__":
    main()
