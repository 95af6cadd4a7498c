"""Turns a tf.data.Dataset into Elements."""

import re
from dataclasses import dataclass, field
from typing import Any

from ... import _native
from ..._errors import UnimplementedError
from ..._graph import Graph, load
from .._callbacks import Callback
from .._elements import Elements
from .._history import Lineage
from .._specs import form_and_specs
from .._stages import stages_with_history
from .._variables import VariableLink
from .definition import OUTPUT, Definition
from .delegation import delegate_ops, read_from, stages_to_delegate
from .history import shared_histories
from .large_arrays import replace_stand_ins, without_large_arrays
from .module import may_be_random, stand_in, tensorflow
from .python_calls import adopt_python_calls
from .variables import find_variables


@dataclass
class _Imported:
    graph: Graph
    callbacks: list[Callback] = field(default_factory=list)
    variables: list[VariableLink] = field(default_factory=list)


def _serialized(dataset: Any) -> bytes:
    return bytes(dataset._as_serialized_graph().numpy())


def _all_in_tensorflow(dataset: Any, reason: str) -> _Imported:
    tf = tensorflow()
    declared = stand_in(dataset._flat_structure, cardinality=0)
    definition = Definition(
        _serialized(tf.data.experimental.from_variant(declared, dataset.element_spec))
    )
    last = definition.nodes[definition.nodes[OUTPUT].input[0]]
    callback = read_from(
        last, dataset._variant_tensor, f"all stages (for {reason})", may_be_random(dataset)
    )
    return _Imported(load(definition.part()), [callback])


def _holds_foreign_state(graph: Graph) -> bool:
    """A mutable table is serialized as a copy, and most other resources by their mere names."""
    stages = (node for node in graph.nodes if _native.history_key(node._handle))
    known = {stage.inputs[-1].node.name for stage in stages}
    return any(
        "Mutable" in node.op
        or (node.op == "Const" and node.outputs[0].dtype == "resource" and node.name not in known)
        for node in graph.nodes
    )


def _has_file_cache(graph: Graph) -> bool:
    caches = (node for node in graph.nodes if node.op.startswith("CacheDataset"))
    return any(cache.inputs[1].constant != b"" for cache in caches)


def _imported(dataset: Any, refused_ops: set[str], shares: bool = True) -> _Imported:
    tf = tensorflow()
    twin = without_large_arrays(dataset) if shares else None
    try:
        serialized = _serialized(dataset if twin is None else twin)
    except tf.errors.OpError:
        serialized = b""
    if not serialized:
        return _all_in_tensorflow(dataset, "state or arrays that it cannot serialize")
    graph = load(serialized)
    if _holds_foreign_state(graph):
        return _all_in_tensorflow(dataset, "a mutable table or another resource")
    missing = {*graph.unsupported_ops, *refused_ops}
    needs_a_look = "VarHandleOp" in graph.op_counts or _has_file_cache(graph)
    if twin is None and not missing and not needs_a_look:
        return _Imported(graph)

    definition, callbacks = Definition(serialized), []
    for stage, reason in stages_to_delegate(definition, missing):
        if twin is not None:
            return _imported(dataset, refused_ops, shares=False)
        if any(node.op == "VarHandleOp" for node in definition.upstream(stage.name)):
            return _all_in_tensorflow(dataset, reason)  # or that part would read a copy
        variant = tf.raw_ops.DatasetFromGraph(graph_def=definition.part(stage.name))
        label = f"the stages up to {stage.op} (for {reason})"
        callbacks.append(read_from(stage, variant, label, definition.is_random(stage.name)))
    variables = find_variables(definition, dataset)
    if variables is None:
        return _all_in_tensorflow(dataset, "a variable in a captured dataset")
    callbacks += delegate_ops(definition, missing) + adopt_python_calls(definition)
    arrays = {} if twin is None else replace_stand_ins(definition, dataset)
    graph = Graph._wrap(_native.with_arrays(load(definition.part())._scope, arrays))
    return _Imported(graph, callbacks, [variable.linked_to(graph) for variable in variables])


def from_tf(dataset: Any, passes: str = "default") -> Elements:
    """Runs a `tf.data.Dataset` here, yielding what its `as_numpy_iterator()` would.

    TensorFlow runs any part that we cannot, and `Elements.profile` shows which.
    """
    if not hasattr(dataset, "_as_serialized_graph"):
        raise TypeError(f"expected a tf.data.Dataset, not {type(dataset).__name__}")
    if not hasattr(dataset._variant_tensor, "numpy"):
        raise UnimplementedError("from_tf needs eager mode; for a tf.Graph, use from_graph")
    form = form_and_specs(dataset.element_spec)
    refused_ops: set[str] = set()
    while True:
        imported = _imported(dataset, refused_ops)
        lineage = Lineage(
            shared_histories(dataset, stages_with_history(imported.graph.node(OUTPUT))),
            callbacks=tuple(imported.callbacks),
            variables=tuple(imported.variables),
        )
        try:
            return Elements(imported.graph, OUTPUT, {}, passes, form, lineage)
        except UnimplementedError as error:
            # We have the op, but not for this dtype or attribute.
            ops = re.findall(r"node '[^']*' \((\w+)\)", str(error))[-1:]
            if refused_ops.issuperset(ops):
                raise
            refused_ops.update(ops)
