"""Reading a pipeline, and going on later from where that stopped."""

from __future__ import annotations

import weakref
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._errors import InvalidArgumentError, UnimplementedError
from ._history import History
from ._stages import stages_with_history, upstream, with_callees

if TYPE_CHECKING:
    from ._elements import Elements

#: Numbers, text, bytes and lists of them. docs/reference/iterator-state.md has the format.
State = dict[str, Any]

_FORMAT_KEY, _FORMAT = "headrace_iterator_state", 1
_KEYS = {"pipeline", "stages", "settings", "epochs", "variables", "course", "snapshot"}

_fingerprints: weakref.WeakKeyDictionary[Elements, tuple[str, str]] = weakref.WeakKeyDictionary()


def _check_holds_its_state(elements: Elements) -> None:
    for callback in elements._lineage.callbacks:
        if callback.is_random:
            raise UnimplementedError(f"a state cannot hold the random numbers of {callback}")
    for node in with_callees(upstream(elements._last), elements._graph.functions):
        if node.op.startswith(("IteratorGetNext", "QueueDequeue", "LookupTableInsert")):
            raise UnimplementedError(f"a state cannot hold what '{node.name}' ({node.op}) changes")


def _fingerprints_of(elements: Elements) -> tuple[str, str]:
    """Of the pipeline as it was written, and of the stages that its passes make of it."""
    if elements not in _fingerprints:
        _check_holds_its_state(elements)
        written, optimized = _native.pipeline_fingerprints(
            elements._session, elements._last.name, elements._feeds, elements._passes
        )
        labels = sorted(callback.label for callback in elements._lineage.callbacks)
        functions = zlib.crc32("\n".join(labels).encode(errors="replace"))
        _fingerprints[elements] = f"{written:016x}{functions:08x}", f"{optimized:016x}"
    return _fingerprints[elements]


def _epoch_counters(elements: Elements) -> list[History]:
    lineage = elements._lineage
    return [lineage.clock, *(lineage.histories[key] for key in stages_with_history(elements._last))]


def _check_format(state: Any) -> None:
    if not isinstance(state, dict) or _FORMAT_KEY not in state:
        raise InvalidArgumentError(f"expected what get_state gave, not a {type(state).__name__}")
    if state[_FORMAT_KEY] != _FORMAT:
        raise InvalidArgumentError(
            f"the state has format {state[_FORMAT_KEY]}, and this release reads only {_FORMAT}"
        )
    if missing := _KEYS - state.keys():
        raise InvalidArgumentError(f"the state is damaged: it lacks {min(missing)!r}")


class ElementIterator(_native.ElementIterator):
    """One epoch of a pipeline."""

    def __init__(self, elements: Elements) -> None:
        seed = elements._lineage.begin_epoch(elements._is_endless)
        super().__init__(elements._dataset, elements._recipe, seed)
        elements._lineage.follow(self._progress)
        self._elements = elements

    def get_state(self) -> State:
        """Where it stands, as a value that pickles. This changes none of its later elements."""
        elements, lineage = self._elements, self._elements._lineage
        pipeline, stages = _fingerprints_of(elements)
        course, snapshot = self._state()
        return {
            _FORMAT_KEY: _FORMAT,
            "pipeline": pipeline,
            "stages": stages,
            "settings": [lineage.seed, elements._own_seed, lineage.cores],
            "epochs": [[history.start, history.epochs] for history in _epoch_counters(elements)],
            "variables": self._written_values(),
            "course": course,
            "snapshot": snapshot,
        }

    def set_state(self, state: State) -> None:
        """Goes on from where an iterator of the same pipeline stood, in any process.

        The pipeline's later epochs then have the orders that they would have had there.
        """
        _check_format(state)
        elements, lineage = self._elements, self._elements._lineage
        pipeline, stages = _fingerprints_of(elements)
        counters = _epoch_counters(elements)
        if state["pipeline"] != pipeline or len(state["epochs"]) != len(counters):
            raise InvalidArgumentError(
                "the state is of another pipeline: a stage, a function, a seed or the data "
                "differs. Keras's loaders make up a seed unless they are given one, and so does "
                "each op that is built after tf.random.set_seed"
            )
        seed, own_seed, cores = state["settings"]
        if (seed, own_seed, cores) != (lineage.seed, elements._own_seed, lineage.cores):
            elements._lineage = replace(lineage, seed=seed, cores=cores)
            elements._make_dataset(own_seed)
        self._resume(state, state["snapshot"] if state["stages"] == stages else None)
        for history, (start, epochs) in zip(counters, state["epochs"], strict=True):
            history.resume_epoch(start, epochs)

    def _written_values(self) -> list[Any]:
        return []

    def _resume(self, state: State, snapshot: bytes | None) -> None:
        self._restore(self._elements._dataset, state["course"], snapshot)


class SyncedIterator(ElementIterator):
    """For a pipeline that has copies of variables."""

    def __init__(self, elements: Elements) -> None:
        super().__init__(elements)
        self._copies = elements._variables
        self._first_values = self._read_written()

    def __next__(self) -> Any:
        self._take_changes()
        try:
            return super().__next__()
        finally:
            self._give_changes()

    def _take_changes(self) -> None:
        for copy in self._copies:
            copy.take_changes()

    def _give_changes(self) -> None:
        for copy in self._copies:
            copy.give_changes()

    def _read_written(self) -> list[Any]:
        return [copy.original.read() for copy in self._copies if copy.may_be_written]

    def _written_values(self) -> list[Any]:
        """Each variable that the pipeline assigns to: as the epoch began, and as it is now."""
        self._take_changes()
        self._give_changes()
        pairs = zip(self._first_values, self._read_written(), strict=True)
        return [[np.asarray(value).tolist() for value in pair] for pair in pairs]

    def _resume(self, state: State, snapshot: bytes | None) -> None:
        self.close()
        self._copies = self._elements._variables
        written = [copy for copy in self._copies if copy.may_be_written]
        reads_again = snapshot is None and _native.has_more(state["course"])
        self._first_values = [first for first, _ in state["variables"]]
        for copy, (first, now) in zip(written, state["variables"], strict=True):
            copy.overwrite(first if reads_again else now)
        self._take_changes()
        super()._resume(state, snapshot)
        self._give_changes()
