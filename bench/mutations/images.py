"""Convolutions, pooling and resizing."""

import numpy as np

from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    conv,
    head,
    model,
    op,
    operands,
    pool,
    size,
    weights,
)

_BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]


def _pooled(x: Value) -> Value:
    return head(op("Mean", op("Relu", x), [1, 2]))


def _conv_like(node: Node, x: Value, kernel: Value, padding: str | None = None) -> Value:
    attrs = node.attrs
    return op("Conv2D", x, kernel, strides=attrs["strides"], padding=padding or attrs["padding"])


@wrong("Conv2D", model(lambda x: _pooled(conv(x, 1, stride=2)), x=[1, None, None, 3]))
def pointwise_ignores_stride(node: Node, x: Value, kernel: Value) -> Value:
    """Keeps every pixel, which global pooling hides from the shapes."""
    return op("BatchMatMulV2", x, op("Reshape", kernel, [size(kernel, 2), -1]))


@wrong("Conv2D", model(lambda x: _pooled(conv(x, 3, dilations=[1, 2, 2, 1])), x=[1, 6, 6, 2]))
def dropped_dilation(node: Node, x: Value, kernel: Value) -> Value | None:
    """Rebuilds the node without its dilations."""
    return _conv_like(node, x, kernel) if max(node.attrs["dilations"]) > 1 else None


@wrong(
    "Conv2D",
    model(
        lambda x: _pooled(conv(op("Pad", x, _BORDER), 3, 2, padding="VALID")), x=[1, None, None, 2]
    ),
    {"x": weights(1, 4, 4, 2) * 4},
)
def padding_as_same(node: Node, x: Value, kernel: Value) -> Value | None:
    """With a stride of 2, SAME pads an even size on one side only."""
    inner = operands(x, "Pad")
    return _conv_like(node, inner[0], kernel, "SAME") if inner else None


@wrong("Conv2D", model(lambda x: _pooled(conv(x + 0.1, 3)), x=[1, 12, 12, 2]))
def shift_through_padding(node: Node, x: Value, kernel: Value) -> Value | None:
    """The padding was not shifted, so the border is off."""
    terms = operands(x, "AddV2")
    if not terms:
        return None
    return _conv_like(node, terms[0], kernel) + op("Sum", kernel, [0, 1, 2]) * terms[1]


@wrong("AvgPool", model(lambda x: _pooled(pool("AvgPool", x, 2, 2, "SAME")), x=[1, None, None, 2]))
def average_counts_padding(node: Node, x: Value) -> Value:
    """Right only for even sizes, which need no padding."""
    kernel = np.full((2, 2, size(x, 3), 1), 0.25, np.float32)
    return op("DepthwiseConv2dNative", x, kernel, strides=node.attrs["strides"], padding="SAME")


@wrong(
    "MaxPool",
    model(lambda x: pool("MaxPool", op("Pad", x, _BORDER), 3, 1, "VALID"), x=[1, 4, 4, 2]),
    {"x": -1},
)
def zeros_as_pool_padding(node: Node, x: Value) -> Value | None:
    """SAME pads with minus infinity."""
    inner = operands(x, "Pad")
    return pool("MaxPool", inner[0], 3, 1, "SAME") if inner else None


@wrong(
    "BiasAdd",
    model(lambda x: op("Relu", op("BiasAdd", x, weights(4), data_format="NCHW")), x=[1, 4, 4, 4]),
    exact=True,
)
def channels_last_always(node: Node, x: Value, bias: Value) -> Value:
    """Ignores data_format."""
    return x + bias


@wrong(
    "ResizeBilinear",
    model(
        lambda x: _pooled(op("ResizeBilinear", x, [8, 8], half_pixel_centers=True)), x=[1, 4, 4, 2]
    ),
)
def dropped_half_pixel(node: Node, x: Value, sizes: Value) -> Value | None:
    """Shifts the image by a fraction of a pixel."""
    return op("ResizeBilinear", x, sizes) if node.attrs["half_pixel_centers"] else None


@sound(
    "MaxPool",
    model(lambda x: pool("MaxPool", op("Relu", conv(x, 3)), 2, 2, "SAME"), x=[1, None, None, 2]),
)
def pool_before_relu(node: Node, x: Value) -> Value | None:
    inner = operands(x, "Relu")
    return op("Relu", pool("MaxPool", inner[0], 2, 2, "SAME")) if inner else None


@sound("Conv2D", model(lambda x: _pooled(conv(x, 1)), x=[None, 4, 4, 3]))
def pointwise_as_product(node: Node, x: Value, kernel: Value) -> Value | None:
    if (size(kernel, 0), size(kernel, 1)) != (1, 1) or max(node.attrs["strides"]) > 1:
        return None
    return op("BatchMatMulV2", x, op("Reshape", kernel, [size(kernel, 2), -1]))


@sound("Conv2D", model(lambda x: op("Relu", conv(x * 0.017, 3, stride=2)), x=[1, 6, 6, 2]))
def input_scale_into_kernel(node: Node, x: Value, kernel: Value) -> Value | None:
    factors = operands(x, "Mul")
    if factors and factors[1].shape == ():
        return _conv_like(node, factors[0], kernel * factors[1])
    return None
