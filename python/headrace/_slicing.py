"""Turns a Python subscript into the operands and masks of a StridedSlice."""

import operator
from typing import Any

import numpy as np

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def strided_slice(subscript: Any) -> tuple[list[Any], dict[str, int]]:
    """The `begin`, `end` and `strides` inputs, and the attributes."""
    masks = dict.fromkeys(_MASKS, 0)
    rows = []
    for axis, item in enumerate(subscript if isinstance(subscript, tuple) else (subscript,)):
        if item is None or item is ...:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= 1 << axis
            rows.append((0, 0, 1))
        elif isinstance(item, slice):
            masks["begin_mask"] |= (item.start is None) << axis
            masks["end_mask"] |= (item.stop is None) << axis
            bounds = (item.start, 0), (item.stop, 0), (item.step, 1)
            begin, end, step = (absent if x is None else _index(x) for x, absent in bounds)
            rows.append((begin, end, step))
        else:
            masks["shrink_axis_mask"] |= 1 << axis
            rows.append((_index(item), _index(item) + 1, 1))
    return list(np.array(rows, np.int64).reshape(-1, 3).T), masks


def _index(item: Any) -> int:
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        raise TypeError(
            f"a Value is sliced by integers, slices, None and ..., not by {item!r:.40}; "
            'for other indices use hr.op("GatherV2", ...)'
        )
    return operator.index(item)
