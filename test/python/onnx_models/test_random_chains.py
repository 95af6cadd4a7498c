"""Random networks on channels-first tensors, which work `transpose_sinking` and export's layouts.

Each step takes a value and its shape, and gives a new value, or None where it does not apply.
"""

import numpy as np
import pytest

from onnx_helpers import oracle
from random_models import F32, assert_family


def convolve(c, x, shape, known):
    axes = len(shape) - 2
    if not 1 <= axes <= 3:
        return None
    groups, taps = c.pick(1, 1, shape[1]), c.ints(axes, 1, 3)
    outs, kind = groups * c.int(1, 3), c.pick("Conv", "Conv", "Conv", "ConvTranspose")
    sizes = [outs, shape[1] // groups] if kind == "Conv" else [shape[1], outs // groups]
    w, b = c.constant(c.values(sizes + taps) / 3), c.maybe(c.constant(c.values([outs])))
    pads = [n // 2 for n in taps] + [(n - 1) // 2 for n in taps]
    return c.op(kind, x, w, b, group=groups, pads=pads, strides=c.maybe(c.ints(axes, 1, 2)))


def pool(c, x, shape, known):
    if not 3 <= len(shape) <= 5:
        return None
    if c.chance(0.3):
        return c.op(c.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    taps = [c.int(1, min(n, 3)) for n in shape[2:]]
    pads = c.maybe([c.int(0, n - 1) for n in taps * 2])
    return c.op(c.pick("MaxPool", "AveragePool"), x, kernel_shape=taps, pads=pads)


def normalize(c, x, shape, known):
    if len(shape) < 3:
        return None
    kind, count = c.pick(("BatchNormalization", 4), ("InstanceNormalization", 2))
    if c.chance(0.3):
        axis = c.int(-len(shape), -1)
        scale = c.constant(c.values(shape[axis:]))
        return c.op("LayerNormalization", x, scale, axis=axis, epsilon=0.1)
    return c.op(
        kind, x, *(c.constant(abs(c.values(shape[1:2]))) for _ in range(count)), epsilon=0.1
    )


def activate(c, x, shape, known):
    if c.chance(0.3):
        kind = c.pick("Softmax", "LogSoftmax")
        return c.op(kind, x, axis=c.int(-len(shape), len(shape) - 1))
    return c.op(c.pick("Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSwish", "Elu", "Neg"), x)


def with_operand(c, x, shape, known):
    sizes = [c.pick(1, n) for n in shape][c.int(0, len(shape)) :]
    if len(shape) < 5 and c.chance(0.1):
        sizes = [2, *[1] * len(shape)]
    other = c.weights(c.values(sizes))
    if c.chance(0.15):
        return c.op("Where", c.weights(c.values(sizes) > 0), x, other)
    if len(sizes) <= len(shape) and c.chance(0.15):
        return c.op("PRelu", x, other)
    return c.op(c.pick("Add", "Sub", "Mul", "Max"), *c.pick((x, other), (other, x)))


def join(c, x, shape, known):
    def fits(sizes):
        return all(a == b or 1 in (a, b) for a, b in zip(sizes[::-1], shape[::-1], strict=False))

    return c.op(c.pick("Add", "Mul", "Sub"), x, c.pick(*(y for y in known if fits(known[y]))))


def concatenate(c, x, shape, known):
    axis = c.int(0, len(shape) - 1)

    def rest(sizes):
        return len(sizes), sizes[:axis], sizes[axis + 1 :]

    other = c.pick(*(y for y in known if rest(known[y]) == rest(shape)))
    other = c.pick(other, other, c.weights(c.values(shape)))
    return c.op("Concat", x, other, axis=c.signed(axis, len(shape)))


def cut(c, x, shape, known):
    axes = c.axes(len(shape))[:2]
    axis, length = c.signed(axes[0], len(shape)), shape[axes[0]]
    if length > 1 and c.chance(0.3):
        return c.pick(*c.op("Split", x, c.param([1, length - 1]), axis=axis, outputs=2))
    if len(shape) > 1 and c.chance(0.3):
        return c.op("Gather", x, c.param(c.pick(-1, [0, -1], [[0], [-1]])), axis=axis)
    starts, steps = [c.int(0, shape[a] - 1) for a in axes], [c.pick(1, 1, 2, -1) for _ in axes]
    return c.op("Slice", x, *map(c.param, (starts, [99 * n for n in steps], axes, steps)))


def grow(c, x, shape, known):
    if c.chance(0.2):
        return c.op("Tile", x, c.param(c.ints(len(shape), 1, 2)))
    if len(shape) in (3, 4) and c.chance():
        scales = c.param([1, 1, *c.ints(len(shape) - 2, 1, 2)], F32)
        return c.op("Resize", x, None, scales, mode=c.pick("nearest", "linear"))
    pads = [c.int(0, min(n - 1, 1)) for n in shape * 2]
    return c.op("Pad", x, c.param(pads), mode=c.pick("constant", "reflect", "edge"))


def reduce(c, x, shape, known):
    axes = [c.signed(axis, len(shape)) for axis in c.axes(len(shape))[:2]]
    if c.chance(0.15):
        return c.op("CumSum", x, c.param(axes[0]))
    kind = c.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2")
    return c.op(kind, x, c.param(axes), keepdims=int(len(axes) == len(shape) or c.chance(0.6)))


def rearrange(c, x, shape, known):
    rank = len(shape)
    match c.int(0, 5):
        case 0 if 1 in shape and rank > 1:
            return c.op("Squeeze", x, c.constant([c.signed(shape.index(1), rank)]))
        case 1 if rank < 5:
            return c.op("Unsqueeze", x, c.constant([c.int(-rank - 1, rank)]))
        case 2:
            lead = c.op("Shape", x, end=c.int(0, rank - 1))
            return c.op("Reshape", x, c.op("Concat", lead, c.constant([-1]), axis=0))
        case 3:
            return c.op("MatMul", x, c.constant(c.values([shape[-1], c.int(1, 4)]) / 2))
    return c.op("Transpose", x, perm=c.rng.permutation(rank).tolist())


def use_shape(c, x, shape, known):
    other = c.pick(*known)
    if np.prod(known[other]) == np.prod(shape) and c.chance():
        return c.op("Reshape", x, c.op("Shape", other))
    if c.chance():
        return c.op("Expand", c.op("ReduceMax", other, keepdims=0), c.op("Shape", x))
    size = c.op("Gather", c.op("Shape", other), c.constant(c.int(-1, len(known[other]) - 1)))
    return c.op("Div", x, c.op("Cast", size, to=1))


def quantize(c, x, shape, known):
    """Of signs, so that no last bit can move a value to the next integer."""
    axis = c.int(-len(shape), len(shape) - 1)
    sizes = c.pick([], [shape[axis]])
    scale, zero = (
        c.constant(c.rng.uniform(0.1, 1, sizes), F32),
        c.constant(c.values(sizes, np.int8)),
    )
    signs = c.op("Cast", c.op("Greater", x, c.constant(0.123, F32)), to=1)
    stored = c.op("QuantizeLinear", signs, scale, zero, axis=axis)
    return c.op("DequantizeLinear", stored, scale, zero, axis=axis)


def move_pixels(c, x, shape, known):
    if len(shape) != 4:
        return None
    if shape[1] % 4 == 0:
        return c.op("DepthToSpace", x, blocksize=2, mode=c.pick("DCR", "CRD"))
    if shape[2] % 2 == shape[3] % 2 == 0:
        return c.op("SpaceToDepth", x, blocksize=2)
    if c.chance():
        return c.op("Trilu", x, upper=c.int(0, 1))
    return c.op("GridSample", x, c.weights(c.values([shape[0], 2, 3, 2])))


STEPS = [convolve] * 3 + [with_operand, join, rearrange] * 2
STEPS += [
    pool,
    normalize,
    activate,
    concatenate,
    cut,
    grow,
    reduce,
    use_shape,
    quantize,
    move_pixels,
]


def chain(c, axes):
    c.since(18)
    c.hides_rank, c.tolerances = False, {"rtol": 1e-3, "atol": 1e-3}
    shape = [c.int(1, 2), *c.ints(1 + axes, 1, 4)]
    x = c.data(shape)
    known, steps = {x: shape}, c.int(4, 10)
    while len(known) <= steps:
        source = x if c.chance(0.75) else c.pick(*known)
        step = convolve if len(known) == 1 else c.pick(*STEPS)
        if y := step(c, source, known[source], known):
            x, c.outputs = y, [y]
            known[x] = list(oracle(c.model()).run(None, c.feeds)[0].shape)
    read = {name for node in c.nodes for name in node.input}
    c.outputs = [y for y in list(known)[1:] if y not in read or c.chance(0.15)]
    sizes = c.inputs[0].type.tensor_type.shape.dim
    for _ in range(2):
        # No smaller, since ONNX Runtime can crash on a pool that is larger than its image.
        other = [size.dim_value or n + c.int(0, 2) for size, n in zip(sizes, shape, strict=True)]
        other[1] = shape[1]
        c.other_feeds.append(c.feeds | {c.inputs[0].name: c.values(other)})


def signals(c):
    chain(c, 1)


def images(c):
    chain(c, 2)


def volumes(c):
    chain(c, 3)


FAMILIES = [signals, images, volumes]


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_onnx_runtime(family):
    assert_family(family)
