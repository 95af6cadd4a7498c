"""Hardware counters, from Nsight Compute."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .launches import Launch, short_name

_STALLS = (
    *("long_scoreboard", "short_scoreboard", "barrier", "membar"),
    *("math_pipe_throttle", "mio_throttle", "lg_throttle"),
)
METRICS = {
    "ns": "gpu__time_duration.sum",
    "SM %": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "L1 %": "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    "L2 %": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "DRAM %": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "DRAM read": "dram__bytes_read.sum",
    "DRAM written": "dram__bytes_write.sum",
    "instructions": "smsp__inst_executed.sum",
    "issuing %": "smsp__issue_active.avg.pct_of_peak_sustained_active",
    "occupancy %": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "bank conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
} | {
    reason: f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"
    for reason in _STALLS
}
# The card's clocks are not ours to set, and the race too runs with what the cache holds.
_OPTIONS = [
    *("--clock-control", "none", "--cache-control", "none", "--profile-from-start", "off"),
    *("--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "demangled"),
    *("--metrics", ",".join(METRICS.values())),
]
# ncu writes nothing until its program ends, so that must stop well before the deadline.
_RUNNING_SHARE = 0.7

Run = tuple[str, str]  # a row's title and a side


class NoCounters(Exception):
    """Says why they are not known."""


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ""))
    except ValueError:
        return None


def kernels_between_markers(log: str) -> list[list[Launch]]:
    """The first kernel in ncu's log is a marker, which also ends each run."""
    rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    kernels = [row for row in rows if row.get("Kernel Name")]  # one row has only units
    if not kernels:
        complaints = (line for line in log.splitlines() if line.startswith("==ERROR=="))
        raise NoCounters(next(complaints, "ncu saw no kernel"))
    runs: list[list[Launch]] = [[]]
    for row in kernels[1:]:
        if row["Kernel Name"] == kernels[0]["Kernel Name"]:
            runs.append([])
        else:
            counts = {name: _number(row.get(metric) or "") for name, metric in METRICS.items()}
            runs[-1].append({"name": short_name(row["Kernel Name"])} | counts)
    return runs[:-1]


def read_counters(
    ncu: str, runs: list[Run], settings: dict[str, Any], deadline: float
) -> dict[Run, list[Launch]]:
    """Of those runs, in order, that there is time for. `settings` are each title's for models."""
    seconds = deadline - time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        job, log = Path(folder, "job.json"), Path(folder, "ncu.log")
        orders = {"runs": runs, "settings": settings, "seconds": _RUNNING_SHARE * seconds}
        job.write_text(json.dumps(orders))
        log.touch()
        program = [sys.executable, "-P", "-m", "bench.gpu_race.counted_runs", str(job)]
        command = [ncu, *_OPTIONS, "--log-file", str(log), *program]
        # The race has filled the caches, and ncu would attach to each compiler of a pool.
        environment = os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
        try:
            subprocess.run(command, env=environment, timeout=seconds, check=False)
        except subprocess.TimeoutExpired as error:
            raise NoCounters("ncu ran out of time") from error
        except OSError as error:
            raise NoCounters(f"ncu does not start: {error}") from error
        return dict(zip(runs, kernels_between_markers(log.read_text()), strict=False))
