"""What one run does on the device, kernel by kernel."""

from collections import defaultdict
from typing import Any

from .timeline import Event

Launch = dict[str, Any]

# By our names for them, as a trace has them. A copy has only the last.
_DETAILS = {
    "grid": "grid",
    "block": "block",
    "registers": "registers per thread",
    "shared bytes": "shared memory",
    "bytes": "bytes",
}
_LONGEST_NAME = 100


def short_name(kernel: str) -> str:
    return kernel.removeprefix("void ").replace("|", "/")[:_LONGEST_NAME]


def launches_per_run(work: list[Event], runs: int) -> list[Launch]:
    """The slowest first. Launches that look the same share an entry, with their count and sum."""
    alike: dict[str, list[Launch]] = defaultdict(list)
    for event in work:
        given = event.get("args", {})
        details = {ours: given[theirs] for ours, theirs in _DETAILS.items() if theirs in given}
        launch = {"name": short_name(event["name"]), "µs": event["dur"]} | details
        alike[f"{event['name']} {details}"].append(launch)
    launches = [
        group[0] | {"µs": sum(one["µs"] for one in group) / runs, "count": len(group) / runs}
        for group in alike.values()
    ]
    return sorted(launches, key=lambda launch: -launch["µs"])
