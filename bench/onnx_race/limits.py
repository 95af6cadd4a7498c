"""How close a row comes to what the machine can do at all."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import headrace as hr

from ..race.timing import settled_median_seconds
from .rows import Row


@dataclass
class Work:
    flops: int  # of float products and convolutions, by their definitions
    bytes: int  # of their weights, and of the feeds


@dataclass
class Limits:
    flops_per_second: float
    bytes_per_second: float

    def share(self, work: Work, seconds: float) -> tuple[str, float]:
        """The limit that binds the work, and how much of it a run of this length uses."""
        least = {
            "arithmetic": work.flops / self.flops_per_second,
            "memory": work.bytes / self.bytes_per_second,
        }
        binding = max(least, key=least.__getitem__)
        return binding, least[binding] / seconds


def _least_seconds(left: Any, right: Any) -> float:
    """By NumPy's BLAS, or by us if we are faster."""
    graph = hr.Graph()
    x = graph.placeholder("x", "float32", left.shape)
    ours = hr.Session(graph).make_callable([x @ graph.constant(right)], [x])
    steps = [lambda: left @ right, lambda: ours(left)]
    return min(min(settled_median_seconds(steps, 1)) for _ in range(20))


def measure_limits() -> Limits:
    """The best runs of a large square product, and of one row times 512 MiB."""
    square, wide = np.ones((1536, 1536), np.float32), np.ones((4096, 1 << 15), np.float32)
    return Limits(
        2 * len(square) ** 3 / _least_seconds(square, square),
        wide.nbytes / _least_seconds(np.ones((1, len(wide)), np.float32), wide),
    )


def _terms_per_result(node: Any) -> Any:
    left, right = (value.shape for value in node.inputs[:2])
    if node.op == "DepthwiseConv2dNative":
        return math.prod(right[:2])
    if node.op in ("Conv2D", "Conv3D"):
        return math.prod(right[:-1])
    return left[-2 if node.attrs.get("transpose_a") or node.attrs.get("adj_x") else -1]


def work_of(row: Row) -> Work:
    """Products inside loops, and those whose shapes depend on values, are left out."""
    feeds = row.feeds()
    shapes = {name: array.shape for name, array in feeds.items()}
    passes = "inline,shape_propagation,constant_folding,simplify,dead_code"
    work = Work(0, sum(array.nbytes for array in feeds.values()))
    for node in hr.optimize(hr.load(row.model), passes, shapes=shapes).nodes:
        if node.op not in ("MatMul", "BatchMatMulV2", "Conv2D", "Conv3D", "DepthwiseConv2dNative"):
            continue
        known: list[Any] = [value.shape for value in (*node.inputs, *node.outputs)]
        if any(shape is None or None in shape for shape in known):
            continue
        work.flops += 2 * math.prod(known[-1]) * _terms_per_result(node)
        if node.inputs[1].node.op == "Const":
            work.bytes += 4 * math.prod(known[1])
    return work
