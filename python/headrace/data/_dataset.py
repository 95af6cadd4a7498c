"""The builder of pipelines."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _native
from .._arrays import dtype_name
from .._errors import InvalidArgumentError
from .._graph import Graph, load, optimize
from .._nodes import Node, Value, add_node
from .._ops import TensorSpec
from . import _shapes
from ._building import (
    Type,
    Typed,
    add,
    add_function,
    home_of,
    int64,
    type_attrs,
    types_of,
    value_in,
    zero_of,
)
from ._callbacks import SOURCE_OP, collecting, keep
from ._cluster import ClusterElements
from ._elements import Elements, ShardBy, check_shard
from ._forms import components_of, describe, fill, form_of, per_component
from ._functions import values_of
from ._history import History, Lineage, random_seeds
from ._iterator import ElementIterator
from ._python_functions import form_and_types, generator_callback
from ._stages import random_caches

#: For `num_parallel_calls`, `cycle_length` or a prefetch's `buffer_size`: leaves it to us.
AUTOTUNE = -1

_GRAPH_SEED = 87654321  # what TensorFlow pairs a seed with, if it has no global one
_Count = int | Value
_Function = Callable[..., Any]


def _order(deterministic: bool | None) -> str:
    return "default" if deterministic is None else str(bool(deterministic)).lower()


def _check_is_dataset(item: Any, label: str) -> None:
    if not isinstance(item, Dataset):
        raise TypeError(f"{label} must be an hr.data.Dataset, not {type(item).__name__}")


def _unpickle(graph_def: bytes, handle: str, *rest: Any) -> Dataset:
    return Dataset(load(graph_def).value(handle), *rest)


class Dataset:
    """A pipeline, with the methods and meanings of `tf.data.Dataset`.

    A function is called once, on Values, when its stage is added. Iterating uses `default` passes.
    """

    def __init__(
        self, handle: Value, form: Any, types: Sequence[Type], lineage: Lineage | None = None
    ) -> None:
        #: The graph that holds this pipeline, and any that share its source.
        self.graph = Graph._wrap(handle._handle.scope)
        self._handle = handle
        self._form = form
        self._types = list(types)
        self._lineage = lineage or Lineage()
        self._elements: Elements | None = None

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """One element. Tuples and dicts give it components; these may be Values of a Graph."""
        values = values_of(tensors, "from_tensors")
        return _stage("TensorDataset", values, form_of(tensors), types_of(values))

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """One element for each row."""
        values = values_of(tensors, "from_tensor_slices")
        types = _shapes.rows_of(types_of(values))
        return _stage("TensorSliceDataset", values, form_of(tensors), types)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]], output_signature: Any, args: Sequence[Any] = ()
    ) -> Dataset:
        """Each epoch calls `generator(*args)`. The signature is of `hr.TensorSpec`s."""
        form, types = form_and_types(output_signature)
        callback = generator_callback(generator, form, args)
        source = _stage(SOURCE_OP, [], form, types, token=callback.token)
        source._lineage = source._lineage.calling([callback])
        return source

    @staticmethod
    def range(*bounds: _Count, output_type: Any = "int64") -> Dataset:
        """Scalars, from the arguments of Python's `range`."""
        # Python's own errors, for a wrong count, a float or a step of 0.
        builtins.range(*(1 if isinstance(bound, Value) else bound for bound in bounds))
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        inputs = [int64(start), int64(stop), int64(step)]
        return _stage("RangeDataset", inputs, ..., [Type(dtype_name(output_type), ())])

    @staticmethod
    def zip(*datasets: Any) -> Dataset:
        """Takes datasets, or one tuple or dict of them."""
        nest = datasets[0] if len(datasets) == 1 else datasets
        parts = components_of(nest)
        if not parts:
            raise InvalidArgumentError("there is nothing to zip")
        for part in parts:
            _check_is_dataset(part, "what is zipped")
        return _stage(
            "ZipDataset",
            parts,
            fill(nest, (part._form for part in parts)),
            [item for part in parts for item in part._types],
        )

    def repeat(self, count: _Count | None = None) -> Dataset:
        return self._then("RepeatDataset", int64(-1 if count is None else count))

    def take(self, count: _Count) -> Dataset:
        return self._then("TakeDataset", int64(count))

    def skip(self, count: _Count) -> Dataset:
        return self._then("SkipDataset", int64(count))

    def shard(self, num_shards: _Count, index: _Count) -> Dataset:
        """In each epoch the shards have each element once, wherever they are iterated."""
        part = self._then("ShardDataset", int64(num_shards), int64(index), _partitions=True)
        if isinstance(num_shards, Value) or isinstance(index, Value):
            part._lineage = replace(self._lineage, has_fed_shard=True)
        else:
            check_shard(num_shards, index)
            part._lineage = self._lineage.of_shard((num_shards, index))
        return part

    def enumerate(self, start: _Count = 0) -> Dataset:
        first = value_in(home_of([self._handle]), int64(start))
        return Dataset.zip(Dataset.range(first, 2**63 - 1), self)

    def concatenate(self, dataset: Dataset) -> Dataset:
        _check_is_dataset(dataset, "what is concatenated")
        if self._form != dataset._form:
            forms = f"{describe(self._form)} and {describe(dataset._form)}"
            raise InvalidArgumentError(f"the datasets differ in structure: {forms}")
        types = _shapes.covering(self._types, dataset._types)
        return self._then("ConcatenateDataset", dataset, types=types)

    def shuffle(
        self, buffer_size: _Count, seed: int | None = None, reshuffle_each_iteration: bool = True
    ) -> Dataset:
        """A seed gives the order that it does in TensorFlow."""
        seeds = (0, 0) if seed is None else (_GRAPH_SEED, seed % (2**31 - 1))
        inputs = map(int64, (buffer_size, *seeds))
        reshuffles = bool(reshuffle_each_iteration)
        # The key alone seeds a fixed order, so that a Session gives the same one.
        history = History(random_seeds() if seed is None and reshuffles else None)
        return self._remembering(
            history, "ShuffleDataset", *inputs, reshuffle_each_iteration=reshuffles
        )

    def cache(self, filename: str | os.PathLike[str] = "") -> Dataset:
        """In memory, or in a file that later processes read too."""
        return self._remembering(History(), "CacheDataset", os.fspath(filename))

    def unique(self) -> Dataset:
        return self._then("UniqueDataset")

    def prefetch(self, buffer_size: _Count) -> Dataset:
        return self._then("PrefetchDataset", int64(buffer_size))

    def ignore_errors(self) -> Dataset:
        return self._then("IgnoreErrorsDataset")

    def with_options(self, **passes: bool) -> Dataset:
        """Turns passes on or off for the whole pipeline: `with_options(vectorize=False)`."""
        for name in passes:
            optimize(Graph(), name)  # refuses a name that no pass has
        return self._then(
            "OptionsDataset",
            serialized_options=b"",
            _enabled_passes=[name for name, is_on in passes.items() if is_on],
            _disabled_passes=[name for name, is_on in passes.items() if not is_on],
        )

    def batch(
        self,
        batch_size: _Count,
        drop_remainder: bool = False,
        num_parallel_calls: _Count | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        types = _shapes.batched(self._types, batch_size, drop_remainder)
        if num_parallel_calls is None:
            return self._then("BatchDatasetV2", int64(batch_size), drop_remainder, types=types)
        inputs = int64(batch_size), int64(num_parallel_calls), drop_remainder
        return self._then(
            "ParallelBatchDataset", *inputs, types=types, deterministic=_order(deterministic)
        )

    def padded_batch(
        self,
        batch_size: _Count,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Shapes and values have the element's structure. One value may stand for all."""
        if padded_shapes is not None:
            padded_shapes = per_component(self._form, padded_shapes, "padded_shapes")
        types = _shapes.padded(self._types, padded_shapes)
        shapes = [int64([-1 if dim is None else dim for dim in item.shape or ()]) for item in types]
        if isinstance(padding_values, tuple | Mapping):
            given = per_component(self._form, padding_values, "padding_values")
        else:
            given = [padding_values] * len(types)
        paddings = [
            Typed(zero_of(dtype) if value is None else value, dtype)
            for value, (dtype, _) in zip(given, types, strict=True)
        ]
        inputs = int64(batch_size), *shapes, *paddings, drop_remainder
        types = _shapes.batched(types, batch_size, drop_remainder)
        return self._then("PaddedBatchDatasetV2", *inputs, types=types, N=len(types))

    def unbatch(self) -> Dataset:
        return self._then("UnbatchDataset", types=_shapes.rows_of(self._types))

    def rebatch(self, batch_size: int | Sequence[int], drop_remainder: bool = False) -> Dataset:
        """Several sizes are used in turn."""
        sizes = np.atleast_1d(batch_size).tolist()
        is_always_full = drop_remainder and len(set(sizes)) == 1
        types = _shapes.batched(_shapes.rows_of(self._types), min(sizes, default=0), is_always_full)
        return self._then("RebatchDatasetV2", int64(sizes), drop_remainder, types=types)

    def filter(self, predicate: _Function) -> Dataset:
        return self._tested("FilterDataset", predicate)

    def take_while(self, predicate: _Function) -> Dataset:
        return self._tested("TakeWhileDataset", predicate)

    def map(
        self,
        map_func: _Function,
        num_parallel_calls: _Count | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        form, types = None, []

        def compute(arguments: list[Value]) -> list[Value]:
            nonlocal form, types
            result = self._call(map_func, arguments)
            result = tuple(result) if isinstance(result, list) else result
            values = values_of(result, "a map function's result")
            form, types = form_of(result), types_of(values)
            return values

        function, captures, source = self._traced("map", compute)
        inputs = [source, *captures]
        attrs: dict[str, Any] = {"f": function, "preserve_cardinality": True}
        if num_parallel_calls is None:
            return _stage("MapDataset", inputs, form, types, **attrs)
        attrs["deterministic"] = _order(deterministic)
        return _stage(
            "ParallelMapDatasetV2", [*inputs, int64(num_parallel_calls)], form, types, **attrs
        )

    def flat_map(self, map_func: _Function) -> Dataset:
        return self._expanded("FlatMapDataset", map_func)

    def interleave(
        self,
        map_func: _Function,
        cycle_length: _Count | None = None,
        block_length: _Count | None = None,
        num_parallel_calls: _Count | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        cycle = AUTOTUNE if cycle_length is None else cycle_length
        block = 1 if block_length is None else block_length
        if num_parallel_calls is None:
            return self._expanded("InterleaveDataset", map_func, cycle, block)
        counts = cycle, block, AUTOTUNE, AUTOTUNE, num_parallel_calls
        return self._expanded(
            "ParallelInterleaveDatasetV4", map_func, *counts, deterministic=_order(deterministic)
        )

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        return transformation_func(self)

    def make_iterator(self) -> tuple[Node, Any]:
        """Adds an iterator to `graph`, for use in a Session.

        Returns the node to run first, and the Values that give one element in each run.
        """
        for callback in self._lineage.callbacks:
            keep(callback)  # the graph may outlive this dataset
        scope, attrs = self.graph._scope, type_attrs(self._types)
        [iterator] = add_node(scope, "IteratorV2", [], attrs).outputs
        initializer = add_node(scope, "MakeIterator", [self._handle, iterator])
        return initializer, fill(self._form, add("IteratorGetNext", [iterator], **attrs))

    def elements(self, feeds: Mapping[Any, Any] | None = None, passes: str = "default") -> Elements:
        lineage = self._lineage
        if lineage.has_fed_shard:
            scalars = (np.asarray(x).tobytes() for x in (feeds or {}).values() if np.ndim(x) == 0)
            lineage = lineage.of_shard(tuple(scalars))
        return Elements(self.graph, self._handle.name, feeds or {}, passes, (self._form,), lineage)

    def as_numpy_iterator(self) -> ElementIterator:
        return iter(self)

    def __iter__(self) -> ElementIterator:
        return iter(self._own_elements())

    def __len__(self) -> int:
        return len(self._own_elements())

    def __bool__(self) -> bool:
        return True

    def cardinality(self) -> int:
        """The number of elements, or INFINITE_CARDINALITY or UNKNOWN_CARDINALITY. It reads none."""
        return self._own_elements().cardinality()

    @property
    def element_spec(self) -> Any:
        """An element's tuples and dicts, with an `hr.TensorSpec` for each component."""
        return fill(self._form, (TensorSpec(*item) for item in self._types))

    def to_keras(self) -> Any:
        """As `Elements.to_keras`."""
        return self._own_elements().to_keras()

    def to_torch(
        self,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        drop_remainder: bool = False,
    ) -> Any:
        """As `Elements.to_torch`."""
        elements = self._own_elements()
        return elements.to_torch(rank=rank, world_size=world_size, drop_remainder=drop_remainder)

    def on_dask(
        self, client: Any, num_shards: int | None = None, *, by: ShardBy | None = None
    ) -> ClusterElements:
        """As `Elements.on_dask`."""
        return self._own_elements().on_dask(client, num_shards, by=by)

    def __reduce__(self) -> tuple[Any, ...]:
        lineage = self._lineage.for_copy(random_caches(self.graph, self._handle.node))
        rest = self._handle.name, self._form, self._types, lineage
        return _unpickle, (lineage.pickled_graph(self.graph), *rest)

    def _own_elements(self) -> Elements:
        if self._elements is None:
            self._elements = self.elements()
        return self._elements

    def _then(
        self, op: str, *inputs: Any, types: Sequence[Type] | None = None, **attrs: Any
    ) -> Dataset:
        return _stage(op, [self, *inputs], self._form, types or self._types, **attrs)

    def _remembering(self, history: History, op: str, *inputs: Any, **attrs: Any) -> Dataset:
        key = _native.new_history_key()
        stage = self._then(op, *inputs, **attrs, _history=key)
        stage._lineage = self._lineage.adding(key, history)
        return stage

    def _traced(
        self, name: str, compute: Callable[[list[Value]], list[Value]]
    ) -> tuple[Any, list[Value], Dataset]:
        """A function of the elements, its captures, and this dataset with its callbacks."""
        with collecting() as callbacks:
            function, captures = add_function(home_of([self._handle]), name, self._types, compute)
        source = Dataset(self._handle, self._form, self._types, self._lineage.calling(callbacks))
        return function, captures, source

    def _call(self, function: _Function, arguments: list[Value]) -> Any:
        element = fill(self._form, arguments)
        return function(*element) if type(element) is tuple else function(element)

    def _tested(self, op: str, predicate: _Function) -> Dataset:
        def compute(arguments: list[Value]) -> list[Value]:
            result = value_in(home_of([]), self._call(predicate, arguments))
            if result.dtype != "bool" or result.shape not in ((), None):
                found = f"{result.dtype} of shape {result.shape}"
                raise InvalidArgumentError(f"a predicate must return a scalar bool, not {found}")
            return [result]

        function, captures, source = self._traced("predicate", compute)
        return source._then(op, *captures, predicate=function)

    def _expanded(self, op: str, map_func: _Function, *counts: _Count, **attrs: Any) -> Dataset:
        inner = self

        def compute(arguments: list[Value]) -> list[Value]:
            nonlocal inner
            inner = self._call(map_func, arguments)
            _check_is_dataset(inner, "the function's result")
            return [inner._handle]

        function, captures, source = self._traced("expand", compute)
        inputs = [source, *captures, *map(int64, counts)]
        stage = _stage(op, inputs, inner._form, inner._types, f=function, **attrs)
        stage._lineage = Lineage.joined([inner._lineage, source._lineage])  # it may be a capture
        return stage


def _stage(
    op: str, inputs: Sequence[Any], form: Any, types: Sequence[Type], **attrs: Any
) -> Dataset:
    is_odd = op in ("TensorDataset", "TensorSliceDataset", "PaddedBatchDatasetV2")
    declared = type_attrs(types, "Toutput_types" if is_odd else "output_types")
    lineage = Lineage.joined(item._lineage for item in inputs if isinstance(item, Dataset))
    values = [item._handle if isinstance(item, Dataset) else item for item in inputs]
    return Dataset(add(op, values, **declared, **attrs)[0], form, types, lineage)
