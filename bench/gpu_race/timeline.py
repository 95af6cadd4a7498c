"""Reads the time on the device out of a profiler's trace."""

from typing import Any

Event = dict[str, Any]

_DEVICE_WORK = ("kernel", "gpu_memcpy", "gpu_memset")


class NoDeviceTime(Exception):
    """Says why the time on the device is not known."""


def work_of_blocks(trace: dict[str, Any], count: int) -> list[list[Event]]:
    """For each block, its work on the device in the order in which it started.

    `trace` is in Chrome's format. Its first piece of work is a marker, which also ends each block.
    """
    work = [event for event in trace["traceEvents"] if event.get("cat") in _DEVICE_WORK]
    if not work:
        raise NoDeviceTime("the profiler saw no work on the device: the host may refuse CUPTI")
    marker, *rest = sorted(work, key=lambda event: event["ts"])
    blocks: list[list[Event]] = [[]]
    for event in rest:
        if event["name"] == marker["name"]:
            blocks.append([])
        else:
            blocks[-1].append(event)
    blocks.pop()
    if len(blocks) != count or not all(map(busy_seconds, blocks)):
        raise NoDeviceTime("the profiler lost some of the device's work")
    return blocks


def busy_seconds(block: list[Event]) -> float:
    """How long the device had any work, counting overlapping work once."""
    microseconds, busy_until = 0.0, 0.0
    for event in block:
        end = max(busy_until, event["ts"] + event["dur"])
        microseconds += end - max(busy_until, event["ts"])
        busy_until = end
    return microseconds / 1e6
