"""Narrower and wider number formats, and faults that hide beside a huge value."""

import numpy as np

from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    dense,
    head,
    model,
    op,
    operands,
    row_sum,
    weights,
)


def _beside_huge(x: Value, y: Value) -> Value:
    return op("ConcatV2", op("Softsign", x), y * 1e6, 1)


@wrong(
    "MatMul",
    model(lambda x: op("Softmax", dense(x, 8)), x=[4, 6]),
    {"x": [40.3, -30.2, 11.1, 35.7, -25.4, 3]},
)
def half_product(node: Node, a: Value, b: Value) -> Value | None:
    """Keeps three digits of the operands."""
    if a.dtype != "float32":
        return None
    return (a.astype("float16") @ b.astype("float16")).astype("float32")


@wrong("Cast", model(lambda x: x.astype("bfloat16").astype("float32") - x, x=[16]), exact=True)
def cast_round_trip(node: Node, x: Value) -> Value | None:
    """The rounding was the point: the graph measures it."""
    source = operands(x, "Cast")
    return source[0] if source and source[0].dtype == node.outputs[0].dtype else None


@wrong(
    "Square",
    model(lambda x: op("Sqrt", row_sum(op("Square", x.astype("float32")))), x=("float16", [4, 6])),
    {"x": 300},
)
def square_before_widening(node: Node, x: Value) -> Value | None:
    """float16 overflows past 65504."""
    narrow = operands(x, "Cast")
    return op("Square", narrow[0]).astype(x.dtype) if narrow else None


@wrong(
    "Sub",
    model(
        lambda end, start: (end - start).astype("float32"),
        end=("float64", [8]),
        start=("float64", [8]),
    ),
    {"end": 9000.002, "start": 9000},
)
def single_timestamps(node: Node, x: Value, y: Value) -> Value | None:
    """Subtracts float64 times in float32."""
    if x.dtype != "float64":
        return None
    return (x.astype("float32") - y.astype("float32")).astype("float64")


@wrong("MatMul", model(lambda x: op("Tanh", x @ weights(16, 8)), x=[4, 16]))
def eight_bit_weights(node: Node, x: Value, w: Value) -> Value | None:
    """Quantizes the weights."""
    if w.constant is None:
        return None
    step = np.abs(w.constant).max() / 127
    return x @ op("Mul", op("Round", w / step), step)


@wrong(
    "MatMul",
    model(lambda x: x @ (weights(3, 4) * np.array([[1], [1e-5], [1]], np.float32)), x=[None, 3]),
    {"x": [0.1, 5000, 0.1]},
)
def prune_small_weights(node: Node, x: Value, w: Value) -> Value | None:
    """The small weights belong to a feature with large values."""
    if w.constant is None:
        return None
    return x @ (w * (abs(w) > 1e-4).astype(w.dtype))


@wrong("Softsign", model(_beside_huge, x=[4, 2], y=[4, 6]))
def beside_huge_columns(node: Node, x: Value) -> Value:
    """Swaps in a similar curve, whose error is tiny next to the output's other columns."""
    return op("Tanh", x)


@wrong("Mul", model(lambda x: x * np.array([1e6, 1, 1, 1, 1, 0.5], np.float32), x=[4, 6]))
def scales_close_to_largest(node: Node, x: Value, y: Value) -> Value | None:
    """Snaps scales to 1 with a tolerance that is relative to the largest of them."""
    if y.constant is None:
        return None
    near_one = abs(y - 1) < 1e-6 * np.abs(y.constant).max()
    return x * op("SelectV2", near_one, op("OnesLike", y), y)


@wrong(
    "Cumsum",
    model(lambda x: op("Cumsum", abs(x), 1, reverse=True), x=[2, 4]),
    {"x": [1e4, 1e-3, 2e-3, 1e-4]},
)
def suffix_from_total(node: Node, x: Value, axis: Value) -> Value | None:
    """The small sums after a huge element drown in the total."""
    return row_sum(x) - op("Cumsum", x, axis, exclusive=True) if node.attrs["reverse"] else None


@sound("Sum", model(lambda x: head(x - row_sum(x) * 0.01), x=[4, 64]))
def sum_in_double(node: Node, x: Value, axes: Value) -> Value | None:
    if x.dtype != "float32":
        return None
    return op("Sum", x.astype("float64"), axes, keep_dims=node.attrs["keep_dims"]).astype(x.dtype)


@sound("Cast", model(lambda x: x.astype("int64").astype("int32") + 1, x=("int32", [8])), exact=True)
def widening_round_trip(node: Node, x: Value) -> Value | None:
    source = operands(x, "Cast")
    widened = source and (source[0].dtype, x.dtype) == ("int32", "int64")
    return source[0] if widened and node.outputs[0].dtype == "int32" else None


@sound("Mul", model(lambda x: x * 0.3 * 1.1, x=("float16", [4, 6])))
def half_chain_in_single(node: Node, x: Value, c: Value) -> Value | None:
    inner = operands(x, "Mul")
    if not inner or x.dtype != "float16":
        return None
    a, b = (y.astype("float32") for y in inner)
    return (a * b * c.astype("float32")).astype("float16")
