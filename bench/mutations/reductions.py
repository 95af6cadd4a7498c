"""Sums, means, extremes and scans."""

import numpy as np

from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    classify,
    head,
    is_constant,
    length,
    model,
    op,
    operands,
    row_mean,
    row_sum,
    size,
    weights,
)


def _masked_mean(x: Value, mask: Value) -> Value:
    kept = mask.astype("float32")
    return row_sum(x * kept) / op("Maximum", row_sum(kept), 1)


@wrong(
    "Mean",
    model(lambda a, b: op("Mean", op("ConcatV2", a, b, 0), [0]), a=[None, 4], b=[None, 4]),
    {"a": np.ones((1, 4))},
)
def mean_of_means(node: Node, x: Value, axes: Value) -> Value | None:
    """Right only for parts of one length."""
    parts = operands(x, "ConcatV2")
    return (op("Mean", parts[0], axes) + op("Mean", parts[1], axes)) / 2 if parts else None


@wrong("Sub", model(lambda x: head(x - row_mean(x)), x=[6, 6]))
def dropped_keep_dims(node: Node, x: Value, y: Value) -> Value | None:
    """On a square, the row means then broadcast along the columns."""
    mean = operands(y, "Mean")
    return x - op("Mean", *mean) if mean and y.node.attrs["keep_dims"] else None


@wrong("Max", model(lambda x: op("Maximum", op("Max", x, [0]), 0), x=[None]), {"x": np.zeros(0)})
def maximum_by_index(node: Node, x: Value, axes: Value) -> Value:
    """Fails on an empty batch."""
    return op("GatherV2", x, op("ArgMax", x, 0), 0)


@wrong("Mean", model(lambda x: op("Mean", op("Square", head(x)), [0]), x=[None, 6]))
def fixed_batch_size(node: Node, x: Value, axes: Value) -> Value:
    """Takes an open batch size for the one it was developed with."""
    return op("Sum", x, axes) / 8


@wrong(
    "Sum",
    model(lambda a, b: op("Sum", a + b, [0]), a=[None, 4], b=[None, 4]),
    {"b": np.ones((1, 4))},
)
def sum_of_broadcast(node: Node, x: Value, axes: Value) -> Value | None:
    """Equal static shapes do not rule out a broadcast at run time."""
    terms = operands(x, "AddV2")
    if terms and terms[0].shape == terms[1].shape:
        return op("Sum", terms[0], axes) + op("Sum", terms[1], axes)
    return None


@wrong("Cumsum", model(lambda x: classify(op("Cumsum", x, 1, exclusive=True)), x=[4, 6]))
def inclusive_scan(node: Node, x: Value, axis: Value) -> Value:
    """Ignores `exclusive`."""
    width = size(x, 1)
    return x @ np.triu(np.ones((width, width), np.float32))


@wrong(
    "Cumprod",
    model(lambda x: op("Cumprod", x, 1, exclusive=True), x=[4, 5]),
    {"x": [2, 0, 3, 1, 1]},
)
def exclusive_by_division(node: Node, x: Value, axis: Value) -> Value | None:
    """Cannot divide a zero back out."""
    return op("Cumprod", x, axis) / x if node.attrs["exclusive"] else None


@wrong(
    "OneHot",
    model(lambda x: op("OneHot", op("ArgMax", x, 1), 6, 1.0, 0.0) @ weights(6, 3), x=[4, 6]),
    {"x": 1},
)
def all_winners(node: Node, index: Value, *_: Value) -> Value | None:
    """Marks every one of several equal maxima."""
    scores = operands(index, "ArgMax")
    if not scores:
        return None
    return op("Equal", scores[0], op("Max", scores[0], [1], keep_dims=True)).astype("float32")


@wrong(
    "ArgMax", model(lambda x: op("ArgMax", op("Relu", x), 1), x=[2, 16]), {"x": np.arange(-16, 0)}
)
def argmax_through_relu(node: Node, x: Value, axis: Value) -> Value | None:
    """Relu makes ties of a row that is all negative."""
    inner = operands(x, "Relu")
    return op("ArgMax", inner[0], axis) if inner else None


