"""Graphs: loading, inspecting, building, optimizing and saving them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from . import _native
from ._arrays import as_array, dtype_name
from ._nodes import Node, Value, add_node, result_of

Name = str | Value | Node
Names = Name | Iterable[Name]


def name_of(item: Name) -> str:
    if isinstance(item, Value | Node):
        return item.name
    if not isinstance(item, str):
        raise TypeError(f"expected a name, a Value or a Node, not {type(item).__name__}")
    return item


def names_of(items: Names) -> list[str]:
    return [name_of(item) for item in ([items] if isinstance(items, Name) else items)]


class PassStats(NamedTuple):
    name: str
    runs: int
    rewrites: int
    seconds: float


class Graph:
    """A graph with its functions. `Graph()` is an empty one to build in; see also `load`."""

    def __init__(self) -> None:
        self._scope = _native.empty_graph()
        #: What each pass did, for a graph that `optimize` returned.
        self.pass_report: list[PassStats] = []

    @classmethod
    def _wrap(cls, scope: _native.Scope) -> Graph:
        graph = cls()
        graph._scope = scope
        return graph

    @classmethod
    def from_text(cls, text: str) -> Graph:
        """Reads the text of an .hr file, which is what `str(graph)` gives."""
        return cls._wrap(_native.parse(text.encode(), True))

    @property
    def nodes(self) -> list[Node]:
        """Producers before their consumers."""
        return [Node(handle) for handle in self._scope.nodes()]

    @property
    def functions(self) -> dict[str, list[Node]]:
        """The nodes of each function."""
        return {name: list(map(Node, body)) for name, body in self._scope.functions().items()}

    @property
    def inputs(self) -> list[Value]:
        """The placeholders."""
        return [node.outputs[0] for node in self.nodes if node.op.startswith("Placeholder")]

    @property
    def outputs(self) -> list[Value]:
        """The outputs of the nodes that nothing uses, which are likely what the graph is for."""
        return [value for sink in self._scope.sinks() for value in Node(sink).outputs]

    @property
    def op_counts(self) -> Counter[str]:
        """Over the main graph and the functions."""
        inner = [node.op for body in self.functions.values() for node in body]
        counts = Counter(op for op in inner if op not in ("_Arg", "_Retval", "_Target"))
        return counts + Counter(node.op for node in self.nodes)

    @property
    def unsupported_ops(self) -> list[str]:
        return self._scope.unsupported_ops()

    def node(self, name: str) -> Node:
        return Node(self._scope.node(name))

    def value(self, name: str) -> Value:
        """Looks up "node" or "node:port"."""
        return Value(*self._scope.value(name))

    def __contains__(self, name: str) -> bool:
        return self._scope.contains(name)

    def __len__(self) -> int:
        return self._scope.size()

    def placeholder(
        self, name: str, dtype: Any = "float32", shape: Sequence[int | None] | None = None
    ) -> Value:
        attrs = {"dtype": dtype, "shape": shape}
        return add_node(self._scope, "Placeholder", [], attrs, name).outputs[0]

    def constant(self, value: Any, dtype: Any = None, name: str | None = None) -> Value:
        array = as_array(value, None if dtype is None else dtype_name(dtype), "the constant")
        return add_node(self._scope, "Const", [], {"value": array}, name).outputs[0]

    def op(
        self,
        op_name: str,
        /,
        *inputs: Any,
        name: str | None = None,
        after: Iterable[Node | Value] = (),
        **attrs: Any,
    ) -> Any:
        """As `hr.op`, and also for a node with no Value among its inputs."""
        return result_of(add_node(self._scope, op_name, inputs, attrs, name, after))

    def save(self, path: str | os.PathLike[str]) -> None:
        """As .hr, .pb, .pbtxt or .dot, by the extension."""
        os.stat(os.path.dirname(path) or ".")  # for Python's own FileNotFoundError
        self._scope.save(path)

    def to_graph_def(self) -> bytes:
        """A serialized GraphDef."""
        return self._scope.to_graph_def()

    def __str__(self) -> str:
        return self._scope.to_text()

    def __repr__(self) -> str:
        return f"<Graph of {len(self)} nodes>"


def load(source: Any) -> Graph:
    """Takes a path (.pb, .pbtxt, .hr), the bytes of a GraphDef, or a GraphDef message."""
    if isinstance(source, str | os.PathLike):
        os.stat(source)  # for Python's own FileNotFoundError
        return Graph._wrap(_native.load(source))
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    if not isinstance(source, bytes | bytearray | memoryview):
        raise TypeError(f"expected a path, bytes or a GraphDef, not {type(source).__name__}")
    return Graph._wrap(_native.parse(bytes(source), False))


def optimize(
    graph: Graph,
    passes: str = "default",
    *,
    fetches: Names = (),
    feeds: Names = (),
    targets: Names = (),
) -> Graph:
    """A new graph: what `fetches` and `targets` need, or else the sinks, after the passes.

    Feeds become placeholders. Feeds, fetches and targets keep their names.
    """
    scope, rows = _native.optimize(
        graph._scope, names_of(feeds), names_of(fetches), names_of(targets), passes
    )
    result = Graph._wrap(scope)
    result.pass_report = [PassStats(*row) for row in rows]
    return result
