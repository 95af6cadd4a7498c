"""The layers in NumPy, whose float64 results are the reference. JAX shares most of them."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .layers import EPSILON, MASKED, Layer, Model, Weights


def _taps(x: Any, window: int, stride: int, padding: float) -> Iterator[Any]:
    """For each place in the window, row by row, what it covers at every output."""
    half, (_, height, width, _) = window // 2, x.shape
    padded = np.pad(x, [(0, 0), (half, half), (half, half), (0, 0)], constant_values=padding)
    for row, column in itertools.product(range(window), repeat=2):
        yield padded[:, row : row + height : stride, column : column + width : stride]


class NumPyLayers:
    xp: Any = np
    dtype: Any = np.float64

    def _held(self, weights: Weights) -> Any:
        return self.xp.asarray(weights, self.dtype)

    def dense(self, kernel: Weights, bias: Weights | None) -> Layer:
        matrix = self._held(kernel)
        if bias is None:
            return lambda x: self.xp.tensordot(x, matrix, 1)
        row = self._held(bias)
        return lambda x: self.xp.tensordot(x, matrix, 1) + row

    def embedding(self, table: Weights) -> Layer:
        rows = self._held(table)
        return lambda ids: rows[ids]

    def layer_norm(self, scale: Weights, offset: Weights) -> Layer:
        gamma, beta = self._held(scale), self._held(offset)

        def layer(x: Any) -> Any:
            deviation = self.xp.sqrt(x.var(-1, keepdims=True) + EPSILON)
            return (x - x.mean(-1, keepdims=True)) / deviation * gamma + beta

        return layer

    def convolution(self, filters: Weights, stride: int, is_depthwise: bool) -> Layer:
        matrices = self._held(filters).reshape(-1, *filters.shape[2:])

        def layer(x: Any) -> Any:
            pairs = zip(_taps(x, len(filters), stride, 0), matrices, strict=True)
            return sum(tap * w if is_depthwise else np.tensordot(tap, w, 1) for tap, w in pairs)

        return layer

    def batch_norm(
        self, scale: Weights, offset: Weights, mean: Weights, variance: Weights
    ) -> Layer:
        factor = self._held(scale) / self.xp.sqrt(self._held(variance) + EPSILON)
        shift = self._held(offset) - self._held(mean) * factor
        return lambda x: x * factor + shift

    def gelu(self, x: Any) -> Any:
        return 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))

    def tanh_gelu(self, x: Any) -> Any:
        return 0.5 * x * (1 + self.xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    def relu(self, x: Any) -> Any:
        return self.xp.maximum(x, 0)

    def relu6(self, x: Any) -> Any:
        return self.xp.clip(x, 0, 6)

    def split(self, x: Any, count: int) -> Any:
        return self.xp.split(x, count, -1)

    def split_heads(self, x: Any, heads: int) -> Any:
        return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)

    def join_heads(self, x: Any) -> Any:
        return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)

    def append_tokens(self, past: Any, new: Any) -> Any:
        return self.xp.concatenate([past, new], 2)

    def mask_bias(self, mask: Any) -> Any:
        return (1 - mask[:, None, None, :].astype(self.dtype)) * MASKED

    def _softmax(self, x: Any) -> Any:
        powers = np.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    def attention(self, query: Any, key: Any, value: Any, bias: Any) -> Any:
        return self._softmax(query @ key.swapaxes(2, 3) * query.shape[3] ** -0.5 + bias) @ value

    def images(self, x: Any) -> Any:
        return x

    def max_pool(self, x: Any) -> Any:
        return np.max(list(_taps(x, 3, 2, -math.inf)), 0)

    def mean_pool(self, x: Any) -> Any:
        return x.mean((1, 2))


def reference(model: Model, inputs: list[NDArray[Any]]) -> list[NDArray[np.float64]]:
    return model.on(NumPyLayers())(*inputs)


def check_outputs(
    wanted: list[NDArray[np.float64]], tolerance: float, results: list[NDArray[Any]]
) -> None:
    """The tolerance is a share of each output's largest magnitude."""
    for index, (got, exact) in enumerate(zip(results, wanted, strict=True)):
        if got.dtype != np.float32 or got.shape != exact.shape:
            raise AssertionError(f"output {index} is {got.dtype}{got.shape}, not {exact.shape}")
        error = float(np.abs(got - exact).max() / np.abs(exact).max())
        if not error < tolerance:
            raise AssertionError(f"output {index} is off by {error:.2g} from the float64 result")
