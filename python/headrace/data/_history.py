"""The state that a pipeline's graph does not hold: its random orders, and its caches."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _native
from .._errors import UnimplementedError
from .._graph import Graph
from ._callbacks import Callback
from ._variables import VariableLink

Seeds = tuple[int, int]
Shard = Hashable  # tells one from its siblings

# Far more orders than one iteration draws.
_ORDERS_PER_EPOCH = 1 << 32


def random_seeds() -> Seeds:
    return secrets.randbits(63), secrets.randbits(63)


def _unpickle(seeds: Seeds | None, start: int, is_shards: bool, blocks: Any) -> History:
    history = History(seeds, start, is_shards)
    if blocks is not None:
        history.native.fill(blocks)
    return history


class History:
    """What all readers of one shuffle or one cache share, whichever pipeline they belong to."""

    def __init__(self, seeds: Seeds | None = None, start: int = 0, is_shards: bool = False) -> None:
        """`seeds` are for a shuffle that states none, and `start` orders have been drawn."""
        self.native = _native.StageHistory(seeds)
        self.native.orders_drawn = start
        self.start = start
        self.is_shards = is_shards
        self.epochs = 0  # iterations of a shard
        self.latest: _native.IterationProgress | None = None  # of those iterations
        self._drawn_before_latest = start
        self._of_shards: dict[Shard, History] = {}

    @property
    def seeds(self) -> Seeds | None:
        return self.native.seeds

    def refresh(self) -> None:
        """Takes in what has happened to the stage outside of Headrace."""

    def copy(self, start: int, keeps_blocks: bool) -> History:
        copy = History(self.seeds, start, self.is_shards)
        if keeps_blocks:
            self.refresh()
            copy.native.share_blocks_of(self.native)
        return copy

    def of_shard(self, shard: Shard, start: int) -> History:
        """Each shard counts its own epochs, so that all see the same order in each."""
        if shard not in self._of_shards or self._of_shards[shard].start != start:
            self._of_shards[shard] = History(self.seeds, start, is_shards=True)
        own = self._of_shards[shard]
        self.refresh()
        if self.native.is_filled:
            own.native.share_blocks_of(self.native)
        return own

    def begin_epoch(self, may_stop_anywhere: bool) -> None:
        """How many orders an iteration draws depends on where it stopped, and on how far it had
        read ahead. Shards cannot agree on that, so each epoch has orders of its own. Only a seeded
        shuffle that comes to an end goes on as in TensorFlow, with the next.
        """
        if not self.is_shards:
            return
        # A look at one shard's first element must not put it an epoch ahead of the others.
        if self.latest is not None and self.latest.is_peek:
            self.epochs -= 1
            self.native.orders_drawn = self._drawn_before_latest
        self.latest = None
        self._drawn_before_latest = self.native.orders_drawn
        if self.seeds is not None or may_stop_anywhere:
            self.native.orders_drawn = self.start + self.epochs * _ORDERS_PER_EPOCH
        self.epochs += 1

    def resume_epoch(self, start: int, epochs: int) -> None:
        """The epoch that a restored iterator is in, which counts whatever it goes on to read."""
        self.start, self.epochs, self.latest = start, epochs, None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.seeds, self.start, self.is_shards, self.native.blocks())


@dataclass(frozen=True)
class Lineage:
    """All that decides a pipeline's order, besides its graph. Derived pipelines inherit it."""

    #: By the keys that `_native.history_key` gives their stages.
    histories: Mapping[str, History] = field(default_factory=dict)
    #: Where a copy or a shard starts in each, if not at the first order.
    starts: Mapping[str, int] = field(default_factory=dict)
    #: For the unseeded random ops on which shards must agree, with the count of their epochs.
    seed: int = field(default_factory=lambda: secrets.randbits(63))
    clock: History = field(default_factory=History)
    #: What an AUTOTUNE cycle length follows: the cores of the machine that made the pipeline.
    cores: int = field(default_factory=_native.core_count)
    #: Whether feeds say which shard this is, so that each set of them makes a shard of its own.
    has_fed_shard: bool = False
    #: Whether it is a copy for one epoch, which has the order that its shards would have.
    has_fixed_epoch: bool = False
    #: What it reaches outside of its graph.
    callbacks: tuple[Callback, ...] = ()
    variables: tuple[VariableLink, ...] = ()

    @staticmethod
    def joined(parts: Iterable[Lineage]) -> Lineage:
        # A shard's comes last, so that it prevails.
        ordered = sorted(parts, key=lambda part: part.clock.is_shards)
        if len(ordered) < 2:
            return ordered[0] if ordered else Lineage()
        histories = {key: item for part in ordered for key, item in part.histories.items()}
        starts = {key: item for part in ordered for key, item in part.starts.items()}
        is_fed = any(part.has_fed_shard for part in ordered)
        callbacks = tuple({item: None for part in ordered for item in part.callbacks})
        return replace(
            ordered[-1],
            histories=histories,
            starts=starts,
            has_fed_shard=is_fed,
            callbacks=callbacks,
        )

    def calling(self, callbacks: Iterable[Callback]) -> Lineage:
        return replace(self, callbacks=(*self.callbacks, *callbacks))

    def pickled_graph(self, graph: Graph) -> bytes:
        """A GraphDef for a pickle that has this lineage too."""
        if self.callbacks:
            return _native.graph_def_with_callbacks(graph._scope)
        return graph.to_graph_def()

    def adding(self, key: str, history: History) -> Lineage:
        return replace(self, histories={**self.histories, key: history})

    def starting_here(self) -> Lineage:
        now = {key: history.native.orders_drawn for key, history in self.histories.items()}
        return replace(self, starts={**now, **self.starts})

    def of_shard(self, shard: Shard, own_variables: Collection[str] = ()) -> Lineage:
        """Of the random variables, it need not agree with its siblings on `own_variables`."""
        for callback in self.callbacks:
            if callback.is_random:
                raise UnimplementedError(
                    f"shards would not agree on the random numbers of {callback}: "
                    "shard the tf.data.Dataset before them"
                )
        starts = {key: self.starts.get(key, 0) for key in self.histories}
        histories = {key: item.of_shard(shard, starts[key]) for key, item in self.histories.items()}
        clock = self.clock.of_shard(shard, 0)
        variables = tuple(
            link.forked(part=repr(shard) if link.node in own_variables else "")
            for link in self.variables
        )
        return replace(self, histories=histories, starts=starts, clock=clock, variables=variables)

    def for_copy(self, random_caches: Collection[str]) -> Lineage:
        """A copy fills its other caches again, since it is sure to get the same elements."""
        histories = {
            key: history.copy(self.starts.get(key, 0), key in random_caches)
            for key, history in self.histories.items()
        }
        starts = {key: history.start for key, history in histories.items()}
        return replace(self, histories=histories, starts=starts)

    def for_epoch(self, epoch: int) -> Lineage:
        starts = {
            key: self.starts.get(key, 0) + epoch * _ORDERS_PER_EPOCH for key in self.histories
        }
        return replace(
            self,
            starts=starts,
            seed=self.seed + epoch,
            clock=History(is_shards=True),
            has_fixed_epoch=True,
            variables=tuple(link.forked(epoch) for link in self.variables),
        ).for_copy(starts)

    def follow(self, progress: _native.IterationProgress) -> None:
        """`progress` is that of the epoch that has just begun."""
        for history in (*self.histories.values(), self.clock):
            history.latest = progress

    def begin_epoch(self, is_endless: bool) -> int:
        """Returns the seed for the iteration's settled random ops."""
        for history in self.histories.values():
            history.refresh()
            history.begin_epoch(is_endless)
        self.clock.begin_epoch(is_endless)
        earlier = max(self.clock.epochs - 1, 0)
        for link in self.variables:
            link.begin_epoch(earlier)
        return self.seed + earlier
