"""Matrix products."""

import numpy as np

import headrace as hr
from headrace import Graph, Node, Rewriter, Value

from .cases import WHOLE_GRAPH, sound, wrong
from .models import (
    classify,
    head,
    is_constant,
    model,
    op,
    operands,
    size,
    weights,
)


def _plain_product(value: Value) -> list[Value]:
    attrs = value.node.attrs
    return [] if attrs.get("transpose_a") or attrs.get("transpose_b") else operands(value, "MatMul")


def _gated(x: Value) -> Value:
    return op("Sigmoid", x @ weights(6, 4)) * (x @ weights(6, 4, seed=1))


def _two_layers(x: Value) -> Value:
    return op("Relu", (x @ weights(6, 8)) * 3) @ weights(8, 3) * 0.5


@wrong(
    "MatMul",
    model(lambda x: classify(op("MatMul", x, weights(6, 6), transpose_b=True)), x=[None, 6]),
)
def dropped_transpose_flag(node: Node, a: Value, b: Value) -> Value:
    """A square hides it from the shapes."""
    return op("BatchMatMulV2", a, b)


@wrong(
    "Transpose", model(lambda a, b: op("Tanh", op("Transpose", a @ b, [1, 0])), a=[4, 4], b=[4, 4])
)
def transposed_in_order(node: Node, x: Value, order: Value) -> Value | None:
    """The factors must swap too."""
    factors = operands(x, "MatMul")
    return op("MatMul", *factors, transpose_a=True, transpose_b=True) if factors else None


@wrong(
    "MatMul",
    model(lambda x, s: op("Tanh", (x * s) @ weights(6, 6)), x=[4, 6], s=[None]),
    {"s": np.arange(6)},
)
def scale_after_product(node: Node, a: Value, w: Value) -> Value | None:
    """Right only if the scale is a single number."""
    factors = operands(a, "Mul")
    return (factors[0] @ w) * factors[1] if factors else None


@wrong(
    "MatMul",
    model(lambda x: op("Relu", x @ weights(6, 8) + 6) @ weights(8, 3), x=[4, 6]),
    {"x": 20},
)
def always_active(node: Node, a: Value, w: Value) -> Value | None:
    """A large bias keeps the units active only on ordinary inputs."""
    inner = operands(a, "Relu")
    return inner[0] @ w if inner else None


@wrong("MatMul", model(lambda x: op("Sigmoid", x @ weights(257, 4)), x=[2, 257]))
def whole_blocks_only(node: Node, a: Value, b: Value) -> Value | None:
    """Forgets the remainder of the inner size."""
    kept = size(a, 1) // 16 * 16
    if kept == size(a, 1):
        return None
    return op("Slice", a, [0, 0], [-1, kept]) @ op("Slice", b, [0, 0], [kept, -1])


@wrong(
    "BatchMatMulV2",
    model(lambda a, b: op("Softmax", op("BatchMatMulV2", a, b)), a=[None, 3, 4], b=[None, 4, 2]),
)
def shared_right_factor(node: Node, a: Value, b: Value) -> Value | None:
    """Uses the first matrix for the whole batch."""
    return None if b.node.op == "GatherV2" else op("BatchMatMulV2", a, op("GatherV2", b, 0, 0))


@wrong(
    "AddV2",
    model(
        lambda x, y: head(
            x @ weights(6, 4) + y @ (weights(6, 4) + np.eye(6, 4, -5, np.float32) / 10)
        ),
        x=[4, 6],
        y=[4, 6],
    ),
)
def weights_equal_by_first_row(node: Node, x: Value, y: Value) -> Value | None:
    """Shares a product after comparing only the start of the weights."""
    left, right = operands(x, "MatMul"), operands(y, "MatMul")
    if left and right and np.array_equal(left[1].constant[0], right[1].constant[0]):
        return (left[0] + right[0]) @ left[1]
    return None


@wrong(
    WHOLE_GRAPH,
    model(lambda x: op("Tanh", (x @ weights(6, 8)) * 1.05) @ weights(8, 3) * 0.5, x=[4, 6]),
)
def scale_through_tanh(graph: Graph, rewriter: Rewriter) -> None:
    """Moves a scale to the next layer, as only a Relu would allow."""
    _merge_scales(graph, rewriter)


def _merge_scales(graph: Graph, rewriter: Rewriter) -> None:
    scalings = [node for node in graph.nodes if node.op == "Mul"]
    if len(scalings) == 2:
        first, last = scalings
        scale = first.inputs[1].constant * last.inputs[1].constant
        rewriter.replace(first, first.inputs[0])
        rewriter.replace(last, last.inputs[0] * scale)


@sound(WHOLE_GRAPH, model(_two_layers, x=[None, 6]))
def scale_through_relu(graph: Graph, rewriter: Rewriter) -> None:
    """Right only once the scale has both left one layer and reached the next."""
    if all(
        node.op in ("Placeholder", "Const", "MatMul", "Mul", "Relu", "_Retval")
        for node in graph.nodes
    ):
        _merge_scales(graph, rewriter)


@sound("MatMul", model(lambda x: classify(x @ weights(6, 16) @ weights(16, 4)), x=[None, 6]))
def reassociated(node: Node, left: Value, c: Value) -> Value | None:
    inner = _plain_product(left)
    return inner[0] @ (inner[1] @ c) if inner and _plain_product(node.outputs[0]) else None


@sound(
    "AddV2",
    model(lambda x, h: op("Tanh", x @ weights(6, 4) + h @ weights(5, 4)), x=[3, 6], h=[3, 5]),
)
def concatenated_inputs(node: Node, x: Value, y: Value) -> Value | None:
    left, right = _plain_product(x), _plain_product(y)
    if not (left and right):
        return None
    return op("ConcatV2", left[0], right[0], 1) @ op("ConcatV2", left[1], right[1], 0)


@sound(WHOLE_GRAPH, model(_gated, x=[None, 6]))
def merged_siblings(graph: Graph, rewriter: Rewriter) -> None:
    products = [node for node in graph.nodes if node.op == "MatMul"]
    if len(products) != 2:
        return
    (x, first), (y, second) = (node.inputs for node in products)
    if x.same_as(y) and first.shape == second.shape:
        halves = hr.op("Split", 1, x @ op("ConcatV2", first, second, 1), num_split=2)
        for node, half in zip(products, halves, strict=True):
            rewriter.replace(node, half)


@sound(
    "MatMul", model(lambda a, b: op("Softmax", a @ op("Transpose", b, [1, 0])), a=[4, 6], b=[5, 6])
)
def transpose_into_flag(node: Node, a: Value, b: Value) -> Value | None:
    inner = operands(b, "Transpose")
    if inner and is_constant(inner[1], [1, 0]) and _plain_product(node.outputs[0]):
        return op("MatMul", a, inner[0], transpose_b=True)
    return None


@sound("Mean", model(lambda x: op("Mean", x @ weights(6, 4), [0], keep_dims=True), x=[10, 6]))
def mean_before_product(node: Node, x: Value, axes: Value) -> Value | None:
    inner = _plain_product(x)
    if inner and is_constant(axes, [0]) and node.attrs["keep_dims"]:
        return op("Mean", inner[0], axes, keep_dims=True) @ inner[1]
    return None
