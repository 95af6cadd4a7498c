"""The rows that time one op. This module needs only NumPy, so that the GPU's race can share it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class KernelCase:
    op: str
    name: str
    make_inputs: Callable[[], dict[str, Any]]  # in order, under TensorFlow's names
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def summed_axes(self) -> tuple[int, ...]:
        """Of a BiasAddGrad."""
        return (0, 1) if self.attrs["data_format"] == "NHWC" else (0, 2, 3)


class ExactSum:
    """For checking sums, whose order differs between the sides."""

    def __init__(self, terms: NDArray[Any], axes: tuple[int, ...]) -> None:
        terms = terms.astype(np.float32, copy=False)
        self.value = terms.sum(axes, np.float64)
        # Rounding errors grow with this, however much the terms cancel.
        self._term_norm = float(np.sqrt(np.square(terms).sum(axes, np.float64).max()))

    def check(self, got: NDArray[Any]) -> None:
        # Sums accumulate in float32 and are then rounded to their dtype.
        accumulated = 16 * float(np.finfo(np.float32).eps) * self._term_norm
        rounded = float(np.finfo(got.dtype).eps)
        np.testing.assert_allclose(got.astype(np.float64), self.value, rounded, accumulated)


def random(shape: tuple[int, ...], dtype: Any, scale: float = 100) -> NDArray[Any]:
    rng = np.random.default_rng(1)
    values = (rng.random(shape, np.float32) * 2 - 1) * scale
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.random(shape, np.float32)
    return values.astype(dtype)


def unary(op: str, dtype: Any, shape: tuple[int, ...]) -> KernelCase:
    argument = "input" if op == "Conj" else "x"
    name = f"{op} {np.dtype(dtype)} {np.prod(shape):,}"
    return KernelCase(op, name, lambda: {argument: random(shape, dtype)})


def binary(op: str, dtype: Any, shape: tuple[int, ...], other: tuple[int, ...]) -> KernelCase:
    left, right = ("value", "bias") if op == "BiasAdd" else ("x", "y")
    size = f"{np.prod(shape):,} with a scalar" if not other else f"{list(shape)} with {list(other)}"
    name = f"{op} {np.dtype(dtype)} {size}"
    return KernelCase(op, name, lambda: {left: random(shape, dtype), right: random(other, dtype)})


def bias_add_grad(dtype: Any, data_format: str, size: tuple[int, int, int]) -> KernelCase:
    shape = size if data_format == "NHWC" else (1, size[2], size[0], size[1])
    return KernelCase(
        "BiasAddGrad",
        f"BiasAddGrad {np.dtype(dtype)} {data_format} {'x'.join(map(str, size))}",
        lambda: {"out_backprop": random(shape, dtype, 1)},
        {"data_format": data_format},
    )


def bincount(count: int, bins: int, values: str) -> KernelCase:
    def make_inputs() -> dict[str, Any]:
        array = np.random.default_rng(1).integers(0, 2**31 if values == "any int" else bins, count)
        if values == "hot bin":
            array[array % 10 != 0] = bins // 2
        return {
            "arr": array.astype(np.int32),
            "size": np.int32(bins),
            "weights": np.zeros(0, np.int32),
        }

    return KernelCase("Bincount", f"Bincount {count:,} into {bins:,}, {values}", make_inputs)


def standard_cases() -> Iterator[KernelCase]:
    floats, complexes = (np.float32, np.float64), (np.complex64, np.complex128)
    for op, dtypes in [("Floor", floats), ("Rint", floats), ("Conj", complexes)]:
        for dtype in dtypes:
            for depth in (1, 8, 64, 256):
                yield unary(op, dtype, (64, 64, depth))
    for op in ("Less", "Add"):
        for depth in (1, 8, 32, 256):
            yield binary(op, np.float32, (64, 64, depth), ())
    for rows, cols in [(512, 2048), (512, 4096), (2048, 512), (4096, 512)]:
        yield binary("BiasAdd", np.float32, (rows, cols), (cols,))
        yield binary("BiasAdd", np.float16, (rows, cols), (cols,))
        yield binary("Add", np.float32, (rows, cols), (rows, 1))
        yield binary("Add", np.float32, (rows, cols), (cols,))
    for summed in (np.float32, np.float16):
        for data_format in ("NHWC", "NCHW"):
            for size in [
                (64, 64, 64),
                (512, 512, 4),
                (512, 512, 1),
                (4096, 4096, 4),
                (4096, 4096, 1),
            ]:
                yield bias_add_grad(summed, data_format, size)
    for values in ("any int", "in range", "hot bin"):
        for count in (32, 64, 128):
            for bins in (1000, 2000, 5000):
                yield bincount(count * 1024, bins, values)


def other_size_cases() -> Iterator[KernelCase]:
    """Sizes that are no power of two, and sizes past any cache."""
    for count in (50_000, 2**25):
        yield unary("Floor", np.float32, (count,))
        yield binary("Less", np.float32, (count,), ())
    for shape in [(100_000, 3), (1000, 500), (2**16, 500)]:
        yield binary("BiasAdd", np.float32, shape, shape[1:])
        yield binary("BiasAdd", np.float16, shape, shape[1:])
        yield binary("Add", np.float32, shape, (shape[0], 1))
    for data_format in ("NHWC", "NCHW"):
        yield bias_add_grad(np.float32, data_format, (300, 500, 3))
        yield bias_add_grad(np.float16, data_format, (30, 30, 500))
    yield bincount(50_000, 300, "in range")
