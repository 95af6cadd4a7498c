"""Measurements that need the GPU. They go through PyTorch, but see every side's work alike."""

import json
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from bench.race.timing import Step

from .launches import Launch, launches_per_run
from .timeline import NoDeviceTime, busy_seconds, work_of_blocks

PROFILED_BLOCKS = 5
RUNS_PER_BLOCK = 4
COPIED_BYTES = 1 << 30


def _copy_bandwidth() -> float:
    """Bytes per second, read and written, of a copy far larger than the cache."""
    source = torch.rand(COPIED_BYTES // 4, device="cuda")
    target = torch.empty_like(source)
    milliseconds = []
    for _ in range(15):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        target.copy_(source)  # keeps the card busy while the timed copy is queued
        start.record()
        target.copy_(source)
        end.record()
        end.synchronize()
        milliseconds.append(float(start.elapsed_time(end)))
    return 2 * COPIED_BYTES / (statistics.median(milliseconds) / 1e3)


def describe_card() -> dict[str, Any]:
    properties = torch.cuda.get_device_properties(torch.cuda.current_device())
    return {
        "device": properties.name,
        "cuda": torch.version.cuda,
        "copy_bytes_per_second": _copy_bandwidth(),
        # Much of anything smaller is still in the cache from the run before.
        "streaming_bytes": 2 * properties.L2_cache_size,
    }


def make_marker() -> Callable[[], None]:
    flag = torch.zeros(1, dtype=torch.uint8, device="cuda")

    def mark() -> None:
        flag.bitwise_not_()  # a kernel that no row has
        torch.cuda.synchronize()

    mark()
    return mark


def _trace(steps: Sequence[Step]) -> Any:
    mark = make_marker()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        mark()
        for _ in range(PROFILED_BLOCKS):
            for step in steps:
                for _ in range(RUNS_PER_BLOCK):
                    step()
                mark()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profile.export_chrome_trace(str(path))
        return json.loads(path.read_text())


def device_work(steps: Sequence[Step]) -> list[tuple[float, list[Launch]]]:
    """For each step, the device's time on one run and what it ran, in the median block."""
    try:
        trace = _trace(steps)
    except (RuntimeError, OSError) as error:
        raise NoDeviceTime(f"profiling failed: {error}") from error
    blocks = work_of_blocks(trace, PROFILED_BLOCKS * len(steps))
    medians = [
        sorted(blocks[i :: len(steps)], key=busy_seconds)[PROFILED_BLOCKS // 2]
        for i in range(len(steps))
    ]
    return [
        (busy_seconds(block) / RUNS_PER_BLOCK, launches_per_run(block, RUNS_PER_BLOCK))
        for block in medians
    ]
