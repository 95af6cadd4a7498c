"""Normalizations, with their epsilons and clips."""

import numpy as np

import headrace as hr
from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    classify,
    conv,
    dense,
    head,
    is_constant,
    model,
    op,
    operands,
    row_mean,
    row_sum,
    size,
    weights,
)


def _layer_norm(x: Value) -> Value:
    centered = x - row_mean(x)
    return centered * op("Rsqrt", row_mean(op("Square", centered)) + 1e-5)


def _unit_rows(x: Value) -> Value:
    return x * op("Rsqrt", op("Maximum", row_sum(op("Square", x)), 1e-12))


def _clip_norm(x: Value) -> Value:
    return x * op("Minimum", 100 / op("Sqrt", row_sum(op("Square", x)) + 1e-6), 1)


def _log_loss(x: Value) -> Value:
    return -row_mean(op("Log", op("ClipByValue", op("Sigmoid", x), 1e-7, 1)))


def _batch_norm(x: Value, *, is_training: bool = False, epsilon: float = 1e-3) -> Value:
    scale, offset, mean = (weights(4, seed=seed) for seed in range(3))
    variance = np.array([1, 0.5, 2, 0.05], np.float32)
    inputs = (x, scale, offset, mean, variance)
    return op(
        "Identity", hr.op("FusedBatchNormV3", *inputs, is_training=is_training, epsilon=epsilon)[0]
    )


def _fold_batch_norm(y: Value, epsilon: float | None = None) -> Value | None:
    if y.node.op != "FusedBatchNormV3" or y.port != 0:
        return None
    x, scale, offset, mean, variance = y.node.inputs
    return (x - mean) * (
        scale * op("Rsqrt", variance + (epsilon or y.node.attrs["epsilon"]))
    ) + offset


@wrong("Rsqrt", model(lambda x: classify(_layer_norm(x)), x=[4, 16]), {"x": np.arange(16) * 1e-4})
def dropped_epsilon(node: Node, x: Value) -> Value | None:
    """Matters only for a row that barely varies."""
    terms = operands(x, "AddV2")
    return op("Rsqrt", terms[0]) if terms else None


@wrong(
    "RealDiv",
    model(lambda g, v: g / (op("Sqrt", op("Square", v)) + 1e-8), g=[8], v=[8]),
    {"g": 1e-5, "v": 1e-5},
)
def epsilon_under_root(node: Node, x: Value, y: Value) -> Value | None:
    """Moves Adam's epsilon inside the root."""
    terms = operands(y, "AddV2")
    root = operands(terms[0], "Sqrt") if terms else []
    return x * op("Rsqrt", root[0] + terms[1]) if root else None


@wrong("Maximum", model(lambda x: head(_unit_rows(x)), x=[None, 6]), {"x": 0})
def dropped_floor(node: Node, x: Value, floor: Value) -> Value | None:
    """A row of zeros has no direction."""
    return x if floor.constant is not None and floor.constant < 1e-9 else None


@wrong("Minimum", model(lambda x: _clip_norm(x) @ weights(6, 3), x=[4, 6]), {"x": 90})
def dropped_norm_clip(node: Node, x: Value, one: Value) -> Value | None:
    """Assumes that the gradient never reaches its limit."""
    return op("OnesLike", x) if is_constant(one, 1) else None


@wrong("ClipByValue", model(_log_loss, x=[4, 6]), {"x": -30})
def dropped_probability_clip(node: Node, x: Value, low: Value, high: Value) -> Value | None:
    """A sigmoid lies in [0, 1], but the clip starts above 0."""
    return x if x.node.op == "Sigmoid" else None


@wrong("Sub", model(lambda x: classify(_layer_norm(dense(x, 64))), x=[4, 6]))
def uncentered(node: Node, x: Value, y: Value) -> Value | None:
    """Turns a layer norm into an RMS norm."""
    return x if y.node.op == "Mean" else None


@wrong("Mean", model(_layer_norm, x=[2, 128]))
def sample_variance(node: Node, x: Value, axes: Value) -> Value | None:
    """Divides by n - 1."""
    return row_sum(x) / (size(x, 1) - 1) if x.node.op == "Square" else None


@wrong("Identity", model(lambda x: op("Relu", _batch_norm(x, is_training=True)), x=[2, 3, 3, 4]))
def training_batch_norm(node: Node, y: Value) -> Value | None:
    """Uses the moving statistics though is_training is set."""
    return _fold_batch_norm(y)


@wrong("Identity", model(lambda x: op("Tanh", _batch_norm(conv(x, 3))), x=[1, 4, 4, 2]))
def default_epsilon(node: Node, y: Value) -> Value | None:
    """Ignores the node's epsilon, which shows in the channel of least variance."""
    return _fold_batch_norm(y, 1e-4)


@wrong("Mul", model(lambda x: head(dense(x, 8) * (1 + weights(8) / 20)), x=[4, 6]))
def unscaled_bias(node: Node, x: Value, scale: Value) -> Value | None:
    """Folds a scale into the weights and forgets the bias."""
    biased = operands(x, "BiasAdd")
    if not biased:
        return None
    a, w = operands(biased[0], "MatMul")
    return op("BiasAdd", a @ (w * scale), biased[1])


@sound("Identity", model(lambda x: op("Relu", _batch_norm(conv(x, 3))), x=[None, 4, 4, 2]))
def folded_batch_norm(node: Node, y: Value) -> Value | None:
    return None if y.node.attrs.get("is_training", True) else _fold_batch_norm(y)


@sound("Mul", model(lambda x: head(dense(x, 8) * weights(8, seed=3)), x=[4, 6]))
def folded_scale(node: Node, x: Value, scale: Value) -> Value | None:
    biased = operands(x, "BiasAdd")
    product = operands(biased[0], "MatMul") if biased else []
    if not product or scale.shape != biased[1].shape:
        return None
    return op("BiasAdd", product[0] @ (product[1] * scale), biased[1] * scale)


@sound("Rsqrt", model(lambda x: classify(_layer_norm(x)), x=[None, 16]))
def root_then_reciprocal(node: Node, x: Value) -> Value:
    return 1 / op("Sqrt", x)


@sound("Maximum", model(lambda x: x / op("Maximum", row_sum(op("Square", x)) + 1, 1e-6), x=[4, 6]))
def floor_never_reached(node: Node, x: Value, floor: Value) -> Value | None:
    terms = operands(x, "AddV2")
    summed = operands(terms[0], "Sum") if terms and is_constant(terms[1], 1) else []
    if summed and summed[0].node.op == "Square" and floor.constant is not None:
        return x if floor.constant <= 1 else None
    return None