@wrong("RealDiv", model(_masked_mean, x=[4, 6], mask=("bool", [4, 6])))
def mean_over_padding(node: Node, total: Value, count: Value) -> Value | None:
    """Counts the masked positions too."""
    summed = operands(total, "Sum")
    return row_mean(summed[0]) if summed else None


@wrong("Sum", model(lambda x: op("Tanh", op("Sum", x, [0])), x=[None, 4]))
def sum_of_halves(node: Node, x: Value, axes: Value) -> Value | None:
    """Loses the last row of an odd number."""
    if x.node.op == "AddV2":
        return None
    even = op("Range", 0, length(x, 0) // 2, 1) * 2
    return op("Sum", op("GatherV2", x, even, 0) + op("GatherV2", x, even + 1, 0), axes)


@wrong("Max", model(lambda x: op("Max", x, [1]), x=[2, 30]), {"x": -1})
def zero_padded_maximum(node: Node, x: Value, axes: Value) -> Value | None:
    """Pads to a vector's width with zeros, which win over negative rows."""
    missing = -size(x, 1) % 8
    return op("Max", op("Pad", x, [[0, 0], [0, missing]]), axes) if missing else None


@wrong("Min", model(lambda x: op("Sigmoid", op("Min", x, [0])), x=[5, 5]))
def last_axis_always(node: Node, x: Value, axes: Value) -> Value:
    """Ignores the axis, which a square hides from the shapes."""
    return -op("Max", -x, [-1])


@wrong("Any", model(lambda x: op("Any", x > 3, [1]), x=[2, 256]), {"x": 4}, exact=True)
def any_by_byte_count(node: Node, x: Value, axes: Value) -> Value:
    """The count wraps at 256."""
    return op("Sum", x.astype("uint8"), axes) > 0


@wrong(
    "L2Loss",
    model(lambda x, w: op("Mean", op("Square", x), [0]) + op("L2Loss", w) * 1e-5, x=[8], w=[4, 4]),
    {"w": 30},
)
def unhalved_penalty(node: Node, x: Value) -> Value:
    """Doubles a small term of the loss."""
    return op("Sum", op("Square", x), [0, 1])


@sound("Sum", model(lambda x: op("Sum", op("Sum", x, [2]), [1]), x=[None, 5, 7]))
def merged_sums(node: Node, x: Value, axes: Value) -> Value | None:
    inner = operands(x, "Sum")
    if inner and is_constant(inner[1], [2]) and is_constant(axes, [1]):
        return op("Sum", inner[0], [1, 2])
    return None


@sound("Mean", model(lambda x: op("Tanh", op("Mean", x, [0])), x=[None, 6]))
def mean_by_counted_rows(node: Node, x: Value, axes: Value) -> Value | None:
    return op("Sum", x, axes) / length(x, 0).astype(x.dtype) if is_constant(axes, [0]) else None


@sound("Sum", model(lambda x: row_sum(x * 0.37), x=[4, 50]))
def scale_after_sum(node: Node, x: Value, axes: Value) -> Value | None:
    factors = operands(x, "Mul")
    if factors and factors[1].shape == ():
        return op("Sum", factors[0], axes, keep_dims=node.attrs["keep_dims"]) * factors[1]
    return None


@sound("Cumsum", model(lambda x: op("Cumsum", x, 1), x=[4, 6]))
def scan_as_product(node: Node, x: Value, axis: Value) -> Value | None:
    if node.attrs["exclusive"] or node.attrs["reverse"] or not is_constant(axis, 1):
        return None
    return x @ np.triu(np.ones((size(x, 1), size(x, 1)), np.float32))


@sound("Max", model(lambda x: op("Max", op("Sigmoid", x), [1]), x=[None, 6]))
def maximum_before_sigmoid(node: Node, x: Value, axes: Value) -> Value | None:
    inner = operands(x, "Sigmoid")
    return op("Sigmoid", op("Max", inner[0], axes)) if inner and is_constant(axes, [1]) else None


@sound("All", model(lambda a, b: op("All", ~(a < b), [1]), a=[None, 3], b=[3]), exact=True)
def de_morgan(node: Node, x: Value, axes: Value) -> Value | None:
    inner = operands(x, "LogicalNot")
    return ~op("Any", inner[0], axes, keep_dims=node.attrs["keep_dims"]) if inner else None
