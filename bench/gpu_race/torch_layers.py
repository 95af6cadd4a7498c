"""The models' layers in PyTorch, with its fused operators and images that are channels-last."""

from typing import Any

import torch
from torch.nn import functional

from bench.seeded_models.layers import EPSILON, MASKED, Layer, Weights


class TorchLayers:
    def __init__(self, device: str) -> None:
        self._device = device

    def _held(self, weights: Weights, layout: Any = torch.contiguous_format) -> Any:
        """torch.compile freezes a parameter, where it would copy a tensor at every replay."""
        tensor = torch.from_numpy(weights).to(self._device).clone(memory_format=layout)
        return torch.nn.Parameter(tensor, requires_grad=False)

    def dense(self, kernel: Weights, bias: Weights | None) -> Layer:
        matrix, row = self._held(kernel.T), None if bias is None else self._held(bias)
        return lambda x: functional.linear(x, matrix, row)

    def embedding(self, table: Weights) -> Layer:
        rows = self._held(table)
        return lambda ids: functional.embedding(ids, rows)

    def layer_norm(self, scale: Weights, offset: Weights) -> Layer:
        gamma, beta = self._held(scale), self._held(offset)
        return lambda x: functional.layer_norm(x, gamma.shape, gamma, beta, EPSILON)

    def convolution(self, filters: Weights, stride: int, is_depthwise: bool) -> Layer:
        held = self._held(filters.transpose(3, 2, 0, 1), torch.channels_last)
        padding, groups = len(filters) // 2, len(held) if is_depthwise else 1
        return lambda x: functional.conv2d(x, held, None, stride, padding, groups=groups)

    def batch_norm(
        self, scale: Weights, offset: Weights, mean: Weights, variance: Weights
    ) -> Layer:
        held = [self._held(weights) for weights in (mean, variance, scale, offset)]
        return lambda x: functional.batch_norm(x, *held, eps=EPSILON)

    def gelu(self, x: Any) -> Any:
        return functional.gelu(x)

    def tanh_gelu(self, x: Any) -> Any:
        return functional.gelu(x, approximate="tanh")

    def relu(self, x: Any) -> Any:
        return functional.relu(x, inplace=True)

    def relu6(self, x: Any) -> Any:
        return functional.relu6(x, inplace=True)

    def split(self, x: Any, count: int) -> Any:
        return x.chunk(count, -1)

    def split_heads(self, x: Any, heads: int) -> Any:
        return x.unflatten(2, (heads, -1)).transpose(1, 2)

    def join_heads(self, x: Any) -> Any:
        return x.transpose(1, 2).flatten(2)

    def append_tokens(self, past: Any, new: Any) -> Any:
        return torch.cat([past, new], 2)

    def mask_bias(self, mask: Any) -> Any:
        return (1 - mask[:, None, None, :].float()) * MASKED

    def attention(self, query: Any, key: Any, value: Any, bias: Any) -> Any:
        return functional.scaled_dot_product_attention(query, key, value, bias)

    def images(self, x: Any) -> Any:
        return x.permute(0, 3, 1, 2)

    def max_pool(self, x: Any) -> Any:
        return functional.max_pool2d(x, 3, 2, 1)

    def mean_pool(self, x: Any) -> Any:
        return x.mean((2, 3))
