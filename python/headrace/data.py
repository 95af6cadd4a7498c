"""tf.data pipelines: built here, or taken from TensorFlow."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _native
from ._errors import InvalidArgumentError
from ._graph import Graph, Name, load, name_of, names_of
from ._nodes import Node, Value, constant_in, ports_of
from ._session import Session
from ._structure import flatten, rebuild

__all__ = ["Dataset", "Elements", "from_graph", "from_tf"]

_Ports = list[tuple[_native.Node, int]]


class _ElementIterator(Iterator[Any]):
    """Not a generator, which an error would end."""

    def __init__(self, native: _native.ElementIterator, structure: Any) -> None:
        self._next = native.next
        self._structure = structure
        self._is_nested = isinstance(structure, tuple | Mapping)

    def __next__(self) -> Any:
        components = self._next()
        if components is None:
            raise StopIteration
        if self._is_nested:
            return rebuild(self._structure, iter(components))
        return components[0] if len(components) == 1 else tuple(components)


class Elements:
    """An optimized pipeline. Each iteration starts afresh and yields NumPy values."""

    def __init__(
        self, graph: Graph, dataset: str, feeds: Mapping[Any, Any], passes: str, structure: Any
    ) -> None:
        session = Session(graph, passes)._current()
        self._step = session.prepare(names_of(feeds), [dataset], [], False)
        self._feeds = list(feeds.values())
        self._structure = structure

    def __iter__(self) -> Iterator[Any]:
        return _ElementIterator(self._step.iterate(*self._feeds), self._structure)


def from_graph(
    graph: Graph,
    dataset: Name = "dataset",
    feeds: Mapping[Any, Any] | None = None,
    passes: str = "default",
) -> Elements:
    """The elements of a dataset in a graph; by default, of a dataset that TensorFlow serialized.

    A graph does not record tuples and dicts, so an element of several components is a flat tuple.
    """
    return Elements(graph, name_of(dataset), feeds or {}, passes, None)


def from_tf(dataset: Any, passes: str = "default") -> Elements:
    """Runs a `tf.data.Dataset` here, yielding what its `as_numpy_iterator()` would."""
    if not hasattr(dataset, "_as_serialized_graph"):
        raise TypeError(f"expected a tf.data.Dataset, not {type(dataset).__name__}")
    for spec in flatten(dataset.element_spec):
        if type(spec).__name__ != "TensorSpec":
            raise InvalidArgumentError(f"only dense tensors are supported, not {spec}")
    graph = load(dataset._as_serialized_graph().numpy())
    return Elements(graph, "dataset", {}, passes, dataset.element_spec)


class Dataset:
    """A pipeline, with the methods and meanings of `tf.data.Dataset`.

    A function is called once, on Values, when its stage is added. Iterating uses `default` passes.
    """

    def __init__(self, graph: Graph, handle: _native.Dataset, structure: Any) -> None:
        #: The graph that holds this pipeline, and any that share its source.
        self.graph = graph
        self._handle = handle
        self._structure = structure

    @classmethod
    def _from_source(
        cls, make: Callable[[_native.Scope, _Ports], _native.Dataset], tensors: Any
    ) -> Dataset:
        leaves = flatten(tensors)
        scopes = (leaf._handle.scope for leaf in leaves if isinstance(leaf, Value))
        scope = next(scopes, None) or _native.empty_graph()
        values = [constant_in(scope, leaf) for leaf in leaves]
        return cls(
            Graph._wrap(scope), make(scope, ports_of(values)), rebuild(tensors, iter(values))
        )

    @classmethod
    def from_tensors(cls, tensors: Any) -> Dataset:
        """One element. Tuples and dicts give it components; these may be Values of a Graph."""
        return cls._from_source(_native.Dataset.from_tensors, tensors)

    @classmethod
    def from_tensor_slices(cls, tensors: Any) -> Dataset:
        """One element for each row."""
        return cls._from_source(_native.Dataset.from_tensor_slices, tensors)

    @classmethod
    def range(cls, *bounds: int) -> Dataset:
        """int64 scalars, from the arguments of Python's `range`."""
        span, graph = builtins.range(*bounds), Graph()
        return cls(
            graph, _native.Dataset.range(graph._scope, span.start, span.stop, span.step), None
        )

    def repeat(self, count: int | None = None) -> Dataset:
        return self._then(self._handle.repeat(-1 if count is None else count))

    def take(self, count: int) -> Dataset:
        return self._then(self._handle.take(count))

    def batch(self, batch_size: int, drop_remainder: bool = False) -> Dataset:
        return self._then(self._handle.batch(batch_size, drop_remainder))

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        def trace(ports: _Ports) -> _Ports:
            return ports_of([constant_in(ports[0][0].scope, self._call(predicate, ports))])

        return self._then(self._handle.filter(trace))

    def map(self, function: Callable[..., Any]) -> Dataset:
        structure = None

        def trace(ports: _Ports) -> _Ports:
            nonlocal structure
            result = self._call(function, ports)
            structure = tuple(result) if isinstance(result, list) else result
            if structure is None or not flatten(structure):
                raise InvalidArgumentError("a map function must return something")
            return ports_of(constant_in(ports[0][0].scope, leaf) for leaf in flatten(structure))

        handle = self._handle.map(trace)
        return Dataset(self.graph, handle, structure)

    def make_iterator(self) -> tuple[Node, Any]:
        """Adds an iterator to `graph`, for use in a Session.

        Returns the node to run first, and the Values that give one element in each run.
        """
        initializer, ports = self._handle.make_iterator()
        return Node(initializer), self._element(ports)

    def elements(self, feeds: Mapping[Any, Any] | None = None, passes: str = "default") -> Elements:
        return Elements(
            self.graph, self._handle.handle().name, feeds or {}, passes, self._structure
        )

    def __iter__(self) -> Iterator[Any]:
        return iter(self.elements())

    def _then(self, handle: _native.Dataset) -> Dataset:
        return Dataset(self.graph, handle, self._structure)

    def _element(self, ports: _Ports) -> Any:
        return rebuild(self._structure, (Value(*port) for port in ports))

    def _call(self, function: Callable[..., Any], ports: _Ports) -> Any:
        element = self._element(ports)
        return function(*element) if type(element) is tuple else function(element)
