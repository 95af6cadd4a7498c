"""Handing a pipeline to PyTorch."""

import operator
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch.distributed
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from .._errors import InvalidArgumentError
from ._cardinality import UNKNOWN_CARDINALITY
from ._elements import _MOST_EPOCHS, Elements, check_epoch
from ._epoch_counter import EpochCounter
from ._ranks import has_private_order, with_common_seeds


class TorchElements(IterableDataset):  # type: ignore[misc]
    """Element `i` goes to rank `i % world_size`, and each rank's go to its workers in turn.

    Each iteration of a DataLoader is a new epoch, with new random orders.
    """

    def __init__(
        self, elements: Elements, rank: int | None, world_size: int | None, drop_remainder: bool
    ) -> None:
        self._given_place: tuple[int, int] | None = None
        if rank is not None and world_size is not None:
            if not 0 <= operator.index(rank) < operator.index(world_size):
                raise InvalidArgumentError(f"there is no rank {rank} in a world of {world_size}")
            self._given_place = int(rank), int(world_size)
        elif rank is not None or world_size is not None:
            raise InvalidArgumentError("give both rank and world_size, or neither")
        self._elements = elements
        self._drops_remainder = drop_remainder
        self._epochs = EpochCounter()
        self._inherited_place: tuple[int, int] | None = None
        self._latest: dict[tuple[int, ...], tuple[int, Elements]] = {}
        if self._place()[1] > 1 and has_private_order(elements):
            warnings.warn(
                "this pipeline has a fixed random order with no seed, or a filled cache of random "
                "elements. If each rank builds its own, their shares may overlap: give it a seed",
                stacklevel=3,
            )

    def _place(self) -> tuple[int, int]:
        """The rank and the world size. The process group may have been made after this object."""
        if self._given_place:
            return self._given_place
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return self._inherited_place or (0, 1)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has no process group to ask.
        return {**vars(self), "_inherited_place": self._place(), "_latest": {}}

    def set_epoch(self, epoch: int) -> None:
        """Says which epoch the next iteration is. Those after it count on from there."""
        check_epoch(operator.index(epoch))
        self._epochs.set_next(self._place()[0], int(epoch))

    def _count_of(self, shards: int, index: int) -> int:
        total = len(self._elements)
        left_out = total % self._place()[1] if self._drops_remainder else 0
        return len(range(index, total - left_out, shards))

    def __len__(self) -> int:
        """How many elements this rank gets."""
        rank, world_size = self._place()
        return self._count_of(world_size, rank)

    def __bool__(self) -> bool:
        return True

    def _shard(self, epoch: int, shards: int, index: int) -> Elements:
        world_size = self._place()[1]
        key = world_size, shards, index
        # Going on from an earlier epoch's shard keeps the caches that it has filled.
        begun, part = self._latest.get(key, (_MOST_EPOCHS, self._elements))
        if begun <= epoch:
            part = part.for_epoch(epoch - begun)
        else:
            whole = with_common_seeds(self._elements) if world_size > 1 else self._elements
            part = whole.for_epoch(epoch)
            part = part.shard(shards, index) if shards > 1 else part
        self._latest[key] = epoch, part
        return part

    def __iter__(self) -> Iterator[Any]:
        rank, world_size = self._place()
        info = get_worker_info()
        # The workers of one loader have consecutive seeds.
        loader, worker, workers = (
            (info.seed - info.id, info.id, info.num_workers) if info else (0, 0, 1)
        )
        epoch = self._epochs.join(rank, loader, worker, workers)
        shards, first = workers * world_size, worker * world_size
        own = iter(self._shard(epoch, shards, first + rank))
        count = self._elements.cardinality()
        if self._drops_remainder and count >= 0:
            return islice(own, self._count_of(shards, first + rank))
        if self._drops_remainder and count == UNKNOWN_CARDINALITY and rank < world_size - 1:
            # A round is complete if the last rank has an element in it.
            last = self._shard(epoch, shards, first + world_size - 1)
            return map(operator.itemgetter(0), zip(own, last, strict=False))
        return own


class _Whole(IterableDataset):  # type: ignore[misc]
    def __init__(self, elements: Elements) -> None:
        self._elements = elements

    def __iter__(self) -> Iterator[Any]:
        return iter(self._elements)


class _CountedWhole(_Whole):
    def __len__(self) -> int:
        return len(self._elements)


def whole_loader(elements: Elements) -> Any:
    """For Keras, which expects a length from any dataset that has `__len__`."""
    kind = _CountedWhole if elements.cardinality() >= 0 else _Whole
    return DataLoader(kind(elements), batch_size=None)
