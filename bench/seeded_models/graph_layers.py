"""The layers as a graph, op by op as a model's exporter writes them. Nothing is fused or folded."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import headrace as hr

from .layers import EPSILON, MASKED, Layer, Model, Weights

_SWAP_HEADS_AND_TOKENS = [0, 2, 1, 3]


def _window(window: int, stride: int) -> dict[str, Any]:
    return {
        "strides": [1, stride, stride, 1],
        "padding": "EXPLICIT",
        "explicit_paddings": [0, 0, *[window // 2] * 4, 0, 0],
    }


class GraphLayers:
    def __init__(self, graph: hr.Graph) -> None:
        self._constant = graph.constant

    def dense(self, kernel: Weights, bias: Weights | None) -> Layer:
        def layer(x: Any) -> Any:
            op = "MatMul" if len(x.shape) == 2 else "BatchMatMulV2"
            product = hr.op(op, x, self._constant(kernel))
            return product if bias is None else hr.op("BiasAdd", product, self._constant(bias))

        return layer

    def embedding(self, table: Weights) -> Layer:
        return lambda ids: hr.op("GatherV2", self._constant(table), ids, np.int32(0))

    def layer_norm(self, scale: Weights, offset: Weights) -> Layer:
        def layer(x: Any) -> Any:
            centered = x - hr.op("Mean", x, -1, keep_dims=True)
            variance = hr.op("Mean", hr.op("Square", centered), -1, keep_dims=True)
            return centered * hr.op("Rsqrt", variance + EPSILON) * scale + offset

        return layer

    def convolution(self, filters: Weights, stride: int, is_depthwise: bool) -> Layer:
        op = "DepthwiseConv2dNative" if is_depthwise else "Conv2D"
        held = self._constant(filters.swapaxes(2, 3) if is_depthwise else filters)
        return lambda x: hr.op(op, x, held, **_window(len(filters), stride))

    def batch_norm(
        self, scale: Weights, offset: Weights, mean: Weights, variance: Weights
    ) -> Layer:
        held = [self._constant(weights) for weights in (scale, offset, mean, variance)]
        return lambda x: hr.op("FusedBatchNormV3", x, *held, epsilon=EPSILON, is_training=False)[0]

    def gelu(self, x: Any) -> Any:
        return x * (hr.op("Erf", x / math.sqrt(2)) + 1) * 0.5

    def tanh_gelu(self, x: Any) -> Any:
        return 0.5 * x * (1 + hr.op("Tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    def relu(self, x: Any) -> Any:
        return hr.op("Relu", x)

    def relu6(self, x: Any) -> Any:
        return hr.op("Relu6", x)

    def split(self, x: Any, count: int) -> Any:
        return hr.op("Split", -1, x, num_split=count)

    def split_heads(self, x: Any, heads: int) -> Any:
        split = hr.op("Reshape", x, [*x.shape[:2], heads, -1])
        return hr.op("Transpose", split, _SWAP_HEADS_AND_TOKENS)

    def join_heads(self, x: Any) -> Any:
        swapped = hr.op("Transpose", x, _SWAP_HEADS_AND_TOKENS)
        return hr.op("Reshape", swapped, [x.shape[0], x.shape[2], -1])

    def append_tokens(self, past: Any, new: Any) -> Any:
        return hr.op("ConcatV2", past, new, 2)

    def mask_bias(self, mask: Any) -> Any:
        return (1 - mask[:, None, None, :].astype("float32")) * MASKED

    def attention(self, query: Any, key: Any, value: Any, bias: Any) -> Any:
        scores = hr.op("BatchMatMulV2", query, hr.op("Transpose", key, [0, 1, 3, 2]))
        shares = hr.op("Softmax", scores / math.sqrt(query.shape[3]) + bias)
        return hr.op("BatchMatMulV2", shares, value)

    def images(self, x: Any) -> Any:
        return x

    def max_pool(self, x: Any) -> Any:
        return hr.op("MaxPool", x, ksize=[1, 3, 3, 1], **_window(3, 2))

    def mean_pool(self, x: Any) -> Any:
        return hr.op("Mean", x, [1, 2])


def placeholders(graph: hr.Graph, inputs: list[NDArray[Any]]) -> list[hr.Value]:
    return [graph.placeholder(f"in{i}", x.dtype, x.shape) for i, x in enumerate(inputs)]


def add_model(graph: hr.Graph, model: Model, feeds: list[hr.Value]) -> list[hr.Value]:
    return model.on(GraphLayers(graph))(*feeds)
