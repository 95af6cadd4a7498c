"""Graphs: loading, inspecting, building, optimizing and saving them."""

from __future__ import annotations

import os
import warnings
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _attrs, _native
from ._arrays import as_array, dtype_name
from ._concrete import as_graph_def
from ._errors import NotFoundError
from ._graph_display import notebook_html, printed_text, refuse_summary
from ._nodes import Node, Value, add_node, result_of

if TYPE_CHECKING:
    from ._session import Session

Name = str | Value | Node
Names = Name | Iterable[Name]
#: By input. None stands for a size that stays open.
Shapes = Mapping[Any, Sequence[int | None]]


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


DEFAULT_SIGNATURE = "serving_default"


class Signature(NamedTuple):
    """The inputs and outputs of a SavedModel's computation or of a concrete function, by name."""

    inputs: dict[str, Value]
    outputs: dict[str, Value | Node]  # a Node has no value, and is run for its effect


class Graph:
    """A graph with its functions. `Graph()` is an empty one to build in; see also `load`."""

    def __init__(self) -> None:
        self._scope = _native.empty_graph()
        self._path: str | None = None  # that it was loaded from
        self._source: _native.Source | None = None  # if that is a SavedModel
        # By id, those of this graph and of the one that it was optimized from.
        self._sessions: weakref.WeakValueDictionary[int, Session] = weakref.WeakValueDictionary()
        #: What each pass did, for a graph that `optimize` returned.
        self.pass_report: list[PassStats] = []
        #: Those of a SavedModel, or the one of a concrete function. Add to them before saving.
        self.signatures: dict[str, Signature] = {}

    @classmethod
    def _wrap(cls, scope: _native.Scope) -> Graph:
        graph = cls()
        graph._scope = scope
        return graph

    def _add_signature(
        self, name: str, inputs: Mapping[str, str], outputs: Mapping[str, str]
    ) -> None:
        def output(tensor: str) -> Value | Node:
            node = self.node(tensor.partition(":")[0])
            return self.value(tensor) if node.outputs else node

        self.signatures[name] = Signature(
            {key: self.value(tensor) for key, tensor in inputs.items()},
            {key: output(tensor) for key, tensor in outputs.items()},
        )

    def _signature_name(self, name: str | None) -> str:
        if name is None:
            name = next(iter(self.signatures)) if len(self.signatures) == 1 else DEFAULT_SIGNATURE
        if name not in self.signatures:
            known = ", ".join(self.signatures) or "none"
            raise NotFoundError(f"no signature is named {name!r}; it has {known}")
        return name

    def _feed_name(self, feed: Name, signature: str | None = None) -> str:
        """A signature's input can be fed by its own name, unless a node has that name."""
        name = name_of(feed)
        if not isinstance(feed, str) or (signature is None and name in self):
            return name
        if signature is not None or DEFAULT_SIGNATURE in self.signatures:
            inputs = self.signature(signature).inputs
            if name in inputs or signature is not None:
                return inputs[name].name if name in inputs else name
        found = {item.inputs[name].name for item in self.signatures.values() if name in item.inputs}
        return found.pop() if len(found) == 1 else name

    def _pinned(self, shapes: Shapes | None, signature: str | None = None) -> _native.Scope:
        if not shapes:
            return self._scope
        if not isinstance(shapes, Mapping):
            raise TypeError(f"shapes map inputs to sizes, and cannot be {type(shapes).__name__}")
        sizes = {
            self._feed_name(key, signature): _attrs.tag("shape", dims)[1]
            for key, dims in shapes.items()
        }
        return self._scope.with_input_shapes(sizes)

    def signature(self, name: str | None = None) -> Signature:
        """By default `serving_default`, or the only one."""
        return self.signatures[self._signature_name(name)]

    @classmethod
    def from_text(cls, text: str) -> Graph:
        """Reads the text of an .hr file, as `to_text()` gives it."""
        refuse_summary(text)
        return cls._wrap(_native.parse(text.encode(), ".hr"))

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
        """Those that an ONNX model declares, in order, and otherwise the placeholders."""
        if self._scope.has_interface():
            return [self.value(name) for name in self._scope.interface()[0]]
        return [node.outputs[0] for node in self.nodes if node.op.startswith("Placeholder")]

    @property
    def outputs(self) -> list[Value]:
        """Those that an ONNX model declares, and otherwise those of nodes that nothing uses."""
        if declared := self._scope.interface()[1]:
            return [self.value(name) for name in declared]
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
        """As .hr, .onnx, .pb, .pbtxt or .dot by the extension, and without one as a SavedModel.

        Variables get the values that a new session starts from; see `Session.save` for others.
        """
        self._warn_of_training()
        if not _native.names_folder(path):
            os.stat(os.path.dirname(path) or ".")  # for Python's own FileNotFoundError
            if self._path and os.path.isdir(self._path):
                _native.check_spares_input(path, self._path)
        _native.save_graph(path, self._scope, self._signature_tensors(), self._source)

    def _warn_of_training(self) -> None:
        for reference in self._sessions.valuerefs():
            session = reference()
            variable = None if session is None else session._changed_variable()
            if variable is not None:
                warnings.warn(
                    f"a session has changed the variable {variable!r}, but Graph.save writes the "
                    "graph as it was before any run; call session.save to keep the new values",
                    stacklevel=3,
                )
                return

    def _signature_tensors(self) -> dict[str, tuple[dict[str, str], dict[str, str]]]:
        def tensors(entries: Mapping[str, Name]) -> dict[str, str]:
            return {key: name_of(item) for key, item in entries.items()}

        return {
            name: (tensors(inputs), tensors(outputs))
            for name, (inputs, outputs) in self.signatures.items()
        }

    def to_graph_def(self) -> bytes:
        """A serialized GraphDef."""
        return self._scope.to_graph_def()

    def to_onnx(self) -> bytes:
        """A serialized ONNX model. One of 2 GiB or more can only be written by `save`."""
        return self._scope.to_onnx()

    def to_text(self) -> str:
        """The text of an .hr file, with every value. Printing cuts large constants short."""
        return self._scope.to_text()

    def __str__(self) -> str:
        return printed_text(self._scope)

    def _repr_html_(self) -> str:
        return notebook_html(self._scope)

    def __repr__(self) -> str:
        return f"<Graph of {len(self)} nodes>"


