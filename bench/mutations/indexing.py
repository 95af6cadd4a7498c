"""Gathers, scatters, labels and masks."""

import numpy as np

import headrace as hr
from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    head,
    is_constant,
    model,
    op,
    operands,
    row_sum,
    size,
    weights,
)


def _embed(ids: Value, rows: int) -> Value:
    return op("GatherV2", weights(rows, 4) * rows**0.5, ids, 0)


def _attend(x: Value, mask: Value) -> Value:
    scores = op("MatMul", x, x, transpose_b=True) / 3
    return head(op("Softmax", scores + (1 - mask.astype("float32")) * -1e9) @ x)


def _one_hot(ids: Value, depth: int) -> Value:
    return op("OneHot", ids, depth, 1.0, 0.0)


def _cross_entropy(logits: Value, labels: Value) -> Value:
    return op("Mean", hr.op("SoftmaxCrossEntropyWithLogits", logits, labels)[0], [0])


@wrong(
    "GatherV2",
    model(lambda ids: head(_embed(ids, 300)), ids=("int32", [None])),
    {"ids": 280},
    exact=True,
)
def byte_ids(node: Node, table: Value, ids: Value, axis: Value) -> Value | None:
    """Stores ids in a byte, though the table has more than 256 rows."""
    if ids.node.op == "Cast":
        return None
    return op("GatherV2", table, ids.astype("uint8").astype("int32"), axis)


@wrong(
    "MatMul",
    model(lambda ids: op("Tanh", _one_hot(ids, 10) @ weights(10, 4)), ids=("int32", [6])),
    {"ids": -1},
)
def one_hot_as_gather(node: Node, x: Value, table: Value) -> Value | None:
    """OneHot gives zeros for the padding id -1."""
    hot = operands(x, "OneHot")
    return op("GatherV2", table, op("Maximum", hot[0], 0), 0) if hot else None


@wrong(
    "TensorScatterAdd",
    model(lambda x, at, y: op("TensorScatterAdd", x, at, y), x=[50], at=("int32", [3, 1]), y=[3]),
    {"at": 7},
)
def scatter_without_repeats(node: Node, x: Value, at: Value, y: Value) -> Value:
    """Of repeated indices only the last counts."""
    return op("TensorScatterUpdate", x, at, op("GatherNd", x, at) + y)


@wrong(
    "UnsortedSegmentMax",
    model(
        lambda x, ids: op("Tanh", op("UnsortedSegmentMax", x, ids % 2, 2)),
        x=[24],
        ids=("int32", [24]),
    ),
    {"ids": 0, "x": 1},
)
def empty_segment(node: Node, x: Value, ids: Value, count: Value) -> Value:
    """Gives 0 for a segment with no members."""
    member = op("OneHot", ids, count, 1.0, 0.0) > 0
    best = op("Max", op("SelectV2", member, op("ExpandDims", x, 1), -np.inf), [0])
    return op("SelectV2", op("Any", member, [0]), best, 0)


@wrong("AddV2", model(_attend, x=[5, 6], mask=("bool", [1, 5])), {"mask": [1, 1, 1, 0, 0]})
def dropped_attention_mask(node: Node, scores: Value, bias: Value) -> Value | None:
    """Right only when nothing is padded."""
    return scores if any(is_constant(x, -1e9) for x in operands(bias, "Mul")) else None


@wrong(
    "MatrixBandPart", model(lambda x: op("MatrixBandPart", x, 14, 0) @ weights(16, 4), x=[16, 16])
)
def window_as_causal(node: Node, x: Value, below: Value, above: Value) -> Value:
    """Ignores the window's width, which only one corner exceeds."""
    return x * np.tri(size(x, 0), dtype=np.float32)


@wrong(
    "GatherV2", model(lambda x, ids: head(op("GatherV2", x, ids, 1)), x=[5, 5], ids=("int32", [5]))
)
def gather_first_axis(node: Node, x: Value, ids: Value, axis: Value) -> Value:
    """Ignores the axis."""
    return op("Gather", x, ids)


