"""The models' layers in JAX, where they differ from NumPy's."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from bench.seeded_models.layers import Layer, Weights
from bench.seeded_models.numpy_layers import NumPyLayers


class JaxLayers(NumPyLayers):
    xp = jnp
    dtype = jnp.float32

    def convolution(self, filters: Weights, stride: int, is_depthwise: bool) -> Layer:
        held, half = self._held(filters), len(filters) // 2
        return lambda x: jax.lax.conv_general_dilated(
            x,
            held,
            (stride, stride),
            [(half, half)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=filters.shape[3] if is_depthwise else 1,
        )

    def gelu(self, x: Any) -> Any:
        return jax.nn.gelu(x, approximate=False)

    def _softmax(self, x: Any) -> Any:
        return jax.nn.softmax(x)

    def max_pool(self, x: Any) -> Any:
        padding = [(0, 0), (1, 1), (1, 1), (0, 0)]
        return jax.lax.reduce_window(x, -math.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
