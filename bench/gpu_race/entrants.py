"""All the sides, and compiling their rows ahead of the race."""

import multiprocessing
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bench.seeded_models.layers import Model

from .headrace_side import headrace_side
from .jax_side import jax_side, set_up_jax
from .rows import MODEL_GROUPS, ModelSettings, Problem, Row, all_rows
from .side import OURS, Side
from .torch_sides import compiled_side, eager_side, set_up_torch

MakeSide = Callable[[Problem, str], Side]

# Both replay a CUDA graph, which pays only where a run has many launches.
MODES_FOR_MODELS = ("reduce-overhead", "max-autotune")
RUNS_TO_SETTLE = 5  # the first compiles, and a later one captures a CUDA graph
MOST_COMPILERS = 12  # each holds a context on the card
FEWEST_ROWS_PER_COMPILER = 4  # for a process to earn back its start


def set_up_peers(models: ModelSettings) -> None:
    """For the whole process: after a change, they would compile every row again."""
    set_up_torch(models.precision == "tf32")
    set_up_jax(models.precision == "tf32")


def entrants_of(problem: Problem) -> dict[str, MakeSide]:
    compiled: dict[str, MakeSide] = {"torch.compile": compiled_side}
    if isinstance(problem.work, Model):
        compiled = {
            f"torch.compile {mode}": partial(compiled_side, mode=mode) for mode in MODES_FOR_MODELS
        }
    return {OURS: headrace_side, "PyTorch": eager_side, **compiled, "JAX": jax_side}


def warm_side(make_side: MakeSide, problem: Problem, device: str) -> Side:
    side = make_side(problem, device)
    for _ in range(RUNS_TO_SETTLE):
        side.step()
    return side


def _compile_rows(titles: list[str], models: ModelSettings, device: str) -> None:
    set_up_peers(models)
    for row in all_rows(models):
        if row.title in titles:
            problem = row.make_problem()
            for make_side in entrants_of(problem).values():
                with suppress(Exception):  # the race meets the same error, and reports it
                    make_side(problem, device).step()


def compile_ahead(rows: list[Row], models: ModelSettings, device: str, seconds: float) -> None:
    """Fills each side's disk cache on all cores. On one, torch.compile alone takes minutes.

    Models are left out, since the peers choose their kernels by timing and need the card for that.
    """
    titles = [row.title for row in rows if row.group not in MODEL_GROUPS]
    cores = len(os.sched_getaffinity(0))
    count = min(cores, MOST_COMPILERS, len(titles) // FEWEST_ROWS_PER_COMPILER)
    if count < 2:
        return
    spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    workers = [
        spawn.Process(target=_compile_rows, args=(titles[i::count], models, device))
        for i in range(count)
    ]
    deadline = time.monotonic() + seconds
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
        worker.kill()
        worker.join()
