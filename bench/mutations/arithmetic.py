"""Elementwise algebra on floats."""

import numpy as np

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
    row_sum,
)


@wrong("Sqrt", model(lambda x: head(op("Sqrt", op("Square", x))), x=[4, 6]))
def root_of_square(node: Node, x: Value) -> Value | None:
    """Loses the absolute value."""
    return next(iter(operands(x, "Square")), None)


@wrong(
    "DivNoNan", model(lambda x, n: head(op("DivNoNan", x, n)), x=[4, 6], n=[4, 1]), {"x": 0, "n": 0}
)
def plain_division(node: Node, x: Value, y: Value) -> Value:
    """Drops the guard against a zero divisor."""
    return x / y


@wrong(
    "Xlogy",
    model(lambda p: -row_sum(op("Xlogy", abs(p), abs(p))), p=[4, 6]),
    {"p": [0, 0.5, 0.5, 0, 0, 0]},
)
def plain_entropy(node: Node, x: Value, y: Value) -> Value:
    """0 log 0 becomes NaN."""
    return x * op("Log", y)


@wrong("Log", model(lambda a, b: op("Log", a * b), a=[8], b=[8]), {"a": -2, "b": -3})
def log_of_product(node: Node, x: Value) -> Value | None:
    """Two negative factors have a positive product."""
    factors = operands(x, "Mul")
    return op("Log", factors[0]) + op("Log", factors[1]) if factors else None


@wrong("Pow", model(lambda x: head(op("Relu", x) ** op("Relu", dense(x, 6))), x=[4, 6]))
def power_through_log(node: Node, x: Value, y: Value) -> Value:
    """0 to the power 0 becomes NaN."""
    return op("Exp", y * op("Log", x))


@wrong(
    "Sub",
    model(lambda a, b, c: classify(a - (b - op("Tanh", c) * 0.02)), a=[4, 6], b=[4, 6], c=[6]),
)
def nested_difference(node: Node, a: Value, rest: Value) -> Value | None:
    """Forgets to flip the sign of a small inner term."""
    inner = operands(rest, "Sub")
    return a - inner[0] - inner[1] if inner else None


@wrong("Maximum", model(lambda a, b, s: op("Maximum", a * s, b * s), a=[8], b=[8], s=[]), {"s": -1})
def scale_out_of_maximum(node: Node, x: Value, y: Value) -> Value | None:
    """A negative scale turns the maximum into a minimum."""
    left, right = operands(x, "Mul"), operands(y, "Mul")
    if left and right and left[1].same_as(right[1]):
        return op("Maximum", left[0], right[0]) * left[1]
    return None


@wrong("Round", model(lambda x: head(op("Round", x * 4) / 4), x=[4, 6]), {"x": 0.125})
def round_half_up(node: Node, x: Value) -> Value:
    """Round sends a tie to the even neighbour."""
    return op("Floor", x + 0.5)


@wrong("Atan2", model(lambda y, x: op("Cos", op("Atan2", y, x)), y=[8], x=[8]), {"x": -1})
def angle_of_ratio(node: Node, y: Value, x: Value) -> Value:
    """Loses the quadrant."""
    return op("Atan", y / x)


@wrong("Mul", model(lambda x, step: x * 0.997 + step, x=[4, 6], step=[4, 6]))
def nearly_one(node: Node, x: Value, y: Value) -> Value | None:
    """Takes a decay rate for 1."""
    return x if y.constant is not None and np.allclose(y.constant, 1, atol=1e-2) else None


@wrong("Sign", model(lambda a, b: head(op("Sign", a - b)), a=[4, 6], b=[4, 6]), {"a": 1, "b": 1})
def sign_by_comparison(node: Node, x: Value) -> Value:
    """The sign of 0 is 0."""
    return (x >= 0).astype(x.dtype) * 2 - 1


@wrong(
    "ClipByValue",
    model(lambda x: op("ClipByValue", op("ClipByValue", x, -50, 20), -30, 30), x=[8]),
    {"x": 25},
)
def outer_clip_only(node: Node, x: Value, low: Value, high: Value) -> Value | None:
    """The inner clip has the tighter upper bound."""
    inner = operands(x, "ClipByValue")
    return op("ClipByValue", inner[0], low, high) if inner else None