@wrong(
    "ReverseSequence",
    model(lambda x, n: head(op("ReverseSequence", x, n, seq_dim=1)), x=[3, 4], n=("int32", [3])),
    {"n": [4, 4, 3]},
)
def reverse_whole_rows(node: Node, x: Value, lengths: Value) -> Value:
    """Ignores the lengths."""
    return op("ReverseV2", x, [1])


@wrong(
    "InTopKV2",
    model(lambda x, labels: op("InTopKV2", x, labels, 1), x=[4, 5], labels=("int32", [4])),
    {"x": 0, "labels": 2},
    exact=True,
)
def top_one_by_argmax(node: Node, x: Value, labels: Value, k: Value) -> Value:
    """InTopK accepts every class that ties for the top."""
    return op("Equal", op("ArgMax", x, 1, output_type="int32"), labels)


@wrong(
    "Mean",
    model(
        lambda x, ids: _cross_entropy(x, _one_hot(ids, 5) * 0.98 + 0.004),
        x=[4, 5],
        ids=("int32", [4]),
    ),
    {"x": [8, 0, 0, 0, 0], "ids": 0},
)
def smoothed_labels_as_hard(node: Node, losses: Value, axes: Value) -> Value | None:
    """Assumes that the labels are one-hot."""
    inner = operands(losses, "SoftmaxCrossEntropyWithLogits")
    if not inner:
        return None
    hard = hr.op("SparseSoftmaxCrossEntropyWithLogits", inner[0], op("ArgMax", inner[1], 1))
    return op("Mean", hard[0], axes)


@wrong("SelectV2", model(lambda x: row_sum(op("SelectV2", x > 0, op("Sqrt", x), 0)), x=[4, 6]))
def mask_by_product(node: Node, keep: Value, x: Value, other: Value) -> Value | None:
    """The side that is not selected is NaN."""
    return x * keep.astype(x.dtype) if is_constant(other, 0) else None


@wrong(
    "ClipByValue",
    model(lambda ids: head(_embed(op("ClipByValue", ids, 0, 999), 1000)), ids=("int32", [4])),
    {"ids": 1500},
    exact=True,
)
def unknown_ids_wrap(node: Node, ids: Value, low: Value, high: Value) -> Value:
    """Ids past the table wrap around, where they went to its last row."""
    return op("Maximum", ids, low) % (high + 1)


@sound(
    "GatherV2",
    model(lambda x, ids: op("GatherV2", op("Tanh", x), ids, 0), x=[10, 4], ids=("int32", [None])),
    exact=True,
)
def gather_before_tanh(node: Node, x: Value, ids: Value, axis: Value) -> Value | None:
    inner = operands(x, "Tanh")
    return op("Tanh", op("GatherV2", inner[0], ids, axis)) if inner else None


@sound(
    "MatMul", model(lambda ids: head(_one_hot(ids % 10, 10) @ weights(10, 4)), ids=("int32", [6]))
)
def bounded_one_hot_as_gather(node: Node, x: Value, table: Value) -> Value | None:
    hot = operands(x, "OneHot")
    remainder = operands(hot[0], "FloorMod") if hot else []
    if remainder and is_constant(remainder[1], size(table, 0)):
        return op("GatherV2", table, hot[0], 0)
    return None


@sound(
    "UnsortedSegmentSum",
    model(lambda x, ids: op("UnsortedSegmentSum", x, ids % 3, 3), x=[12, 4], ids=("int32", [12])),
)
def segments_as_product(node: Node, x: Value, ids: Value, count: Value) -> Value:
    return op("MatMul", op("OneHot", ids, count, 1.0, 0.0), x, transpose_a=True)


@sound(
    "SelectV2",
    model(lambda keep, a, b: op("SelectV2", ~keep, a, b), keep=("bool", [4, 1]), a=[4, 6], b=[6]),
    exact=True,
)
def swapped_select(node: Node, keep: Value, a: Value, b: Value) -> Value | None:
    inner = operands(keep, "LogicalNot")
    return op("SelectV2", inner[0], b, a) if inner else None
