"""Activations, their gradients and their approximations."""

import numpy as np

from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    classify,
    dense,
    head,
    is_constant,
    model,
    op,
    operands,
    weights,
)


def _gelu(x: Value) -> Value:
    return x * 0.5 * (op("Erf", x * 0.70710678) + 1)


@wrong("Relu6", model(lambda x: classify(op("Relu6", dense(x * 0.25, 8))), x=[4, 6]), {"x": 400})
def relu6_without_cap(node: Node, x: Value) -> Value:
    """Ordinary inputs stay below the cap."""
    return op("Relu", x)


@wrong("LeakyRelu", model(lambda x: head(op("LeakyRelu", dense(x, 8), alpha=0.19)), x=[None, 6]))
def default_slope(node: Node, x: Value) -> Value:
    """Ignores alpha."""
    return op("Maximum", x, x * 0.2)


@wrong("Erf", model(lambda x: head(_gelu(dense(x, 8))), x=[4, 6]))
def erf_as_tanh(node: Node, x: Value) -> Value:
    """Off by up to 0.02."""
    return op("Tanh", x * 1.2028)


@wrong("Sigmoid", model(lambda x: classify(x * op("Sigmoid", dense(x, 6))), x=[4, 6]))
def hard_sigmoid(node: Node, x: Value) -> Value:
    """A coarse approximation, in a gate."""
    return op("ClipByValue", x * 0.2 + 0.5, 0, 1)


@wrong("Tanh", model(lambda x: dense(op("Tanh", x * 0.3), 3), x=[4, 6]), {"x": 100})
def tanh_unclamped(node: Node, x: Value) -> Value:
    """A Padé approximant that is good near 0 and grows without bound."""
    s = x * x
    return x * (945 + s * (105 + s)) / (945 + s * (420 + s * 15))


@wrong("Selu", model(lambda x: op("Selu", dense(x, 8)), x=[4, 6]))
def selu_short_constants(node: Node, x: Value) -> Value:
    """The constants have three digits."""
    return op("SelectV2", x > 0, x, op("Expm1", x) * 1.67) * 1.05


@wrong("Sin", model(lambda t: head(op("Sin", t * 0.1)), t=[4, 6]), {"t": 50})
def sine_series(node: Node, x: Value) -> Value:
    """Has no range reduction."""
    s = x * x
    return x * (1 - s / 6 * (1 - s / 20 * (1 - s / 42)))


@wrong("Relu", model(lambda a, b: head(op("Relu", op("Relu", a) + b * 0.01)), a=[4, 6], b=[4, 6]))
def relu_after_residual(node: Node, x: Value) -> Value | None:
    """Looks at the sign of only one of the terms."""
    return x if any(term.node.op == "Relu" for term in operands(x, "AddV2")) else None


@wrong(
    "GreaterEqual", model(lambda x: head(x * (x >= 0.35).astype("float32")), x=[4, 6]), {"x": 0.35}
)
def strict_threshold(node: Node, x: Value, y: Value) -> Value:
    """Differs only on the threshold itself."""
    return x > y


@wrong(
    "ReluGrad",
    model(lambda g, x: op("ReluGrad", g, op("Relu", x)) @ weights(6, 3), g=[4, 6], x=[4, 6]),
)
def gradient_at_zero(node: Node, gradient: Value, x: Value) -> Value:
    """The features are the Relu's own output, so every dead unit lets the gradient through."""
    return gradient * (x >= 0).astype(x.dtype)


@wrong("Exp", model(lambda x: op("Exp", x) * 0.5, x=[4, 6]), {"x": 40})
def clamped_exp(node: Node, x: Value) -> Value | None:
    """Guards against overflow long before there is any."""
    return None if x.node.op == "Minimum" else op("Exp", op("Minimum", x, 30))


@wrong("Softplus", model(lambda x: op("Log", op("Softplus", x)), x=[4, 6]), {"x": -12})
def softplus_flushed(node: Node, x: Value) -> Value | None:
    """Cuts the lower tail to zero, though its logarithm is taken."""
    middle = op("Log1p", op("Exp", op("Minimum", x, 10)))
    return op("SelectV2", abs(x) > 10, op("Relu", x), middle)


@sound("Relu", model(lambda x: head(op("Relu", op("Sigmoid", dense(x, 8)))), x=[4, 6]))
def relu_of_positive(node: Node, x: Value) -> Value | None:
    return x if x.node.op in ("Sigmoid", "Exp", "Softplus") else None


@sound("Minimum", model(lambda x: head(op("Minimum", op("Relu", x), 6)), x=[None, 6]))
def capped_relu(node: Node, x: Value, cap: Value) -> Value | None:
    inner = operands(x, "Relu")
    return op("Relu6", inner[0]) if inner and is_constant(cap, 6) else None


@sound("LeakyRelu", model(lambda x: head(op("LeakyRelu", x, alpha=0.1)), x=[4, 6]))
def leaky_as_maximum(node: Node, x: Value) -> Value | None:
    alpha = node.attrs["alpha"]
    return op("Maximum", x, x * alpha) if 0 < alpha < 1 else None


@sound("ClipByValue", model(lambda x: dense(op("ClipByValue", op("Tanh", x), -2, 2), 3), x=[4, 6]))
def clip_of_bounded(node: Node, x: Value, low: Value, high: Value) -> Value | None:
    if x.node.op != "Tanh" or low.constant is None or high.constant is None:
        return None
    return x if np.all(low.constant <= -1) and np.all(high.constant >= 1) else None


@sound("Softsign", model(lambda x: head(op("Softsign", x)), x=[4, 6]))
def spelled_softsign(node: Node, x: Value) -> Value:
    return x * op("Reciprocal", abs(x) + 1)


@sound("Relu", model(lambda x: op("Relu", op("Relu", dense(x, 8))), x=[4, 6]), exact=True)
def repeated_relu(node: Node, x: Value) -> Value | None:
    return x if x.node.op == "Relu" else None
