"""What a model needs of a library, and layers whose weights are drawn from a seed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]
Layer = Callable[[Any], Any]
Forward = Callable[..., list[Any]]

EPSILON = 1e-5
MASKED = -1e9


class Layers(Protocol):
    """Each library spells these as its users do. Its tensors must also have `+`.

    Those that take weights convert them once, and return the layer.
    """

    def dense(self, kernel: Weights, bias: Weights | None) -> Layer:
        """Along the last axis. The kernel is [inputs, outputs]."""

    def embedding(self, table: Weights) -> Layer: ...

    def layer_norm(self, scale: Weights, offset: Weights) -> Layer: ...

    def convolution(self, filters: Weights, stride: int, is_depthwise: bool) -> Layer:
        """Pads by half a window. The filters are [height, width, inputs of a group, outputs]."""

    def batch_norm(
        self, scale: Weights, offset: Weights, mean: Weights, variance: Weights
    ) -> Layer: ...

    def gelu(self, x: Any) -> Any: ...

    def tanh_gelu(self, x: Any) -> Any: ...

    def relu(self, x: Any) -> Any: ...

    def relu6(self, x: Any) -> Any: ...

    def split(self, x: Any, count: int) -> Any:
        """Along the last axis."""

    def split_heads(self, x: Any, heads: int) -> Any:
        """From [batch, tokens, width] to [batch, heads, tokens, width / heads]."""

    def join_heads(self, x: Any) -> Any: ...

    def append_tokens(self, past: Any, new: Any) -> Any:
        """Of tensors that are split into heads."""

    def mask_bias(self, mask: Any) -> Any:
        """From integers [batch, tokens] to [batch, 1, 1, tokens]: MASKED for a 0, and 0 for a 1."""

    def attention(self, query: Any, key: Any, value: Any, bias: Any) -> Any: ...

    def images(self, x: Any) -> Any:
        """From NHWC to the order of axes that the library's other layers take."""

    def max_pool(self, x: Any) -> Any:
        """3x3 with a stride of 2, padded by 1."""

    def mean_pool(self, x: Any) -> Any:
        """To [batch, channels]."""


@dataclass(frozen=True)
class Model:
    name: str
    build: Callable[["Seeded"], Forward]
    make_inputs: Callable[[int], list[NDArray[Any]]]  # for a batch size

    def on(self, layers: Layers) -> Forward:
        return self.build(Seeded(layers))


class Seeded:
    """Gives every library the same weights, scaled so that values stay near 1 at any depth."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self._random = np.random.default_rng(1)

    def weights(self, *shape: int, deviation: float, mean: float = 0) -> Weights:
        values = self._random.random(shape, np.float32)
        values -= 0.5
        values *= deviation * math.sqrt(12)
        values += mean
        return values

    def _near(self, mean: float, size: int) -> Weights:
        return self.weights(size, deviation=0.1, mean=mean)

    def dense(self, inputs: int, outputs: int) -> Layer:
        kernel = self.weights(inputs, outputs, deviation=inputs**-0.5)
        return self.layers.dense(kernel, self._near(0, outputs))

    def embedding(self, rows: int, width: int) -> Layer:
        return self.layers.embedding(self.weights(rows, width, deviation=1))

    def layer_norm(self, width: int) -> Layer:
        return self.layers.layer_norm(self._near(1, width), self._near(0, width))

    def normed_convolution(
        self, window: int, inputs: int, outputs: int, stride: int = 1, is_depthwise: bool = False
    ) -> Layer:
        depth = 1 if is_depthwise else inputs
        deviation = math.sqrt(1.5 / (window * window * depth))
        filters = self.weights(window, window, depth, outputs, deviation=deviation)
        convolve = self.layers.convolution(filters, stride, is_depthwise)
        norm = self.layers.batch_norm(*(self._near(mean, outputs) for mean in (1, 0, 0, 1)))
        return lambda x: norm(convolve(x))
