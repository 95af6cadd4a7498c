"""Random slices, pads, gathers, scatters and changes of shape against ONNX Runtime."""

import numpy as np
import pytest

from random_models import F32, I64, assert_family


def pad(c):
    c.since(7)
    shape, mode = (
        c.shape(),
        c.pick("constant", "edge", "reflect", "wrap" if c.opset >= 19 else None),
    )
    dtype = c.dtype() if c.opset >= 13 else F32
    listed = c.maybe(c.axes(len(shape)), 18)
    sizes = [shape[axis] for axis in listed] if listed else shape
    least = -1 if c.chance(0.3) else 0
    pads = [c.int(least * (n > 2), max(n - 1, 0) if mode == "reflect" else 4) for n in sizes * 2]
    x = c.data(shape, dtype)
    if c.opset < 11:
        c.out("Pad", x, pads=pads, mode=mode, value=c.maybe(1.5))
    else:
        axes = c.param(listed and [c.signed(axis, len(shape)) for axis in listed])
        c.out("Pad", x, c.param(pads), c.param(c.maybe(3), dtype), axes, mode=mode)


def slices(c):
    c.since(7)
    shape = c.shape()
    axes = [c.signed(axis, len(shape)) for axis in c.axes(len(shape))]
    dtype = c.pick(I64, I64, np.int32)
    far = int(np.iinfo(dtype).max)
    starts = [c.pick(0, 0, c.int(-6, 6), c.int(-2, 2), -1, far, -far - 1) for _ in axes]
    steps = c.maybe([c.pick(1, 1, 2, 3, -1, -1, -2) for _ in axes], 10)
    ends = [c.pick(c.int(-6, 6), far if n > 0 else -far - 1) for n in steps or [1] * len(axes)]
    x = c.data(shape, c.dtype())
    if c.opset < 10:
        c.out("Slice", x, starts=starts, ends=ends, axes=c.maybe(axes))
    else:
        c.out("Slice", x, *(c.param(v, dtype) for v in (starts, ends, c.maybe(axes), steps)))


def split(c):
    c.since(7)
    shape, count = c.shape(), c.int(1, 3)
    axis, parts = c.int(0, len(shape) - 1), c.maybe(c.ints(count, 0, 3))
    shape[axis] = sum(parts) if parts else count * c.int(1, 3)
    attrs = {"axis": c.signed(axis, len(shape)), "outputs": count}
    if not parts and c.opset >= 18:
        attrs["num_outputs"] = count
        shape[axis] += c.int(0, count - 1)
    c.moved("Split", c.data(shape, c.dtype()), at=13, split=parts, **attrs)


def places(c, length, shape, dtype=I64):
    return c.weights(c.rng.integers(-length * (c.opset >= 11), length, shape).astype(dtype))


def gather(c):
    c.since(7)
    shape = c.shape()
    axis = c.int(0, len(shape) - 1)
    shape[axis] = c.int(1, 4)
    x, dtype = c.data(shape, c.dtype()), c.pick(I64, np.int32)
    kind, sizes = "Gather", c.shape(0, 2)
    if c.opset >= 11 and c.chance():
        kind, sizes = "GatherElements", [c.int(min(n, 1), n) for n in shape]
        sizes[axis] = c.int(1, 5)
    c.out(kind, x, places(c, shape[axis], sizes, dtype), axis=c.signed(axis, len(shape)))


def gather_nd(c):
    c.since(13)
    shape = c.shape(empty=0)
    batch = c.int(0, len(shape) - 1)
    depth = c.int(1, len(shape) - batch)
    rows = places(c, min(shape[batch : batch + depth]), [*shape[:batch], *c.shape(0, 2), depth])
    c.out("GatherND", c.data(shape, c.dtype()), rows, batch_dims=batch)


def scatter(c):
    c.since(9)
    shape = c.shape(empty=0)
    reduction = c.maybe(c.pick("add", "mul", "max", "min"), 18)
    dtype = c.pick(F32, I64, np.float64) if reduction else c.dtype()
    x = c.data(shape, dtype)
    if c.opset >= 11 and c.chance():
        depth = c.int(1, len(shape))
        total = int(np.prod(shape[:depth]))
        flat = c.rng.choice(total, c.int(0, total), replace=bool(reduction))
        rows = np.stack(np.unravel_index(flat, shape[:depth]), -1) - c.pick(0, shape[:depth])
        updates = c.data([len(flat), *shape[depth:]], dtype)
        c.out("ScatterND", x, c.weights(rows), updates, reduction=reduction)
        return
    axis, sizes = c.int(0, len(shape) - 1), [c.int(1, n) for n in shape]
    distinct = c.weights(c.values(sizes).argsort(axis) - c.pick(0, shape[axis] * (c.opset >= 11)))
    indices = places(c, shape[axis], sizes) if reduction else distinct
    kind, axis = "ScatterElements" if c.opset >= 11 else "Scatter", c.signed(axis, len(shape))
    c.out(kind, x, indices, c.data(sizes, dtype), axis=axis, reduction=reduction)