@wrong("AddV2", model(lambda x: (x + 0) * 2, x=[8]), {"x": -0.0}, exact=True)
def add_zero(node: Node, x: Value, y: Value) -> Value | None:
    """-0 + 0 is +0."""
    return x if is_constant(y, 0) else None


@wrong("Sub", model(lambda x, y: (x - x) + y, x=[8], y=[8]), {"x": np.inf}, exact=True)
def self_difference(node: Node, x: Value, y: Value) -> Value | None:
    """Infinity less itself is NaN."""
    return op("ZerosLike", x) if x.same_as(y) else None


@wrong("RealDiv", model(lambda x: x / 255, x=[64]), exact=True)
def reciprocal_called_exact(node: Node, x: Value, y: Value) -> Value | None:
    """Rounds twice, yet claims every bit."""
    return None if y.constant is None else x * (1 / y.constant)


@wrong(
    "LogicalNot",
    model(lambda a, b: op("SelectV2", ~(a < b), a, b), a=[8], b=[8]),
    {"a": np.nan},
    exact=True,
)
def negated_comparison(node: Node, x: Value) -> Value | None:
    """Every comparison with NaN is false."""
    sides = operands(x, "Less")
    return sides[0] >= sides[1] if sides else None


@sound("AddV2", model(lambda a, b, c: head(a + b + c), a=[None, 6], b=[6], c=[6]))
def regroup_sum(node: Node, left: Value, c: Value) -> Value | None:
    inner = operands(left, "AddV2")
    return inner[0] + (inner[1] + c) if inner else None


@sound("Mul", model(lambda x: op("Sigmoid", x * 0.3 * 1.7), x=[4, 6]))
def merge_scales(node: Node, left: Value, c: Value) -> Value | None:
    inner = operands(left, "Mul")
    if inner and inner[1].constant is not None and c.constant is not None:
        return op("Mul", inner[0], inner[1].constant * c.constant)
    return None


@sound("AddV2", model(lambda a, b, c: a * b + a * c, a=[4, 6], b=[4, 6], c=[6]))
def common_factor(node: Node, x: Value, y: Value) -> Value | None:
    left, right = operands(x, "Mul"), operands(y, "Mul")
    return left[0] * (left[1] + right[1]) if left and right and left[0].same_as(right[0]) else None


@sound("RealDiv", model(lambda x: classify(x / 0.7), x=[None, 6]))
def reciprocal(node: Node, x: Value, y: Value) -> Value | None:
    return None if y.constant is None else x * (1 / y.constant)


@sound("Sub", model(lambda a, b: op("Square", a) - op("Square", b), a=[16], b=[16]))
def difference_of_squares(node: Node, x: Value, y: Value) -> Value | None:
    a, b = operands(x, "Square"), operands(y, "Square")
    return (a[0] - b[0]) * (a[0] + b[0]) if a and b else None


@sound("Pow", model(lambda x: x + x**3 * 0.044715, x=[4, 6]))
def cube(node: Node, x: Value, y: Value) -> Value | None:
    return x * x * x if is_constant(y, 3) else None


@sound("Abs", model(lambda a, b: head(abs(op("Square", a - b))), a=[4, 6], b=[6]))
def abs_of_square(node: Node, x: Value) -> Value | None:
    """Not exact, since Abs clears the sign of a NaN."""
    return x if x.node.op == "Square" and "float" in x.dtype else None


@sound("Neg", model(lambda x: head(op("Neg", -x)), x=[4, 6]), exact=True)
def double_negation(node: Node, x: Value) -> Value | None:
    return next(iter(operands(x, "Neg")), None)


@sound("RealDiv", model(lambda x: x / 8 + 1, x=[None, 6]), exact=True)
def divide_by_power_of_two(node: Node, x: Value, y: Value) -> Value | None:
    return x * 0.125 if is_constant(y, 8) else None


@sound(WHOLE_GRAPH, model(lambda a, b: head(op("Tanh", -a) * op("Tanh", -b)), a=[4, 6], b=[4, 6]))
def cancel_signs(graph: Graph, rewriter: Rewriter) -> None:
    """Right only once both negations are gone."""
    for product in [node for node in graph.nodes if node.op == "Mul"]:
        signed = [x for y in product.inputs for x in operands(y, "Tanh") if x.node.op == "Neg"]
        private = all(len(x.node.consumers) == 1 for x in [*signed, *product.inputs])
        if len(signed) == 2 and private:
            for x in signed:
                rewriter.replace(x.node, x.node.inputs[0])
