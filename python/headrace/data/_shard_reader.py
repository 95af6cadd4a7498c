"""A worker's end of one shard of a pipeline on a cluster."""

from __future__ import annotations

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import Error
from ._iterator import ElementIterator, State

if TYPE_CHECKING:
    from ._elements import Elements, ShardBy

# A chunk is long enough for Dask's cost of a task not to matter, and no longer.
_CHUNK_BYTES = 8 << 20
_CHUNK_SECONDS = 0.25
_MOST_CHUNKS_PER_SECOND = 40  # of all shards, unless their bytes call for more
_OBJECT_BYTES = 128
# States take about this share of a worker's time, sending included.
_STATE_SHARE = 0.02
_SENT_BYTES_PER_SECOND = 200e6


@dataclass
class Chunk:
    elements: list[Any] = field(default_factory=list)
    is_last: bool = False
    error: Exception | None = None  # that follows the elements
    state: State | None = None  # after the elements, or before them if it is the first chunk
    state_count: int = 0


@dataclass(frozen=True)
class Place:
    """How many of a shard's elements the client has, and the latest state with its own count."""

    count: int = 0
    state: State | None = None
    state_count: int = 0

    def after(self, chunk: Chunk) -> Place:
        count = self.count + len(chunk.elements)
        if chunk.state is None:
            return Place(count, self.state, self.state_count)
        return Place(count, chunk.state, chunk.state_count)


def _bytes_in(value: Any) -> int:
    if isinstance(value, np.ndarray):
        inner = sum(map(len, value.flat)) if value.dtype == object else 0
        return _OBJECT_BYTES + value.nbytes + inner
    if isinstance(value, dict):
        return sum(map(_bytes_in, value.values()))
    if isinstance(value, tuple | list):
        return _OBJECT_BYTES + sum(map(_bytes_in, value))
    return _OBJECT_BYTES + (len(value) if isinstance(value, bytes) else 0)


class ShardReader:
    """The result of a Dask task, so that the tasks which read it run where it is.

    If its worker dies Dask makes it anew, and if Dask moves it, it arrives new too. It then has no
    place, and is given a state.
    """

    def __init__(self, whole: Elements, epoch: int, shard: tuple[int, int, ShardBy]) -> None:
        self._arguments = whole, epoch, shard
        self._lock = threading.Lock()
        self._iterator: ElementIterator | None = None
        self._count = 0
        self._chunk_seconds = max(_CHUNK_SECONDS, shard[0] / _MOST_CHUNKS_PER_SECOND)
        self._seconds_to_state = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return ShardReader, self._arguments

    def read(self, place: Place) -> Chunk | None:
        """The elements from that place on. Nothing if it needs the place's state for that."""
        with self._lock:
            chunk = Chunk()
            if self._iterator is None or self._count != place.count:
                if place.count > 0 and place.state is None:
                    return None
                self._iterator = self._iterator_at(place, chunk)
            self._fill(chunk, self._iterator)
            return chunk

    def _iterator_at(self, place: Place, chunk: Chunk) -> ElementIterator:
        whole, epoch, (num_shards, index, by) = self._arguments
        iterator = iter(whole.for_epoch(epoch).shard(num_shards, index, by=by))
        if place.state is None:
            chunk.state = iterator.get_state()
        else:
            iterator.set_state(place.state)
            deque(islice(iterator, place.count - place.state_count), maxlen=0)
        self._count = place.count
        return iterator

    def _fill(self, chunk: Chunk, iterator: ElementIterator) -> None:
        start, size = time.perf_counter(), 0
        try:
            for element in iterator:
                chunk.elements.append(element)
                size += _bytes_in(element)
                if size >= _CHUNK_BYTES or time.perf_counter() - start >= self._chunk_seconds:
                    break
            else:
                chunk.is_last = True
        except Error as error:
            chunk.is_last, chunk.error = True, error
        self._count += len(chunk.elements)
        self._seconds_to_state -= time.perf_counter() - start
        if chunk.is_last:
            self._iterator = None
        elif self._seconds_to_state <= 0:
            self._add_state(chunk, iterator)

    def _add_state(self, chunk: Chunk, iterator: ElementIterator) -> None:
        start = time.perf_counter()
        chunk.state, chunk.state_count = iterator.get_state(), self._count
        sending = _bytes_in(chunk.state) / _SENT_BYTES_PER_SECOND
        self._seconds_to_state = (time.perf_counter() - start + sending) / _STATE_SHARE