def reshape(c):
    c.since(7)
    shape = c.shape(0)
    sizes = [*c.rng.permutation(shape).tolist(), *[1] * c.int(0, 1)]
    allows_zero = c.maybe(1, 14)
    for axis, (old, new) in enumerate(zip(shape, sizes, strict=False)):
        if old == new and not allows_zero and c.chance():
            sizes[axis] = 0
    if sizes and 0 not in shape and c.chance():
        sizes[c.int(0, len(sizes) - 1)] = -1
    c.out("Reshape", c.data(shape, c.dtype()), c.param(sizes), allowzero=allows_zero)


def unit_axes(c):
    c.since(7)
    shape = c.shape()
    units = c.axes(len(shape))
    axes = [c.signed(axis, len(shape)) for axis in units]
    if c.chance():
        x = c.data([1 if i in units else n for i, n in enumerate(shape)], c.dtype())
        c.moved("Squeeze", x, at=13, axes=axes if c.chance(0.8) else None)
    else:
        x = c.data([n for i, n in enumerate(shape) if i not in units], c.dtype())
        c.moved("Unsqueeze", x, at=13, axes=axes)


def rearrange(c):
    c.since(9)
    shape = c.shape()
    x, rank = c.data(shape, c.dtype()), len(shape)
    axis = c.signed(c.int(0, rank - 1), rank)
    match c.int(0, 6):
        case 0:
            c.out("Flatten", x, axis=c.pick(axis, axis, rank))
        case 1:
            c.out("Tile", x, c.param(c.ints(rank, c.pick(0, 1, 1), 3)))
        case 2:
            sizes = c.shape(0, 1) + [c.int(0, 3) if n == 1 else c.pick(1, n) for n in shape]
            c.out("Expand", x, c.param(sizes[c.int(0, 2) :]))
        case 3:
            c.out("Transpose", x, perm=c.maybe(c.rng.permutation(rank).tolist()))
        case 4:
            c.out("Shape", x, start=c.maybe(c.int(-5, 5), 15), end=c.maybe(c.int(-5, 5), 15))
        case 5:
            c.out("Compress", x, c.weights(c.values([min(shape)]) > 0), axis=c.maybe(axis))
        case 6:
            c.out("Concat", *[x] * c.int(1, 3), axis=axis)


def one_hot(c):
    c.since(11)
    shape, depth = c.shape(1, 3), c.int(1, 5)
    operands = c.data(shape, I64), c.param(c.pick(depth, [depth]))
    axis = c.maybe(c.int(-len(shape) - 1, len(shape)))
    c.out("OneHot", *operands, c.param([2, 5], c.pick(F32, I64)), axis=axis)


def top_k(c):
    c.since(7)
    shape = c.shape()
    axis = c.int(0, len(shape) - 1)
    x, k = (
        c.data(shape, c.pick(F32, I64, np.int32) if c.opset >= 11 else F32),
        c.int(min(shape[axis], 1), shape[axis]),
    )
    attrs = {"axis": c.signed(axis, len(shape)), "largest": c.maybe(0, 11), "outputs": 2}
    c.moved("TopK", x, at=10, k=[k] if c.opset >= 10 else k, **attrs)


def ranges(c):
    c.since(11)
    dtype = c.pick(F32, np.float64, I64, np.int32, np.int16)
    bounds = c.int(-9, 9) / 2, c.int(-9, 9) / 2, c.pick(1, 1.5, 3, -1, -2.5)
    c.out("Range", *(c.param(bound, dtype) for bound in bounds))


FAMILIES = [
    pad,
    slices,
    split,
    gather,
    gather_nd,
    scatter,
    reshape,
    unit_axes,
    rearrange,
    one_hot,
    top_k,
    ranges,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_onnx_runtime(family):
    assert_family(family)
