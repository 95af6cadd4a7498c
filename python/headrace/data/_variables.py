"""Keeping a session's copies of variables in step with their originals, as it iterates."""

from __future__ import annotations

import random
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .. import _native


class Original(Protocol):
    def read(self) -> Any:
        """An array, which is the very same one for as long as the value has not changed."""

    def write(self, value: Any) -> None: ...


class Snapshot:
    """What a copy of a pipeline has in the place of an original."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def read(self) -> Any:
        return self._value

    def write(self, value: Any) -> None:
        self._value = value


@dataclass(frozen=True)
class VariableLink:
    """Names the nodes of a graph that assign to the copy, and that read it if it may be written."""

    original: Original
    node: str
    feed: str
    assign: str
    fetch: str | None
    #: Whether it is the state of a `tf.random.Generator`, or the seed of a Keras layer.
    is_random: bool = False
    #: For such a one in a shard or an epoch's copy: its first value, from which that of each epoch
    #: follows, and the number of the copy's first epoch.
    first: Any = None
    epoch: int = 0
    #: Tells apart the shards that need not draw alike.
    part: str = ""

    def untied(self) -> VariableLink:
        return replace(self, original=Snapshot(self.original.read()))

    def forked(self, later_epochs: int = 0, part: str = "") -> VariableLink:
        """For a copy that must neither move its siblings' numbers on, nor repeat an epoch's."""
        if not self.is_random:
            return self
        first = self.original.read() if self.first is None else self.first
        epoch, part = self.epoch + later_epochs, self.part + part
        return replace(self, original=Snapshot(first), first=first, epoch=epoch, part=part)

    def begin_epoch(self, count: int) -> None:
        """`count` epochs of this copy have gone before."""
        if self.first is None:
            return
        value, epoch = np.array(self.first), self.epoch + count
        if epoch > 0 or self.part:
            # Keras has a seed and then a counter, and a Generator ends with its key.
            key = 0 if len(value) == 2 else -1
            value[key] ^= random.Random(f"{epoch} {self.part}").getrandbits(31)
        self.original.write(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return VariableLink, tuple(vars(self.untied()).values())


class VariableCopy:
    def __init__(self, link: VariableLink, session: _native.Session) -> None:
        self.original = link.original
        self.may_be_written = link.fetch is not None
        self._assign = session.prepare([link.feed], [], [link.assign], False, None)
        self._read = session.prepare([], [link.fetch], [], False, None) if link.fetch else None
        self._agreed: Any = None

    def take_changes(self) -> None:
        if (value := self.original.read()) is not self._agreed:
            self._assign(value)
            self._agreed = value

    def give_changes(self) -> None:
        """If both sides have changed, the original wins."""
        if self._read is None:
            return
        [value] = self._read()
        if not np.array_equal(value, self._agreed) and self.original.read() is self._agreed:
            self.original.write(value)
            self._agreed = self.original.read()

    def overwrite(self, value: Any) -> None:
        """Gives both sides that value."""
        self.original.write(np.asarray(value, np.asarray(self.original.read()).dtype))
        self._agreed = None
