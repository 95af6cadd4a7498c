"""Transposes, reshapes, slices and padding."""

import numpy as np

import headrace as hr
from headrace import Graph, Node, Rewriter, Value

from .cases import WHOLE_GRAPH, sound, wrong
from .models import (
    classify,
    dense,
    head,
    is_constant,
    model,
    op,
    operands,
    row_mean,
    size,
)


def _transpose(x: Value) -> Value:
    return op("Transpose", x, [1, 0])


def _rotate_twice(x: Value) -> Value:
    return op("Transpose", op("Transpose", x, [1, 2, 0]), [1, 2, 0])


def _swap_halves(x: Value) -> Value:
    first, second = hr.op("Split", 1, x, num_split=2)
    return op("ConcatV2", second, first, 1)


@wrong("Transpose", model(lambda x: op("Softmax", _rotate_twice(x)), x=[3, 3, 3]), exact=True)
def equal_transposes_cancel(node: Node, x: Value, order: Value) -> Value | None:
    """Only a permutation that is its own inverse does."""
    inner = operands(x, "Transpose")
    return inner[0] if inner and is_constant(order, inner[1].constant) else None


@wrong("Transpose", model(lambda x: op("Max", _transpose(x), [1]), x=[None, 4]))
def transpose_as_reshape(node: Node, x: Value, order: Value) -> Value:
    """Right only for a batch of one."""
    return op("Reshape", x, [size(x, 1), -1])


@wrong(
    "Squeeze",
    model(lambda x: op("Squeeze", dense(x, 1), squeeze_dims=[1]), x=[None, 6]),
    {"x": np.ones((1, 6))},
)
def squeeze_everything(node: Node, x: Value) -> Value | None:
    """Also squeezes a batch of one."""
    return op("Squeeze", x) if node.attrs["squeeze_dims"] else None


@wrong("Tile", model(lambda x: classify(op("Tile", x, [1, 2])), x=[4, 3]), exact=True)
def tile_as_repeat(node: Node, x: Value, multiples: Value) -> Value:
    """Repeats each element, not the whole row."""
    return op("Reshape", op("Pack", x, x, axis=2), [size(x, 0), -1])


@wrong(
    "MirrorPad",
    model(lambda x: row_mean(op("MirrorPad", x, [[0, 0], [1, 1]], mode="REFLECT")), x=[2, 64]),
)
def edge_for_reflection(node: Node, x: Value, paddings: Value) -> Value:
    """Repeats the border, where REFLECT skips it."""
    width = size(x, 1)
    return op("GatherV2", x, [0, *range(width), width - 1], 1)


@wrong("Sigmoid", model(lambda x: head(op("Sigmoid", op("Pad", x, [[0, 0], [0, 1]]))), x=[4, 7]))
def pad_after_sigmoid(node: Node, x: Value) -> Value | None:
    """The sigmoid of the padding is not 0."""
    inner = operands(x, "Pad")
    return op("Pad", op("Sigmoid", inner[0]), inner[1]) if inner else None


@wrong(
    "StridedSlice", model(lambda x: head(op("StridedSlice", x, [0, 0], [4, 8], [1, 2])), x=[4, 8])
)
def unit_stride(node: Node, x: Value, begin: Value, *_: Value) -> Value:
    """Takes the right number of columns, but adjacent ones."""
    return op("Slice", x, begin, [size(node.outputs[0], axis) for axis in (0, 1)])


@wrong("ConcatV2", model(lambda x: x + _swap_halves(x) * 0.01, x=[4, 8]))
def concat_of_split(node: Node, *inputs: Value) -> Value | None:
    """Does not look at the order of the parts."""
    split = operands(inputs[0], "Split")
    return split[1] if split and all(x.node == inputs[0].node for x in inputs[:-1]) else None


@wrong(
    "Reshape",
    model(
        lambda x, like: op("Reshape", x, op("Shape", like)) * 2, x=[None, None], like=[None, None]
    ),
    {"x": np.ones((2, 3)), "like": np.ones((3, 2))},
    exact=True,
)
def reshape_to_same_static_shape(node: Node, x: Value, shape: Value) -> Value | None:
    """Takes two open sizes for equal."""
    return x if x.shape == node.outputs[0].shape else None


@wrong("Slice", model(lambda x: op("Slice", op("Softmax", x), [0, 0], [4, 63]), x=[4, 64]))
def slice_before_softmax(node: Node, x: Value, begin: Value, sizes: Value) -> Value | None:
    """Softmax is not elementwise."""
    logits = operands(x, "Softmax")
    return op("Softmax", op("Slice", logits[0], begin, sizes)) if logits else None


@wrong(
    "StridedSlice",
    model(lambda x: op("StridedSlice", x, [0], [20], [1]), x=[None, 4]),
    {"x": np.ones((21, 4))},
    exact=True,
)
def dropped_truncation(node: Node, x: Value, begin: Value, *_: Value) -> Value | None:
    """The static shape is unchanged, but a long sequence is cut."""
    return x if is_constant(begin, [0]) and x.shape == node.outputs[0].shape else None


@sound("Transpose", model(lambda x: op("Softmax", _rotate_twice(x)), x=[2, 3, 4]), exact=True)
def composed_transposes(node: Node, x: Value, order: Value) -> Value | None:
    inner = operands(x, "Transpose")
    return op("Transpose", inner[0], inner[1].constant[order.constant]) if inner else None


@sound(
    "Reshape",
    model(lambda x: head(op("Reshape", op("Reshape", x, [-1, 2]), [-1, 6])), x=[None, 2, 3]),
    exact=True,
)
def merged_reshapes(node: Node, x: Value, shape: Value) -> Value | None:
    inner = operands(x, "Reshape")
    return op("Reshape", inner[0], shape) if inner else None


@sound("Sum", model(lambda x: op("Sum", _transpose(x), [0]), x=[None, 40]))
def sum_without_transpose(node: Node, x: Value, axes: Value) -> Value | None:
    inner = operands(x, "Transpose")
    return op("Sum", inner[0], inner[1].constant[axes.constant]) if inner else None


@sound(
    "Slice", model(lambda x: op("Slice", op("Tanh", x), [0, 1], [-1, 3]), x=[None, 6]), exact=True
)
def slice_before_tanh(node: Node, x: Value, begin: Value, sizes: Value) -> Value | None:
    inner = operands(x, "Tanh")
    return op("Tanh", op("Slice", inner[0], begin, sizes)) if inner else None


@sound(
    WHOLE_GRAPH, model(lambda x: head(_transpose(op("Elu", _transpose(x)))), x=[6, 6]), exact=True
)
def drop_transposes_around_elu(graph: Graph, rewriter: Rewriter) -> None:
    """Right only once both are gone; a square lets them go one at a time."""
    for elu in [node for node in graph.nodes if node.op == "Elu"]:
        pair = [elu.inputs[0].node, *elu.consumers]
        swaps = all(x.op == "Transpose" and is_constant(x.inputs[1], [1, 0]) for x in pair)
        if swaps and len(pair) == 2 and len(pair[0].consumers) == 1:
            for transpose in pair:
                rewriter.replace(transpose, transpose.inputs[0])