def check_arguments(graph: Any, passes: Any) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(f"expected a Graph, such as hr.load gives, not {type(graph).__name__}")
    if not isinstance(passes, str):
        raise TypeError(f'passes are a string, such as "default,-cse", not {type(passes).__name__}')


def load(source: Any, tags: str | Iterable[str] = ()) -> Graph:
    """Takes a model's path, a GraphDef, a ModelProto, their bytes, or a concrete function.

    `tags` choose a SavedModel's meta graph: by default `serve`, or the only one.
    """
    if isinstance(source, str | os.PathLike):
        os.stat(source)  # for Python's own FileNotFoundError
        wanted = [tags] if isinstance(tags, str) else list(tags)
        scope, signatures, saved_model = _native.load(source, wanted)
        graph = Graph._wrap(scope)
        graph._path = os.path.abspath(source)
        graph._source = saved_model
        for name, (inputs, outputs) in signatures.items():
            graph._add_signature(name, inputs, outputs)
        return graph
    if tags:
        raise TypeError("tags are for the path of a SavedModel")
    if hasattr(source, "get_concrete_function"):
        raise TypeError("expected a concrete function: call get_concrete_function(...) on this")
    if hasattr(source, "captured_inputs"):
        graph_def, inputs, outputs = as_graph_def(source)
        graph = load(graph_def)
        graph._add_signature(DEFAULT_SIGNATURE, inputs, outputs)
        return graph
    extension = ".onnx" if hasattr(source, "opset_import") else ".pb"
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    if not isinstance(source, bytes | bytearray | memoryview):
        kind = type(source).__name__
        raise TypeError(f"expected a path, bytes, a GraphDef or a ModelProto, not {kind}")
    return Graph._wrap(_native.parse(bytes(source), extension))


def optimize(
    graph: Graph,
    passes: str = "default",
    *,
    fetches: Names = (),
    feeds: Names = (),
    targets: Names = (),
    signature: str | None = None,
    shapes: Shapes | None = None,
) -> Graph:
    """A new graph: what `fetches` and `targets` need, or else a signature or the sinks, optimized.

    Feeds become placeholders, which `shapes` can pin. Feeds, fetches and targets keep their names.
    """
    check_arguments(graph, passes)
    fetches, targets = names_of(fetches), names_of(targets)
    feeds = [graph._feed_name(feed, signature) for feed in names_of(feeds)]
    source = graph._pinned(shapes, signature)
    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}
    if signature is not None or (graph.signatures and not fetches and not targets):
        signature = graph._signature_name(signature)
        chosen = graph.signatures[signature]
        inputs = {key: value.name for key, value in chosen.inputs.items()}
        outputs = {key: value.name for key, value in chosen.outputs.items()}
        for value in chosen.inputs.values():
            is_fed = any(graph.value(feed).name == value.name for feed in feeds)
            if not is_fed and value.node.op != "PlaceholderWithDefault":
                feeds.append(value.name)
        for output in chosen.outputs.values():
            (fetches if isinstance(output, Value) else targets).append(output.name)
    scope, rows = _native.optimize(source, feeds, fetches, targets, passes)
    result = Graph._wrap(scope)
    result._source = graph._source.for_derived_graph() if graph._source else None
    result._sessions = graph._sessions.copy()
    if signature is not None:
        kept = {key: name for key, name in inputs.items() if name.partition(":")[0] in result}
        result._add_signature(signature, kept, outputs)
    result.pass_report = [PassStats(*row) for row in rows]
    return result
