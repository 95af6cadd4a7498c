"""Pipelines: their stages, and the functions that they map."""

from typing import Any

import headrace as hr
from headrace import Node, Value

from .cases import sound, wrong
from .models import (
    is_constant,
    op,
    operands,
    pipeline,
)

_range = hr.data.Dataset.range


def _stage_like(node: Node, *inputs: Any) -> Value:
    attrs = node.attrs
    return op(
        node.op, *inputs, output_types=attrs["output_types"], output_shapes=attrs["output_shapes"]
    )


@wrong("FloorMod", pipeline(_range(400).map(lambda i: i % 150).batch(16)), exact=True)
def single_subtraction(node: Node, x: Value, y: Value) -> Value:
    """Right until the 300th element."""
    return op("SelectV2", x >= y, x - y, x)


@wrong("RealDiv", pipeline(_range(256).map(lambda i: i.astype("float32") / 255)))
def pixels_over_256(node: Node, x: Value, y: Value) -> Value | None:
    """Scales by the nearest power of two."""
    return x * (1 / 256) if is_constant(y, 255) else None


@wrong("Greater", pipeline(_range(60).filter(lambda i: i * i > 49)), exact=True)
def filter_keeps_boundary(node: Node, x: Value, y: Value) -> Value:
    """Lets one more element through."""
    return ~(x < y)


@wrong("BatchDatasetV2", pipeline(_range(50).batch(8)), exact=True)
def dropped_remainder(node: Node, source: Value, count: Value, drop: Value) -> Value | None:
    """Loses the last, short batch."""
    return None if drop.constant else _stage_like(node, source, count, True)


@wrong("TakeDataset", pipeline(_range(30).skip(5).take(12)), exact=True)
def take_before_skip(node: Node, source: Value, count: Value) -> Value | None:
    """The count must grow by what is skipped."""
    inner = operands(source, "SkipDataset")
    return _stage_like(source.node, _stage_like(node, inner[0], count), inner[1]) if inner else None


@sound("RealDiv", pipeline(_range(256).map(lambda i: i.astype("float32") / 255).batch(32)))
def reciprocal_in_map(node: Node, x: Value, y: Value) -> Value | None:
    return None if y.constant is None else x * (1 / y.constant)


@sound("SkipDataset", pipeline(_range(30).skip(5).skip(3)), exact=True)
def merged_skips(node: Node, source: Value, count: Value) -> Value | None:
    inner = operands(source, "SkipDataset")
    if inner and min(count.constant, inner[1].constant) >= 0:
        return _stage_like(node, inner[0], count.constant + inner[1].constant)
    return None
