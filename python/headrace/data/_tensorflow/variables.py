"""Finds TensorFlow's variables behind the copies that it serializes with a pipeline."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._graph import Graph
from .._variables import VariableLink
from .definition import OUTPUT, Definition, functions_named_by, producer_of
from .module import ancestors, captures_of, tensorflow

_RANDOM_NAME = re.compile(r'name="[^"]*(seed_generator_state|StateVar)')
_READING_OPS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd")


class TensorFlowVariable:
    def __init__(self, handle: Any, dtype: int) -> None:
        self._handle, self._dtype = handle, tensorflow().as_dtype(dtype)
        self._value: Any = None
        self.node = ""  # that makes our copy
        self.is_written = False

    def read(self) -> Any:
        tensor = tensorflow().raw_ops.ReadVariableOp(resource=self._handle, dtype=self._dtype)
        value = np.asarray(tensor._numpy())
        # The last value is still held, so TensorFlow would have written a new one elsewhere.
        is_known = self._value is not None and (
            value.ctypes.data == self._value.ctypes.data or np.array_equal(value, self._value)
        )
        if not is_known:
            self._value = value
        return self._value

    def write(self, value: Any) -> None:
        tf = tensorflow()
        tf.raw_ops.AssignVariableOp(resource=self._handle, value=tf.constant(value, self._dtype))

    def linked_to(self, graph: Graph) -> VariableLink:
        handle = graph.value(self.node)
        feed = graph.placeholder(f"{self.node}/value", self._dtype.name)
        assign = graph.op("AssignVariableOp", handle, feed)
        fetch = graph.op("ReadVariableOp", handle, dtype=self._dtype.name)
        if not self.is_written:
            return VariableLink(self, self.node, feed.name, assign.name, None)
        is_random = _RANDOM_NAME.search(repr(self._handle)) is not None and self._dtype.is_integer
        return VariableLink(self, self.node, feed.name, assign.name, fetch.name, is_random)


def _is_variable(tensor: Any) -> bool:
    tf = tensorflow()
    return tensor.dtype == tf.resource and bool(tf.raw_ops.VarIsInitializedOp(resource=tensor))


def _copies_given_to(stage: Any, nodes: dict[str, Any]) -> Iterator[Any]:
    for name in stage.input:
        node = nodes[producer_of(name)]
        if (
            node.op == "Identity"
            and (copy := nodes[producer_of(node.input[0])]).op == "VarHandleOp"
        ):
            yield copy


def _may_write(node: Any) -> bool:
    return node.op not in _READING_OPS and node.op.startswith(
        ("Assign", "Resource", "Rng", "Stateful")
    )


def find_variables(definition: Definition, dataset: Any) -> list[TensorFlowVariable] | None:
    """Gives all copies of one variable one name. None if a variable cannot be found."""
    nodes = definition.nodes
    stages = {
        frozenset(item.function.name.decode() for item in stage._functions()): stage
        for stage in ancestors(dataset)
    }
    found: dict[int, TensorFlowVariable] = {}
    for node in definition.upstream(OUTPUT):
        if not (copies := list(_copies_given_to(node, nodes))):
            continue
        stage = stages.get(frozenset(functions_named_by(node)))
        handles = [] if stage is None else list(filter(_is_variable, captures_of(stage)))
        if len(handles) != len(copies):
            return None
        for copy, handle in zip(copies, handles, strict=True):
            variable = found.setdefault(
                id(handle), TensorFlowVariable(handle, copy.attr["dtype"].type)
            )
            variable.node = variable.node or copy.name
            variable.is_written |= any(map(_may_write, definition.inside([node])))
            copy.attr["shared_name"].s = variable.node.encode()
    return list(found.values())
