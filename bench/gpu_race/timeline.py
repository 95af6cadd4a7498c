"""Reads the time on the device out of a profiler's trace."""

from typing import Any

_DEVICE_WORK = ("kernel", "gpu_memcpy", "gpu_memset")


class NoDeviceTime(Exception):
    """Says why the time on the device is not known."""


def busy_seconds(trace: dict[str, Any], blocks: int) -> list[float]:
    """For each block, how long the device had any work, counting overlapping work once.

    `trace` is in Chrome's format. Its first piece of work is a marker, which also ends each block.
    """
    work = [event for event in trace["traceEvents"] if event.get("cat") in _DEVICE_WORK]
    if not work:
        raise NoDeviceTime("the profiler saw no work on the device: the host may refuse CUPTI")
    marker, *rest = sorted(work, key=lambda event: event["ts"])
    totals = []
    microseconds, busy_until = 0.0, 0.0
    for event in rest:
        if event["name"] == marker["name"]:
            totals.append(microseconds / 1e6)
            microseconds = 0
            continue
        end = max(busy_until, event["ts"] + event["dur"])
        microseconds += end - max(busy_until, event["ts"])
        busy_until = end
    if len(totals) != blocks or not all(totals):
        raise NoDeviceTime("the profiler lost some of the device's work")
    return totals
