"""Keeping a session's copies of variables in step with their originals, as it iterates."""

from __future__ import annotations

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


class VariableLink:
    """Names the nodes of a graph that assign to the copy, and that read it if it may be written."""

    def __init__(self, original: Original, feed: str, assign: str, fetch: str | None) -> None:
        self.original = original
        self.feed, self.assign, self.fetch = feed, assign, fetch

    def untied(self) -> VariableLink:
        return VariableLink(Snapshot(self.original.read()), self.feed, self.assign, self.fetch)

    def __reduce__(self) -> tuple[Any, ...]:
        return VariableLink, (self.untied().original, self.feed, self.assign, self.fetch)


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
