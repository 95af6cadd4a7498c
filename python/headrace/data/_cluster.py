"""Running a pipeline's shards on the workers of a Dask cluster."""

from __future__ import annotations

import pickle
import secrets
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

from .._errors import InvalidArgumentError
from ._cardinality import length_of
from ._shard_reader import Chunk, Place, ShardReader

if TYPE_CHECKING:
    from ._elements import Elements, ShardBy


class _Feed:
    """The client's end of one shard. It has one chunk in hand, and one on order."""

    def __init__(self, client: Any, reader: Any) -> None:
        self._client = client
        self._reader = reader
        self._place = Place()
        self._elements: deque[Any] = deque()
        self._error: Exception | None = None
        self._order = self._submit(with_state=False)

    def _submit(self, with_state: bool) -> Any:
        """A state may be large, so it goes only to a reader that has lost its place."""
        place = self._place if with_state else replace(self._place, state=None)
        return self._client.submit(ShardReader.read, self._reader, place, pure=False)

    def _receive(self) -> None:
        chunk: Chunk | None = self._order.result()
        while chunk is None:
            self._order = self._submit(with_state=True)
            chunk = self._order.result()
        self._place = self._place.after(chunk)
        self._elements.extend(chunk.elements)
        self._error = chunk.error
        self._order = None if chunk.is_last else self._submit(with_state=False)

    def has_next(self) -> bool:
        while not self._elements and self._order is not None:
            self._receive()
        if not self._elements and self._error is not None:
            raise self._error
        return bool(self._elements)

    def take(self) -> Any:
        return self._elements.popleft()

    def close(self) -> None:
        """Dask drops a task and its result once no future names them."""
        self._order = self._reader = None


class ClusterElements:
    """A pipeline that runs on a cluster. Each iteration is an epoch, with new random orders."""

    def __init__(
        self, elements: Elements, client: Any, num_shards: int | None, by: ShardBy | None
    ) -> None:
        if not hasattr(client, "nthreads"):
            raise TypeError(f"expected a distributed.Client, not {type(client).__name__}")
        if num_shards is None:
            client.wait_for_workers(1)
            num_shards = len(client.nthreads())
        # Each shard by elements would make every call, and would count on getting the same results.
        by = by or ("files" if elements._lineage.callbacks else "elements")
        elements.shard(num_shards, 0, by=by)  # refuses here what the workers would
        self._elements = elements
        self._client = client
        self._num_shards = num_shards
        self._by = by
        self._epochs = count()
        import cloudpickle

        # A task and not scattered data, so that Dask can make it again for a new worker.
        self._whole = client.submit(pickle.loads, cloudpickle.dumps(elements), pure=False)

    def __iter__(self) -> Iterator[Any]:
        return self.epoch(next(self._epochs))

    def __len__(self) -> int:
        return length_of(self.cardinality())

    def __bool__(self) -> bool:
        return True

    def cardinality(self) -> int:
        """As `Elements.cardinality`."""
        if self._by == "elements":
            return self._elements.cardinality()
        shards = (
            self._elements.shard(self._num_shards, i, by=self._by) for i in range(self._num_shards)
        )
        counts = [shard.cardinality() for shard in shards]
        return sum(counts) if min(counts) >= 0 else min(counts)

    @property
    def element_spec(self) -> Any:
        return self._elements.element_spec

    def to_keras(self) -> Any:
        """As `Elements.to_keras`."""
        from ._keras import to_keras

        def spread(elements: Elements) -> ClusterElements:
            if elements is self._elements:
                return self
            return ClusterElements(elements, self._client, self._num_shards, self._by)

        return to_keras(self._elements, spread)

    def epoch(self, epoch: int) -> Iterator[Any]:
        """The elements of that epoch, which are those of `for_epoch` on the pipeline itself."""
        if epoch < 0:
            raise InvalidArgumentError(f"an epoch cannot be {epoch}")
        workers = sorted(self._client.nthreads())
        feeds = deque(
            _Feed(self._client, self._open(epoch, index, workers))
            for index in range(self._num_shards)
        )
        try:
            while feeds:
                if feeds[0].has_next():
                    yield feeds[0].take()
                    feeds.rotate(-1)
                else:
                    feeds.popleft().close()
        finally:
            for feed in feeds:
                feed.close()

    def _open(self, epoch: int, index: int, workers: list[str]) -> Any:
        return self._client.submit(
            ShardReader,
            self._whole,
            epoch,
            (self._num_shards, index, self._by),
            key=f"headrace-shard-{secrets.token_hex(8)}",
            workers=workers[index % len(workers)] if workers else None,
            allow_other_workers=bool(workers),
        )
