"""Random reductions, products, norms and transforms against ONNX Runtime."""

import numpy as np
import pytest

from random_models import F32, I64, assert_family


def broadcastable(c, shape):
    return [c.pick(1, n, n) for n in shape][c.int(0, len(shape)) :]


def reduction(c):
    c.since(7)
    kind = c.pick("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
    shape, at = c.shape(0), 13 if kind == "Sum" else 18
    if kind == "Mean":  # ONNX leaves the mean of nothing undefined.
        shape = [max(n, 1) for n in shape]
    axes = [c.signed(axis, len(shape)) for axis in c.axes(len(shape), 0)]
    is_exact = kind not in ("L2", "LogSumExp", "Prod")
    x = c.data(shape, c.pick(np.int32, I64) if is_exact and c.chance(0.4) else c.floats())
    attrs = {"keepdims": c.maybe(0), "noop_with_empty_axes": c.maybe(1, at)}
    c.moved("Reduce" + kind, x, at=at, axes=axes or (c.maybe([], at)), **attrs)


def along_an_axis(c):
    c.since(7)
    shape = c.shape(2, empty=0.15)
    axis = c.signed(c.int(0, len(shape) - 1), len(shape))
    shape[axis] = c.int(1, 4)
    kind = c.pick("Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "CumSum")
    x = c.given(c.values(shape, c.floats()).round(c.pick(0, 2)))
    if kind == "CumSum":
        c.opset = max(c.opset, 11)
        c.out(kind, x, c.param(axis), exclusive=c.maybe(1), reverse=c.maybe(1))
    elif kind.startswith("Arg"):
        c.out(kind, x, axis=axis, keepdims=c.maybe(0), select_last_index=c.maybe(1, 12))
    else:
        c.out(kind, x, axis=c.pick(axis, axis, None))


def arithmetic(c):
    c.since(13)
    shape, dtype = c.shape(0), c.pick(F32, np.float64, np.int32, I64, np.uint8, np.int8)
    kind = c.pick("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Less", "Equal")
    right = c.values(broadcastable(c, shape), dtype)
    operands = c.data(broadcastable(c, shape), dtype), c.weights(right + (right == 0))
    is_float = np.issubdtype(dtype, np.floating)
    c.out(kind, *operands, fmod=(1 if is_float else c.maybe(1)) if kind == "Mod" else None)


def gemm(c):
    c.since(7)
    m, k, n = c.shape(3, 3)
    flips = c.ints(2, 0, 1)
    a, b = c.data([k, m] if flips[0] else [m, k]), c.values([n, k] if flips[1] else [k, n])
    bias = c.weights(c.values(broadcastable(c, [m, n]))) if c.opset < 11 or c.chance() else None
    attrs = {"alpha": c.maybe(0.5), "beta": c.maybe(c.pick(0.0, 2.0))}
    c.out("Gemm", a, c.weights(b), bias, transA=flips[0], transB=flips[1], **attrs)


def matmul(c):
    c.since(9)
    (m, k, n), batch, dtype = c.shape(3, 3), c.shape(0, 2, 0), c.pick(F32, F32, np.float64, I64)
    left = [*broadcastable(c, batch), m, k] if c.chance(0.8) else [k]
    right = [*broadcastable(c, batch), k, n] if c.chance(0.8) else [k]
    c.out("MatMul", c.data(left, dtype), c.weights(c.values(right, dtype)))


def einsum(c):
    c.since(13)
    sizes, batch = dict(zip("abcD", c.ints(4, 1, 3), strict=True)), c.maybe(c.shape(0, 2, 0))
    terms = ["".join(c.pick(*sizes) for _ in range(c.int(1, 3))) for _ in range(c.int(1, 3))]
    letters = sorted(set("".join(terms)))
    dots = "" if batch is None else "..."
    equation = ",".join(dots + term for term in terms)
    if c.chance(0.8):
        equation += "->" + dots + "".join(letters[i] for i in c.axes(len(letters), 0))
    operands = [c.data((batch or []) + [sizes[letter] for letter in term]) for term in terms]
    c.out("Einsum", *operands, equation=equation)


def norm(c):
    shape = [*c.ints(2, 1, 4), *c.ints(c.int(1, 3), 2, 4)]
    dtype, axis = c.floats(), c.int(-len(shape), len(shape) - 1)
    x = c.data(shape, dtype)
    channel = [c.weights(abs(c.values([shape[1]], dtype))) for _ in range(4)]
    sizes = [broadcastable(c, shape[axis:]) or [1] for _ in range(2)]
    scale, bias = (c.weights(c.values(each, dtype)) for each in sizes)
    kind, first, operands, attrs = c.pick(
        ("BatchNormalization", 7, channel, {"epsilon": c.maybe(0.1)}),
        ("InstanceNormalization", 7, channel[:2], {"epsilon": c.maybe(0.1)}),
        ("GroupNormalization", 21, channel[:2], {"num_groups": c.pick(1, shape[1])}),
        ("LayerNormalization", 17, [scale, c.maybe(bias)], {"axis": axis, "outputs": c.pick(1, 3)}),
        ("RMSNormalization", 23, [scale], {"axis": axis, "epsilon": c.maybe(0.1)}),
        ("LpNormalization", 7, [], {"axis": axis, "p": c.int(1, 2)}),
        ("LRN", 7, [], {"size": c.pick(1, 3, 5), "alpha": 0.3, "beta": c.maybe(0.5)}),
        ("PRelu", 7, [scale], {}),
    )
    c.since(first)
    c.tolerances["atol"] *= 5
    c.out(kind, x, *operands, **attrs)


def signal(c, shape):
    """Import must know the last size, which tells real from complex."""
    x = c.fed(c.values(shape), c.open_share)
    c.inputs[-1].type.tensor_type.shape.dim[-1].dim_value = shape[-1]
    return x


def fourier(c):
    c.since(17)
    shape = [*c.ints(c.int(2, 3), 1, 7), c.int(1, 2)]
    axis = c.pick(c.int(1, len(shape) - 2), -2)
    attrs = {"inverse": 1} if c.chance(0.4) else {"onesided": c.maybe(int(shape[-1] == 1))}
    operands = signal(c, shape), c.param(c.maybe(c.int(1, 9)))
    c.tolerances["atol"] = 1e-3
    c.moved("DFT", *operands, at=20, axis=axis, **attrs)


def short_time_fourier(c):
    c.since(17)
    length, parts = c.int(2, 8), c.int(1, 2)
    x = signal(c, [c.int(1, 2), length + c.int(0, 9), parts])
    window = c.weights(c.values([length])) if c.chance() else None
    stated = c.param(c.maybe(length) if window else length)
    c.tolerances["atol"] = 1e-3
    c.out("STFT", x, c.param(c.int(1, 4)), window, stated, onesided=c.int(0, 2 - parts))


FAMILIES = [
    reduction,
    along_an_axis,
    arithmetic,
    gemm,
    matmul,
    einsum,
    norm,
    fourier,
    short_time_fourier,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_onnx_runtime(family):
    assert_family(family)
