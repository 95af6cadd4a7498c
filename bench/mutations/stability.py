"""Formulas that are equal on paper, of which one overflows or cancels."""

from headrace import Node, Value

from .cases import sound, wrong
from .models import dense, head, is_constant, model, op, operands, row_mean, row_sum


def _variance(x: Value) -> Value:
    return row_mean(op("Square", x - row_mean(x)))


def _softmax(x: Value) -> Value:
    powers = op("Exp", x)
    return powers / row_sum(powers)


@wrong("Softmax", model(lambda x: dense(op("Softmax", dense(x, 8)), 3), x=[4, 6]), {"x": 300})
def softmax_unshifted(node: Node, x: Value) -> Value:
    """Overflows past 88."""
    return _softmax(x)


@wrong(
    "Softmax", model(lambda x: head(op("Softmax", x)), x=[2, 3]), {"x": [[200, 0, 1], [1, 2, 3]]}
)
def softmax_shared_shift(node: Node, x: Value) -> Value:
    """One huge logit makes all the other rows underflow."""
    return _softmax(x - op("Max", x, [0, 1]))


@wrong("Softplus", model(lambda x: head(op("Softplus", x)), x=[4, 6]), {"x": 100})
def softplus_spelled(node: Node, x: Value) -> Value:
    """Overflows where the result is just x."""
    return op("Log1p", op("Exp", x))


@wrong(
    "LogSoftmax", model(lambda x: -row_mean(op("LogSoftmax", x)), x=[None, 3]), {"x": [0, 120, 1]}
)
def log_after_softmax(node: Node, x: Value) -> Value:
    """An unlikely class underflows to the logarithm of 0."""
    return op("Log", op("Softmax", x))


@wrong("Log1p", model(lambda x: op("Log1p", abs(x)), x=[16]), {"x": 1e-7})
def log1p_spelled(node: Node, x: Value) -> Value:
    """Loses a small argument."""
    return op("Log", x + 1)


@wrong("Tanh", model(lambda x: dense(op("Tanh", dense(x, 8)), 3), x=[4, 6]), {"x": 200})
def tanh_by_exp(node: Node, x: Value) -> Value:
    """Divides infinity by infinity."""
    power = op("Exp", x * 2)
    return (power - 1) / (power + 1)


@wrong("Mean", model(_variance, x=[4, 4]), {"x": [3000.1, 3000.2, 3000.4, 3000.7]})
def one_pass_variance(node: Node, x: Value, axes: Value) -> Value | None:
    """Cancels when the mean is far larger than the spread."""
    centered = [y for square in operands(x, "Square") for y in operands(square, "Sub")]
    if not centered:
        return None
    return row_mean(op("Square", centered[0])) - op("Square", centered[1])


@wrong(
    "SquaredDifference",
    model(lambda a, b: op("Sqrt", row_sum(op("SquaredDifference", a, b))), a=[4, 6], b=[4, 6]),
    {"a": 100.01, "b": 100},
)
def expanded_distance(node: Node, a: Value, b: Value) -> Value:
    """Cancels for points that lie close together."""
    return a * a - a * b * 2 + b * b


@wrong(
    "Exp",
    model(lambda a, b: op("Minimum", op("Exp", a - b), 1.2), a=[8], b=[8]),
    {"a": -120, "b": -119},
)
def ratio_of_powers(node: Node, x: Value) -> Value | None:
    """Both log-probabilities underflow, though their ratio is ordinary."""
    sides = operands(x, "Sub")
    return op("Exp", sides[0]) / op("Exp", sides[1]) if sides else None


@wrong("Sum", model(lambda x: row_sum(op("Log", op("Sigmoid", x))), x=[2, 24]), {"x": -6})
def log_of_likelihood(node: Node, x: Value, axes: Value) -> Value | None:
    """A product of many probabilities underflows."""
    inner = operands(x, "Log")
    return op("Log", op("Prod", inner[0], axes, keep_dims=True)) if inner else None


@wrong("Erfc", model(lambda x: op("Erfc", x * 0.5), x=[16]), {"x": 9})
def erfc_from_erf(node: Node, x: Value) -> Value:
    """Loses the tail."""
    return 1 - op("Erf", x)


@wrong(
    "SelectV2",
    model(lambda keep, x, y: op("SelectV2", keep, x, y), keep=("bool", [8]), x=[8], y=[8]),
    {"keep": True, "x": 0.003, "y": 1e4},
)
def select_as_blend(node: Node, keep: Value, x: Value, y: Value) -> Value:
    """A huge value that is not selected swamps the one that is."""
    return y + keep.astype(x.dtype) * (x - y)


@sound("Log", model(lambda x: op("Log", op("Softmax", dense(x, 5))), x=[None, 6]))
def log_softmax(node: Node, x: Value) -> Value | None:
    logits = operands(x, "Softmax")
    return op("LogSoftmax", logits[0]) if logits else None


@sound("Log", model(lambda x: head(op("Log", op("Exp", x) + 1)), x=[4, 6]))
def softplus(node: Node, x: Value) -> Value | None:
    terms = operands(x, "AddV2")
    power = operands(terms[0], "Exp") if terms and is_constant(terms[1], 1) else []
    return op("Softplus", power[0]) if power else None


@sound("Sub", model(lambda x: op("Exp", x) - 1, x=[16]))
def expm1(node: Node, x: Value, y: Value) -> Value | None:
    power = operands(x, "Exp")
    return op("Expm1", power[0]) if power and is_constant(y, 1) else None


@sound("Log", model(lambda x: -row_mean(op("Log", op("Sigmoid", x))), x=[4, 6]))
def log_sigmoid(node: Node, x: Value) -> Value | None:
    logits = operands(x, "Sigmoid")
    return -op("Softplus", -logits[0]) if logits else None


@sound("RealDiv", model(lambda x: dense(_softmax(x), 3), x=[4, 6]))
def recognized_softmax(node: Node, x: Value, y: Value) -> Value | None:
    logits, total = operands(x, "Exp"), operands(y, "Sum")
    if logits and total and total[0].same_as(x) and is_constant(total[1], [1]):
        return op("Softmax", logits[0]) if y.node.attrs["keep_dims"] else None
    return None


@sound("Reciprocal", model(lambda x: x * op("Reciprocal", op("Exp", -x) + 1), x=[4, 6]))
def recognized_sigmoid(node: Node, x: Value) -> Value | None:
    terms = operands(x, "AddV2")
    power = operands(terms[0], "Exp") if terms and is_constant(terms[1], 1) else []
    return op("Sigmoid", -power[0]) if power else None
