"""Taking a pipeline from TensorFlow, which is never imported here."""

from collections.abc import Iterator
from typing import Any

from .._errors import UnimplementedError
from .._graph import Graph, load
from .._nodes import Node
from ._elements import Elements
from ._history import Lineage
from ._specs import form_of_spec
from ._stages import stages_with_history
from ._tf_history import shared_histories

# What people wrote, for the ops that they would not know by name.
_SOURCES = {
    "EagerPyFunc": "py_function",
    "PyFunc": "numpy_function or from_generator",
    "PyFuncStateless": "numpy_function",
    "GeneratorDataset": "from_generator",
    "HashTableV2": "a captured lookup table",
    "MutableHashTableV2": "a captured lookup table",
    "VarHandleOp": "a captured variable",
}


def _obstacles_in(node: Node) -> Iterator[str]:
    """Those among the ops that we have."""
    if node.op == "VarHandleOp":
        yield node.op  # TensorFlow serializes a copy, which later assignments would miss
    if node.op.startswith("CacheDataset") and node.inputs[1].constant:
        yield f"{node.op} with a file name"


def _obstacles(graph: Graph) -> list[str]:
    nodes = [*graph.nodes, *(node for body in graph.functions.values() for node in body)]
    ops = {*graph.unsupported_ops, *(op for node in nodes for op in _obstacles_in(node))}
    return [f"{op} ({_SOURCES[op]})" if op in _SOURCES else op for op in sorted(ops)]


def from_tf(dataset: Any, passes: str = "default") -> Elements:
    """Runs a `tf.data.Dataset` here, yielding what its `as_numpy_iterator()` would.

    Raises UnimplementedError, naming all that is in the way, if it cannot be run.
    """
    if not hasattr(dataset, "_as_serialized_graph"):
        raise TypeError(f"expected a tf.data.Dataset, not {type(dataset).__name__}")
    serialized = dataset._as_serialized_graph()
    if not hasattr(serialized, "numpy"):
        raise UnimplementedError("from_tf needs eager mode; for a tf.Graph, use from_graph")
    graph = load(serialized.numpy())
    if obstacles := _obstacles(graph):
        raise UnimplementedError(f"this pipeline needs what we lack: {', '.join(obstacles)}")
    lineage = Lineage(shared_histories(dataset, stages_with_history(graph.node("dataset"))))
    return Elements(graph, "dataset", {}, passes, (form_of_spec(dataset.element_spec),), lineage)
