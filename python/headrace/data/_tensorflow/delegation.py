"""Lets TensorFlow run what we lack: one op where that can be done, or else all up to a stage."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from .._callbacks import SOURCE_OP, Callback
from .._cardinality import UNKNOWN_CARDINALITY
from .definition import OUTPUT, Definition, become, declare, producer_of
from .module import as_numpy, tensorflow
from .python_calls import PYTHON_OPS, make_call

_RUNTIME = "TensorFlow"
_HANDLES = {20, 21}  # DT_RESOURCE and DT_VARIANT, which NumPy cannot carry


def _op_def(op: str) -> Any:
    return tensorflow("python.framework.op_def_registry").get(op)


def _attr(node: Any, name: str) -> Any:
    if name in node.attr:
        return node.attr[name]
    return next(attr.default_value for attr in _op_def(node.op).attr if attr.name == name)


def _dtypes_of(node: Any, argument: Any) -> list[int]:
    if argument.type_list_attr:
        return list(_attr(node, argument.type_list_attr).list.type)
    dtype = _attr(node, argument.type_attr).type if argument.type_attr else argument.type
    return [dtype] * (_attr(node, argument.number_attr).i if argument.number_attr else 1)


def _flat_dtypes(node: Any, arguments: Sequence[Any]) -> list[int]:
    return [dtype for argument in arguments for dtype in _dtypes_of(node, argument)]


def _can_run_alone(node: Any) -> bool:
    op_def = _op_def(node.op)
    return (
        op_def is not None
        # Its numbers must start again with each iterator.
        and not any(name in node.attr and node.attr[name].i for name in ("seed", "seed2"))
        and not any("func" in attr.type for attr in op_def.attr)
        and _HANDLES.isdisjoint(_flat_dtypes(node, [*op_def.input_arg, *op_def.output_arg]))
    )


def _delegate_op(function: Any, node: Any) -> Callback:
    tf, op, op_def = tensorflow(), node.op, _op_def(node.op)
    inputs, outputs = (_flat_dtypes(node, side) for side in (op_def.input_arg, op_def.output_arg))
    with tf.Graph().as_default() as graph:
        feeds = [tf.compat.v1.placeholder(dtype) for dtype in inputs]
        attrs = {name: attr for name, attr in node.attr.items() if not name.startswith("_")}
        alone = graph.create_op(op, feeds, list(map(tf.as_dtype, outputs)), attrs=attrs)
    run = tf.compat.v1.Session(graph=graph).make_callable([alone.outputs, alone], feeds)
    callback = Callback(lambda *arrays: run(*arrays)[0], _RUNTIME, op, "seed2" in node.attr)

    ports = [
        f"{node.name}:{argument.name}:{index}"
        for argument in op_def.output_arg
        for index in range(len(_dtypes_of(node, argument)))
    ]
    renamed = {name: f"{node.name}:output:{port}" for port, name in enumerate(ports)}
    for reader in function.node_def:
        reader.input[:] = [renamed.get(name, name) for name in reader.input]
    for result, name in list(function.ret.items()):
        function.ret[result] = renamed.get(name, name)
    make_call(node, callback, inputs, outputs)
    return callback


def delegate_ops(definition: Definition, missing: Collection[str]) -> list[Callback]:
    return [
        _delegate_op(function, node)
        for function in definition.called_by(definition.upstream(OUTPUT)).values()
        for node in function.node_def
        if node.op in missing and node.op not in PYTHON_OPS
    ]


def _as_arrays(element: Any) -> list[Any]:
    return list(map(as_numpy, element))


def read_from(node: Any, variant: Any, label: str, is_random: bool) -> Callback:
    """Turns a stage into a source of the elements that TensorFlow has in its place."""
    tf = tensorflow()
    dtypes, shapes = list(_element_dtypes(node)), list(node.attr["output_shapes"].list.shape)
    specs = tuple(map(tf.TensorSpec, shapes, dtypes))
    dataset = tf.data.experimental.from_variant(variant, specs)
    # A map goes on after an error, as a generator would not.
    callback = Callback(lambda: map(_as_arrays, dataset), _RUNTIME, label, is_random)
    become(node, SOURCE_OP)
    node.attr["token"].s = callback.token.encode()
    if (count := int(dataset.cardinality())) != UNKNOWN_CARDINALITY:
        node.attr["_cardinality"].i = count
    declare(node, dtypes, [spec.shape.as_proto() for spec in specs])
    return callback


def _element_dtypes(node: Any) -> Sequence[int]:
    names = [name for name in ("output_types", "Toutput_types") if name in node.attr]
    return node.attr[names[0]].list.type if names and "Dataset" in node.op else []


def _reason_to_delegate(definition: Definition, node: Any, missing: Collection[str]) -> str | None:
    if node.op in missing:
        return str(node.op)
    for inner in definition.inside([node]):
        if inner.op in missing and inner.op not in PYTHON_OPS and not _can_run_alone(inner):
            return str(inner.op)
    if not node.op.startswith("CacheDataset"):
        return None
    name = b"".join(definition.nodes[node.input[1]].attr["value"].tensor.string_val)
    if name and (
        os.path.exists(name + b".index") or not _HANDLES.isdisjoint(_element_dtypes(node))
    ):
        return "its own cache file"
    return None


def stages_to_delegate(
    definition: Definition, missing: Collection[str]
) -> Iterator[tuple[Any, str]]:
    """The last stages that TensorFlow must run, each with the reason."""
    reasons: dict[str, str | None] = {}
    cuts = {}
    for node in definition.upstream(OUTPUT):  # TensorFlow lists producers first
        passed_on = (reasons[name] for name in map(producer_of, node.input) if name not in cuts)
        reason = _reason_to_delegate(definition, node, missing) or next(
            filter(None, passed_on), None
        )
        reasons[node.name] = reason
        dtypes = _element_dtypes(node)
        is_last = node.name == definition.nodes[OUTPUT].input[0]
        if reason and (is_last or (dtypes and _HANDLES.isdisjoint(dtypes))):
            cuts[node.name] = node, reason
    covered = {
        other.name for name in cuts for other in definition.upstream(name) if other.name != name
    }
    return (cut for name, cut in cuts.items() if name not in covered)
