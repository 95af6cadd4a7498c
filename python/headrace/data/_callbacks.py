"""The Python functions that pipelines call. A graph names each by a token."""

import functools
import secrets
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _native
from .._errors import UnimplementedError

CALL_OP, SOURCE_OP = "_PythonCall", "_PythonDataset"

_by_token: "weakref.WeakValueDictionary[str, Callback]" = weakref.WeakValueDictionary()
_kept_for_ever: list["Callback"] = []
_tracing = threading.local()
_add_ops = functools.cache(_native.add_callback_ops)


class Callback:
    """For CALL_OP, a function from arrays to a sequence of them. For SOURCE_OP, one that gives an
    iterable of such sequences. It lasts as long as a pipeline that has it in its lineage.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        runtime: str,
        label: str,
        is_random: bool = False,
        token: str | None = None,
    ) -> None:
        _add_ops()
        self.is_random = is_random  # in a way that shards cannot be made to agree on
        self.function = function
        self.runtime = runtime
        self.label = label
        self.needs_tensorflow = runtime != "Python"
        self.token = token or secrets.token_hex(16)  # which no graph from a file can guess
        _by_token[self.token] = self

    def __str__(self) -> str:
        return f"{self.label} in {self.runtime}"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.needs_tensorflow:
            raise UnimplementedError(
                f"this pipeline cannot be pickled, since it runs {self}: build it in each process"
            )
        return _unpickle, (self.function, self.label, self.token)


def _unpickle(function: Callable[..., Any], label: str, token: str) -> Callback:
    return _by_token.get(token) or Callback(function, "Python", label, token=token)


def in_python(function: Callable[..., Any], written: Any) -> Callback:
    """`written` is the user's own function, which gives it its name."""
    return Callback(function, "Python", getattr(written, "__name__", type(written).__name__))


def callback_of(token: str) -> Callback:
    if token not in _by_token:
        raise LookupError("its Python function belongs to another process, or is gone")
    return _by_token[token]


def keep(callback: Callback) -> None:
    """For as long as the stage whose function is being traced, or else for ever."""
    getattr(_tracing, "callbacks", _kept_for_ever).append(callback)


@contextmanager
def collecting() -> Iterator[list[Callback]]:
    outer = getattr(_tracing, "callbacks", _kept_for_ever)
    callbacks: list[Callback] = []
    _tracing.callbacks = callbacks
    try:
        yield callbacks
    finally:
        _tracing.callbacks = outer
