"""Checks and times the rows: first the latency of all, then their time on the device."""

import platform
import time
import traceback
from pathlib import Path
from typing import Any

import jax
import torch

import headrace as hr
from bench.race.timing import STREAMING_BYTES, median_seconds, memory_bandwidth, warm_up

from .card import describe_card, device_work
from .entrants import compile_ahead, entrants_of, set_up_peers, warm_side
from .report import DEVICE_TIME, LATENCY, MEASURES, Report, Result
from .rows import MODEL_GROUPS, ModelSettings, Row
from .side import OURS, Side
from .timeline import NoDeviceTime

WARM_UP_SECONDS = 0.02
# The shares of the time allowed by which compiling ahead, and then the latencies, must end.
COMPILING_SHARE = 0.35
LATENCY_SHARE = 0.85
OUT_OF_TIME = "the race ran out of time"


def missing_device(device: str) -> str | None:
    if device == "cuda" and not torch.cuda.is_available():
        return "PyTorch finds no GPU"
    return None


def _describe_machine(device: str) -> dict[str, Any]:
    versions = {module.__name__: module.__version__ for module in (hr, torch, jax)}
    versions["python"] = platform.python_version()
    if device == "cuda":
        return describe_card() | versions
    return {
        "device": "the CPU",
        "copy_bytes_per_second": memory_bandwidth()["copy"],
        "streaming_bytes": STREAMING_BYTES,
    } | versions


def _checked_sides(row: Row, device: str, result: Result) -> dict[str, Side]:
    """The sides that give the right results, or none if ours does not."""
    problem = row.make_problem()
    check = problem.make_check()
    sides = {}
    for name, make_side in entrants_of(problem).items():
        try:
            side = warm_side(make_side, problem, device)
            warm_up(side.step, WARM_UP_SECONDS)
            outputs = side.results()  # of a warm run, which may be the replay of a captured one
            check(outputs)
        except Exception as error:  # each runtime has its own kinds
            traceback.print_exc()
            result.errors[name] = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            if name == OURS:
                return {}
        else:
            sides[name] = side
            if row.group not in MODEL_GROUPS:  # which also move weights, and much between layers
                result.bytes_moved = sum(x.nbytes for x in [*problem.inputs, *outputs])
    return sides


def _time_on_device(sides: dict[str, Side], result: Result) -> None:
    for _ in range(2):  # a trace can miss its first moments
        try:
            work = device_work([side.step for side in sides.values()])
        except NoDeviceTime as error:
            why = str(error)
        else:
            result.seconds[DEVICE_TIME] = {}
            for name, (seconds, launches) in zip(sides, work, strict=True):
                result.seconds[DEVICE_TIME][name], result.launches[name] = seconds, launches
            return
    result.skipped[DEVICE_TIME] = why


def race(
    rows: list[Row], models: ModelSettings, device: str, blocks: int, deadline: float, out: Path
) -> Report:
    """Writes the report after each row, so that a crash loses little."""
    allowed = deadline - time.monotonic()
    latency_deadline = deadline - (1 - LATENCY_SHARE) * allowed
    set_up_peers(models)
    compile_ahead(rows, models, device, COMPILING_SHARE * allowed)
    results = [Result(row.group, row.name) for row in rows]
    report = Report(_describe_machine(device), results, models)

    timed = []
    longest_row = 0.0  # a model can take a minute to compile, and cannot be stopped
    for row, result in zip(rows, report.results, strict=True):
        start = time.monotonic()
        if start + longest_row > latency_deadline:
            result.skipped = dict.fromkeys(MEASURES, OUT_OF_TIME)
        elif sides := _checked_sides(row, device, result):
            seconds = median_seconds([side.step for side in sides.values()], blocks)
            result.seconds[LATENCY] = dict(zip(sides, seconds, strict=True))
            timed.append((sides, result))
            times = (f"{side} {t * 1e6:,.1f} us" for side, t in result.seconds[LATENCY].items())
            print(f"{row.title}: {', '.join(times)}", flush=True)
        longest_row = max(longest_row, time.monotonic() - start)
        report.write(out)

    # Last, because every launch is slower in a process that has once been profiled.
    for sides, result in timed:
        if device == "cpu":
            result.skipped[DEVICE_TIME] = "the race ran on the CPU"
        elif time.monotonic() > deadline:
            result.skipped[DEVICE_TIME] = OUT_OF_TIME
        else:
            _time_on_device(sides, result)
        report.write(out)
    return report
