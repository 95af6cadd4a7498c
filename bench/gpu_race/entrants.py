"""All the sides, and compiling their rows ahead of the race."""

import multiprocessing
import os
import time
from collections.abc import Callable
from contextlib import suppress

from .headrace_side import headrace_side
from .jax_side import jax_side
from .rows import Problem, all_rows
from .side import OURS, Side
from .torch_sides import compiled_side, eager_side

ENTRANTS: dict[str, Callable[[Problem, str], Side]] = {
    OURS: headrace_side,
    "PyTorch": eager_side,
    "torch.compile": compiled_side,
    "JAX": jax_side,
}
MOST_COMPILERS = 12  # each holds a context on the card
FEWEST_ROWS_PER_COMPILER = 4  # for a process to earn back its start


def _compile_rows(titles: list[str], device: str) -> None:
    for row in all_rows():
        if row.title in titles:
            problem = row.make_problem()
            for make_side in ENTRANTS.values():
                with suppress(Exception):  # the race meets the same error, and reports it
                    make_side(problem, device).step()


def compile_ahead(titles: list[str], device: str, seconds: float) -> None:
    """Fills each side's disk cache on all cores. On one, torch.compile alone takes minutes."""
    cores = len(os.sched_getaffinity(0))
    count = min(cores, MOST_COMPILERS, len(titles) // FEWEST_ROWS_PER_COMPILER)
    if count < 2:
        return
    spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    workers = [
        spawn.Process(target=_compile_rows, args=(titles[i::count], device)) for i in range(count)
    ]
    deadline = time.monotonic() + seconds
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
        worker.kill()
        worker.join()
