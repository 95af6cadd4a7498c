"""Five graphs that gain from fusion, written once for any array library.

This module needs only NumPy, so that a race against other peers can share it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Size = tuple[int, int]  # rows, columns
SIZES: tuple[Size, ...] = ((16, 250), (1000, 1000), (4096, 4096))
ALIGNMENT = 64  # TensorFlow copies a feed that is less aligned


@dataclass(frozen=True)
class Library:
    """What the formulas need beyond operators. Splits and reductions are along the last axis."""

    tanh: Callable[[Any], Any]
    sigmoid: Callable[[Any], Any]
    rsqrt: Callable[[Any], Any]
    square: Callable[[Any], Any]
    maximum: Callable[[Any, Any], Any]
    where: Callable[[Any, Any, Any], Any]
    split: Callable[[Any, int], Any]
    row_sum: Callable[[Any], Any]  # drops the axis
    row_mean: Callable[[Any], Any]  # keeps it


NUMPY = Library(
    tanh=np.tanh,
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    rsqrt=lambda x: 1 / np.sqrt(x),
    square=np.square,
    maximum=np.maximum,
    where=np.where,
    split=lambda x, count: np.split(x, count, -1),
    row_sum=lambda x: x.sum(-1),
    row_mean=lambda x: x.mean(-1, keepdims=True),
)


def chain(lib: Library, x: Any, y: Any) -> list[Any]:
    """18 arithmetic ops."""
    a = (x * y + x) * 0.5 - y
    b = lib.maximum(a * a + x, y) * 0.25
    c = (x + y) / (abs((b - x) * (b + y)) + 1)
    return [(c * 1.5 - x) * y]


def gelu(lib: Library, x: Any, bias: Any) -> list[Any]:
    h = x + bias
    return [0.5 * h * (1 + lib.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * h * h * h)))]


def lstm_gates(lib: Library, gates: Any, cell: Any) -> list[Any]:
    admit, forget, candidate, emit = lib.split(gates, 4)
    new_cell = lib.sigmoid(forget) * cell + lib.sigmoid(admit) * lib.tanh(candidate)
    return [lib.sigmoid(emit) * lib.tanh(new_cell), new_cell]


def huber_loss(lib: Library, predicted: Any, wanted: Any) -> list[Any]:
    delta = 1.5
    error = predicted - wanted
    size = abs(error)
    losses = lib.where(size <= delta, 0.5 * lib.square(error), delta * (size - 0.5 * delta))
    return [lib.row_sum(losses)]


def layer_norm(lib: Library, x: Any, gain: Any, bias: Any) -> list[Any]:
    centered = x - lib.row_mean(x)
    variance = lib.row_mean(lib.square(centered))
    return [centered * lib.rsqrt(variance + 1e-5) * gain + bias]


def _aligned_normal(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
    size = 4 * math.prod(shape)
    block = np.empty(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    array = block[start : start + size].view(np.float32).reshape(shape)
    rng.standard_normal(dtype=np.float32, out=array)
    return array


@dataclass(frozen=True)
class Fusable:
    name: str
    formula: Callable[..., list[Any]]  # of a Library and the inputs
    shapes: Callable[[int, int], list[tuple[int, ...]]]  # of the inputs, from rows and columns

    def inputs(self, size: Size) -> list[NDArray[np.float32]]:
        rng = np.random.default_rng(1)
        return [_aligned_normal(shape, rng) for shape in self.shapes(*size)]

    def reference(self, inputs: list[NDArray[np.float32]]) -> list[NDArray[np.float32]]:
        """Computed in float64, a few rows at a time to stay in cache, and rounded once."""
        step = 16
        blocks = []
        for row in range(0, len(inputs[0]), step):
            parts = [x[row : row + step] if x.ndim == 2 else x for x in inputs]
            blocks.append(self.formula(NUMPY, *(part.astype(np.float64) for part in parts)))
        return [np.concatenate(output, dtype=np.float32) for output in zip(*blocks, strict=True)]


def check_results(who: str, results: list[Any], reference: list[NDArray[np.float32]]) -> None:
    for got, wanted in zip(results, reference, strict=True):
        if got.dtype != wanted.dtype or got.shape != wanted.shape:
            raise AssertionError(f"{who}: {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}")
        # Inputs are near 1, so this also covers results that cancel to near 0.
        error = float(np.max(np.abs(got - wanted) / (1 + np.abs(wanted))))
        if not error < 2e-5:
            raise AssertionError(f"{who}: off by {error:.2g} from the float64 result")


FUSABLES = (
    Fusable("chain", chain, lambda rows, cols: [(rows, cols), (rows, cols)]),
    Fusable("gelu", gelu, lambda rows, cols: [(rows, cols), (cols,)]),
    Fusable("lstm_gates", lstm_gates, lambda rows, cols: [(rows, 4 * cols), (rows, cols)]),
    Fusable("huber_loss", huber_loss, lambda rows, cols: [(rows, cols), (rows, cols)]),
    Fusable("layer_norm", layer_norm, lambda rows, cols: [(rows, cols), (cols,), (cols,)]),
)
