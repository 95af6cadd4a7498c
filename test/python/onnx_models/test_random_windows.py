"""Random convolutions and pools against ONNX Runtime."""

import numpy as np
import pytest

from random_models import F32, assert_family


def window(c, axes, dilates=True):
    """The attributes of a window, its taps, and the sizes of an image that it fits in."""
    taps = c.ints(axes, 1, 3)
    attrs = {"strides": c.maybe(c.ints(axes, 1, 3))}
    if c.chance(0.35):
        attrs["auto_pad"] = c.pick("SAME_UPPER", "SAME_LOWER", "VALID")
    elif c.chance(0.8):
        attrs["pads"] = [c.int(0, n - 1) for n in taps * 2]
    dilations = [1] * axes
    if dilates and "SAME" not in attrs.get("auto_pad", "") and c.chance(0.4):
        attrs["dilations"] = dilations = c.ints(axes, 1, 2)
    return attrs, taps, [(n - 1) * d + c.int(1, 5) for n, d in zip(taps, dilations, strict=True)]


def convolution(c):
    c.since(7)
    attrs, taps, sizes = window(c, c.int(1, 3))
    if "pads" in attrs and c.chance(0.3):
        attrs["pads"] = c.ints(2 * len(taps), 0, 4)
    groups, ins, outs = c.pick(1, 1, 2, 3), c.int(1, 3), c.int(1, 3)
    dtype = c.floats()
    x = c.data([c.pick(0, 1, 1, 2, 2, 3), groups * ins, *sizes], dtype)
    w = c.weights(c.values([groups * outs, ins, *taps], dtype))
    b = c.weights(c.values([groups * outs], dtype)) if c.chance() else None
    c.out("Conv", x, w, b, group=groups, kernel_shape=c.maybe(taps), **attrs)


def transposed_convolution(c):
    c.since(7)
    attrs, taps, sizes = window(c, c.int(1, 3))
    if "auto_pad" in attrs:
        attrs["dilations"] = c.maybe(c.ints(len(taps), 1, 2))
    strides = attrs["strides"] or [1] * len(taps)
    attrs["output_padding"] = c.maybe([c.int(0, n - 1) for n in strides])
    if c.chance(0.3):
        attrs.pop("pads", None)
        spans = zip(sizes, strides, taps, strict=True)
        attrs["output_shape"] = [max((n - 1) * s + k - c.int(-1, 3), 1) for n, s, k in spans]
    groups, ins, outs = c.pick(1, 1, 2, 3), c.int(1, 3), c.int(1, 3)
    x = c.data([c.int(1, 2), groups * ins, *sizes])
    w = c.weights(c.values([groups * ins, outs, *taps]))
    b = c.weights(c.values([groups * outs])) if c.chance() else None
    c.out("ConvTranspose", x, w, b, group=groups, kernel_shape=c.maybe(taps), **attrs)


def pool(c, kind, dilates_since, rounds_since, dtype=F32, **own):
    attrs, taps, sizes = window(c, c.int(1, 3), c.opset >= dilates_since)
    if "auto_pad" not in attrs:
        attrs["ceil_mode"] = c.maybe(1, rounds_since)
    elif "SAME" in attrs["auto_pad"] and attrs["strides"]:
        # With longer strides, ONNX Runtime pads by a negative amount and skips elements.
        attrs["strides"] = [min(s, k + 1) for s, k in zip(attrs["strides"], taps, strict=True)]
    x = c.data([c.pick(0, 1, 1, 2, 2, 2), c.int(1, 3), *sizes], dtype)
    c.out(kind, x, kernel_shape=taps, **attrs, **own)


def max_pool(c):
    dtype = c.pick(F32, F32, np.float64, np.int8, np.uint8) if c.since(9) >= 12 else F32
    pool(c, "MaxPool", 10, 10, dtype, outputs=c.int(1, 2), storage_order=c.maybe(1))


def average_pool(c):
    c.since(c.pick(7, 19))
    pool(c, "AveragePool", 19, 10, c.floats(), count_include_pad=c.maybe(1))


def norm_pool(c):
    c.since(7)
    pool(c, "LpPool", 18, 18, p=c.maybe(c.int(1, 3)))


def global_pool(c):
    c.since(7)
    c.out(c.pick("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"), c.data(c.shape(3, 5, 0)))


def integer_convolution(c):
    c.since(10)
    attrs, taps, sizes = window(c, c.int(1, 2))
    groups, ins, outs = c.pick(1, 1, 2, 3), c.pick(1, 3, 5), c.pick(1, 3, 5)
    x_type, w_type = c.pick((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
    x, x_zero = c.data([2, groups * ins, *sizes], x_type), c.weights(c.values([], x_type))
    # Seven bits, since ONNX Runtime's sums of pairs saturate on some processors.
    w = c.weights(c.values([groups * outs, ins, *taps], w_type) // 2)
    w_zero = c.weights(c.values([], w_type) // 2)
    if c.chance():
        c.out("ConvInteger", x, w, c.maybe(x_zero), c.maybe(w_zero), group=groups, **attrs)
        return
    w_scale = c.param(c.rng.uniform(0.01, 0.02, c.pick([], [groups * outs])), F32)
    bias = c.maybe(c.param(c.ints(groups * outs, -999, 999), np.int32))
    y = c.param(0.11, F32), c.weights(c.values([], x_type))
    operands = x, c.param(0.023, F32), x_zero, w, w_scale, w_zero, *y, bias
    c.tolerances = {"rtol": 0, "atol": 1}
    c.out("QLinearConv", *operands, group=groups, **attrs)


FAMILIES = [
    convolution,
    transposed_convolution,
    max_pool,
    average_pool,
    norm_pool,
    global_pool,
    integer_convolution,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_onnx_runtime(family):
    assert_family(family)
