"""Counting epochs for worker processes that may last for only one."""

import json
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_BYTES = 1 << 16
_MOST_OPEN_EPOCHS = 8


class EpochCounter:
    """Lives in memory that is shared with child processes, be they forked or spawned.

    Each rank has its own count, since ranks may be children of the process that made this.
    """

    def __init__(self, state: bytes = b"{}") -> None:
        # A lock of the spawn context serves every kind of child.
        context: Any = multiprocessing.get_context("spawn")
        self._shared = context.Array("c", _BYTES)
        self._shared.value = state

    @contextmanager
    def _state_of(self, rank: int) -> Iterator[dict[str, Any]]:
        """`open` has the loader, the epoch and the workers so far of each that some have joined."""
        with self._shared.get_lock():
            ranks = json.loads(self._shared.value)
            yield ranks.setdefault(str(rank), {"next": 0, "open": []})
            self._shared.value = json.dumps(ranks).encode()

    def set_next(self, rank: int, epoch: int) -> None:
        with self._state_of(rank) as state:
            state["next"] = epoch

    def join(self, rank: int, loader: int, worker: int, workers: int) -> int:
        """The epoch that the first of this loader's workers has begun, or else the next."""
        with self._state_of(rank) as state:
            mine = (item for item in state["open"] if item[0] == loader and worker not in item[2])
            entry = next(mine, None)
            if entry is None:
                entry = [loader, state["next"], []]
                state["next"] += 1
                state["open"].append(entry)
            entry[2].append(worker)
            if len(entry[2]) == workers:
                state["open"].remove(entry)
            del state["open"][:-_MOST_OPEN_EPOCHS]
        return int(entry[1])

    def __reduce__(self) -> tuple[Any, ...]:
        if multiprocessing.context.get_spawning_popen() is None:  # a copy counts for itself
            return EpochCounter, (self._shared.value,)
        return object.__new__, (EpochCounter,), vars(self)
