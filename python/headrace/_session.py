"""Running graphs."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from . import _native
from ._graph import Graph, Name, Names, Shapes, check_arguments, name_of, names_of
from ._structure import flatten, rebuild

_SEQUENCES = (list, tuple)
_MOST_CACHED_STEPS = 256

_Signature = tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...], bool]
# A step, and the positions of the fetches that have no value and so are only run.
_Prepared = tuple[_native.Step, list[int]]


class Session:
    """A graph with its variables, iterators and threads. Any number of threads may run it at once.

    A thread count of 0 is the number of cores; for `intra_op_threads`, no more than
    `inter_op_threads`. Nodes that are added to the graph later can be run too. `shapes` pins the
    shapes of inputs, and a feed that breaks one is an error.
    """

    def __init__(
        self,
        graph: Graph,
        passes: str = "default",
        *,
        inter_op_threads: int = 0,
        intra_op_threads: int = 0,
        device: str = "cpu",
        shapes: Shapes | None = None,
    ) -> None:
        check_arguments(graph, passes)
        self._graph = graph
        size = len(graph)
        scope = graph._pinned(shapes)
        self._shapes = dict(shapes or {})
        native = _native.Session(scope, passes, inter_op_threads, intra_op_threads, device)
        self._latest = (size, native)
        self._steps: dict[_Signature, _Prepared] = {}
        graph._sessions[id(self)] = self

    def run(
        self,
        fetches: Any = (),
        feeds: Mapping[Any, Any] | None = None,
        targets: Names = (),
        *,
        timeout: float | None = None,
        on_device: bool = False,
    ) -> Any:
        """Returns NumPy values in the form of `fetches`: a name, or nested lists and dicts.

        `targets` are run for their effect. So is a fetch that has no output, and it gives None.
        After `timeout` seconds, a first run's passes included, it raises DeadlineExceededError.
        With `on_device`, a session on a GPU leaves its results there, as `DeviceTensor`s.
        """
        if feeds is None:
            feeds = {}
        elif not hasattr(feeds, "values"):
            raise TypeError(f"feeds map names to values, and cannot be {type(feeds).__name__}")
        is_single = isinstance(fetches, Name)
        leaves = [fetches] if is_single else [] if fetches is None else flatten(fetches, _SEQUENCES)
        signature = (
            tuple(map(name_of, feeds)),
            tuple(map(name_of, leaves)),
            tuple(names_of(targets)),
            on_device,
        )
        prepared = self._steps.get(signature)
        if prepared is None:
            start = time.monotonic()
            prepared = self._prepare(signature, timeout)
            if timeout is not None:
                timeout = max(0.0, timeout - (time.monotonic() - start))
        step, blanks = prepared
        if timeout is None:
            results = step(*feeds.values())
        else:
            results = step._call_within(float(timeout), *feeds.values())
        for position in blanks:
            results.insert(position, None)
        if is_single:
            return results[0]
        return None if fetches is None else rebuild(fetches, iter(results), _SEQUENCES)

    def run_signature(self, signature: str | None = None, /, **inputs: Any) -> dict[str, Any]:
        """Runs one of the graph's signatures, by default `serving_default` or the only one."""
        chosen = self._graph.signature(signature)
        if unknown := inputs.keys() - chosen.inputs.keys():
            known = ", ".join(chosen.inputs) or "none"
            raise TypeError(f"the signature has no input {min(unknown)!r}; it has {known}")
        feeds = {chosen.inputs[name].name: value for name, value in inputs.items()}
        results: dict[str, Any] = self.run(chosen.outputs, feeds)
        return results

    def make_callable(
        self,
        fetches: Names = (),
        feeds: Names = (),
        targets: Names = (),
        *,
        on_device: bool = False,
    ) -> Callable[..., list[Any]]:
        """The cheapest way to run: a function from the feeds, in order, to a list of results."""
        return self._current().prepare(
            self._feed_names(feeds), names_of(fetches), names_of(targets), on_device, None
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a SavedModel's folder, with the variables and tables as they are now.

        It has the graph as it was before the session's passes, with its signatures and assets. A
        path with an extension that `Graph.save` knows gives such a file.
        """
        graph = self._graph
        signatures = graph._signature_tensors()
        _native.save_session(self._latest[1], path, graph._scope, signatures, graph._source)

    def _changed_variable(self) -> str | None:
        return _native.changed_variable(self._latest[1])

    def _feed_names(self, feeds: Names) -> list[str]:
        return [self._graph._feed_name(feed) for feed in names_of(feeds)]

    def _current(self) -> _native.Session:
        """The native session works on a copy of the graph, which may have grown since."""
        size, native = self._latest
        if size != len(self._graph):
            size = len(self._graph)
            native = native.with_graph(self._graph._pinned(self._shapes))
            self._latest = (size, native)
        return native

    def _prepare(self, signature: _Signature, timeout: float | None) -> _Prepared:
        feeds, fetches, targets, on_device = signature
        native = self._current()
        blanks = [i for i, name in enumerate(fetches) if not native.has_outputs(name)]
        valued = [name for name in fetches if native.has_outputs(name)]
        all_targets = [*targets, *(fetches[i] for i in blanks)]
        seconds = None if timeout is None else float(timeout)
        prepared = (
            native.prepare(self._feed_names(feeds), valued, all_targets, on_device, seconds),
            blanks,
        )
        if len(self._steps) >= _MOST_CACHED_STEPS:
            self._steps.clear()  # the native cache still has those that were used last
        self._steps[signature] = prepared
        return prepared
