"""Running a pipeline."""

from __future__ import annotations

import json
import zlib
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import numpy as np

from .. import _native
from .._errors import InvalidArgumentError
from .._graph import Graph, Name, check_arguments, load, name_of
from .._nodes import Node, Value
from ._cardinality import cardinality_of, length_of
from ._cluster import ClusterElements
from ._forms import recipe_for
from ._history import History, Lineage, random_seeds
from ._iterator import ElementIterator, SyncedIterator
from ._specs import element_spec_of
from ._stages import (
    draws_orders,
    is_unseeded,
    only_change_values,
    random_caches,
    repeats_for_ever,
    reshuffles,
    stages_with_history,
    with_callees,
)
from ._variables import VariableCopy

ShardBy = Literal["elements", "files"]

_IN_TURNS = {"_deals": [1, 0, 1, 1]}  # as `Dealing` in <headrace/stages.h> has it
_SHARD_ATTRS: dict[str, dict[str, Any]] = {
    "elements": _IN_TURNS,
    "files": {**_IN_TURNS, "_by_files": True},
}
_MOST_EPOCHS = 1 << 30
_FIXED_ORDER_SEED = random_seeds()[0]


def check_shard(num_shards: int, index: int) -> None:
    if not 0 <= index < num_shards:
        raise InvalidArgumentError(f"there is no shard {index} of {num_shards}")


def check_epoch(epoch: int) -> None:
    if not 0 <= epoch < _MOST_EPOCHS:
        raise InvalidArgumentError(f"an epoch is from 0 to {_MOST_EPOCHS - 1}, not {epoch}")


def _unpickle(graph_def: bytes, *rest: Any) -> Elements:
    return Elements(load(graph_def), *rest)


def _new_history(key: str, stage: Node) -> History:
    if not draws_orders(stage) or not is_unseeded(stage):
        return History()
    if reshuffles(stage):
        return History(random_seeds())
    # A fixed order must be the same in each pipeline that is taken from the graph.
    return History(
        (_FIXED_ORDER_SEED, zlib.crc32(key.encode(errors="replace")))
        if key.startswith("node ")
        else None
    )


class Elements:
    """An optimized pipeline, which yields NumPy values.

    As in tf.data, each iteration starts from the first element, but a shuffle moves on to its next
    order and a cache stays filled. `from_tf`, `from_graph` and `Dataset.elements` make these.
    """

    def __init__(
        self,
        graph: Graph,
        dataset: str,
        feeds: Mapping[Any, Any],
        passes: str,
        form: tuple[Any, ...] | None,
        lineage: Lineage,
        profile: _native.StageProfile | None = None,
    ) -> None:
        """`form` holds that of an element, if it is known, and then any specs of its components."""
        check_arguments(graph, passes)
        self._graph = graph
        self._name = dataset
        self._feeds = {name_of(key): value for key, value in feeds.items()}
        self._passes = passes
        self._form = form
        self._recipe = ... if form is None else recipe_for(form[0])
        self._last = graph.node(dataset.partition(":")[0])
        self._is_endless = repeats_for_ever(self._last)
        for key, stage in stages_with_history(self._last).items():
            if key not in lineage.histories:
                lineage = lineage.adding(key, _new_history(key, stage))
        self._lineage = lineage.starting_here()
        self._make_dataset(random_seeds()[0], profile)

    def _make_dataset(self, own_seed: int, profile: _native.StageProfile | None = None) -> None:
        """`own_seed` is for the unseeded ops that run once, outside of any stage's function."""
        lineage, self._own_seed = self._lineage, own_seed
        histories = {key: history.native for key, history in lineage.histories.items()}
        settings = lineage.seed, own_seed, lineage.cores, lineage.has_fixed_epoch, profile
        self._session = _native.pipeline_session(
            self._last._handle, self._passes, histories, *settings
        )
        self._step = self._session.prepare(list(self._feeds), [self._name], [], False, None)
        self._dataset = self._step._fetch_dataset(*self._feeds.values())
        self._variables = [VariableCopy(link, self._session) for link in lineage.variables]

    def _in_a_copy(self) -> tuple[Graph, Value]:
        """A copy of the graph, to which stages may be added, and the dataset there."""
        graph = Graph._wrap(_native.with_arrays(self._graph._scope, {}))
        last = graph.node(self._last.name)
        return graph, last.inputs[0] if last.op == "_Retval" else graph.value(self._name)

    def __iter__(self) -> ElementIterator:
        return (SyncedIterator if self._variables else ElementIterator)(self)

    def __len__(self) -> int:
        return length_of(self.cardinality())

    def __bool__(self) -> bool:
        return True

    def cardinality(self) -> int:
        """The number of elements, or INFINITE_CARDINALITY or UNKNOWN_CARDINALITY. It reads none."""
        return cardinality_of(self)

    @property
    def element_spec(self) -> Any:
        """An element's tuples and dicts, with an `hr.TensorSpec` for each component."""
        return element_spec_of(self._last, *(self._form or ()))

    def to_keras(self) -> Any:
        """What Keras 3's `fit`, `evaluate` and `predict` take, for these batches."""
        from ._keras import to_keras

        return to_keras(self)

    def to_torch(
        self,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        drop_remainder: bool = False,
    ) -> Any:
        """An `IterableDataset` that splits itself among a DataLoader's workers and among ranks.

        The ranks are by default those of `torch.distributed`. With `drop_remainder` all get
        equally many elements.
        """
        from ._torch import TorchElements

        return TorchElements(self, rank, world_size, drop_remainder)

    def profile(self, take: int | None = None) -> list[dict[str, Any]]:
        """Reads a copy, or `take` of its elements, and gives a row for each stage, slowest first.

        A row's `outside` lists what that stage has Python or TensorFlow run.
        """
        if take is None and self._is_endless and self.cardinality() < 0:
            raise InvalidArgumentError("this pipeline never ends, so say how many elements to take")
        profile, lineage = _native.StageProfile(), self._lineage.for_copy(self._lineage.histories)
        lineage = replace(lineage, variables=tuple(link.untied() for link in lineage.variables))
        copy = Elements(
            self._graph, self._name, self._feeds, self._passes, self._form, lineage, profile
        )
        with closing(iter(copy)) as iterator:
            deque(islice(iterator, take), maxlen=0)
        rows: list[dict[str, Any]] = json.loads(profile.to_json())
        functions = self._graph.functions
        for row in rows:
            stages = (
                self._graph.node(name)
                for name in row["source_nodes"] or [row["name"]]
                if name in self._graph
            )
            tokens = {node.attrs.get("token") for node in with_callees(stages, functions)}
            row["outside"] = sorted(
                {str(item) for item in lineage.callbacks if item.token in tokens}
            )
        return rows

    def for_epoch(self, epoch: int) -> Elements:
        """A copy whose random orders are those of one epoch, for workers that last only that long.

        Copies for the same epoch agree, wherever they are made, and so do their shards.
        """
        check_epoch(epoch)
        lineage = self._lineage.for_epoch(epoch)
        return Elements(self._graph, self._name, self._feeds, self._passes, self._form, lineage)

    def shard(self, num_shards: int, index: int, *, by: ShardBy = "elements") -> Elements:
        """Each `num_shards`-th element, from element `index` on.

        In each epoch the shards have each element once, wherever they are iterated. With
        `by="files"` a shard instead runs the whole pipeline on its own part of the source.
        """
        check_shard(num_shards, index)
        if by not in _SHARD_ATTRS:
            raise InvalidArgumentError(f"a shard is by 'elements' or by 'files', not {by!r}")
        graph, whole = self._in_a_copy()
        counts = np.int64(num_shards), np.int64(index)
        part = graph.op("ShardDataset", whole, *counts, _partitions=True, **_SHARD_ATTRS[by])
        own_variables = only_change_values(self._last) if by == "files" else ()
        lineage = self._lineage.of_shard((num_shards, index, by), own_variables)
        return Elements(graph, part.name, self._feeds, self._passes, self._form, lineage)

    def on_dask(
        self, client: Any, num_shards: int | None = None, *, by: ShardBy | None = None
    ) -> ClusterElements:
        """The same elements, made by the workers of a `distributed.Client`.

        There is by default a shard for each worker. `by` is as for `shard`, and by default is
        "files" only if the pipeline calls Python.
        """
        return ClusterElements(self, client, num_shards, by)

    def __reduce__(self) -> tuple[Any, ...]:
        lineage = self._lineage.for_copy(random_caches(self._graph, self._last))
        rest = self._name, self._feeds, self._passes, self._form, lineage
        return _unpickle, (lineage.pickled_graph(self._graph), *rest)


def from_graph(
    graph: Graph,
    dataset: Name = "dataset",
    feeds: Mapping[Any, Any] | None = None,
    passes: str = "default",
) -> Elements:
    """The elements of a dataset in a graph; by default, of a dataset that TensorFlow serialized.

    A graph does not record tuples and dicts, so an element of several components is a flat tuple.
    """
    return Elements(graph, name_of(dataset), feeds or {}, passes, None, Lineage())
