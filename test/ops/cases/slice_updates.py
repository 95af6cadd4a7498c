"""Ops that replace a part of a tensor, and XLA's slices."""

import numpy as np
from recording import case, random
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla


def record():
    op = "TensorStridedSliceUpdate"
    for dtype in (np.float32, np.float16, np.int64, np.bool_, np.complex128):
        case(op, random((3, 4), dtype), [0, 3], [3, 0], [2, -2], random((2, 2), dtype))
    case(op, [b"a", b"b", b"c"], [1], [3], [1], [b"de", b""])
    case(op, random(4), [0], [0], [-1], random(4), begin_mask=1, end_mask=1)
    case(
        op, random((2, 3)), [0, -1], [0, 0], [1, 1], random(2), ellipsis_mask=1, shrink_axis_mask=2
    )
    case(op, random((2, 2)), [0, 1], [0, 2], [1, 1], random((1, 1, 2)), new_axis_mask=1)
    case(op, random((2, 3)), [1], [1], [1], random((0, 3)))
    for shape in ((), (3,), (2, 1), (1, 2, 3)):
        case(op, random((3, 3)), [1], [3], [1], random(shape))
    case(op, random((3, 3)), [1], [3], [1], random(2), fails=True)
    case(op, random(3), [0], [3], [0], random(3), fails=True)

    for starts in ([1, 1], [-5, 9], np.int64([2, 0])):
        sizes = np.array([2, 3], np.asarray(starts).dtype)
        case("XlaDynamicSlice", random((3, 4)), np.asarray(starts), sizes, among=xla)
        case("XlaDynamicUpdateSlice", random((3, 4)), random((2, 2)), starts, among=xla)
    op = "XlaDynamicUpdateSlice"
    case(op, random((2, 2), np.int32), random((2, 2), np.int32), [1, 1], among=xla)
    case(op, random((2, 2), np.bool_), random((0, 2), np.bool_), [1, 1], among=xla)
    case(op, random((2, 2)), random((3, 1)), [0, 0], among=xla, fails=True)
    case(op, random((2, 2)), random(2), [0, 0], among=xla, fails=True)
    case(op, random((2, 2)), random((1, 1)), [0], among=xla, fails=True)
    case("XlaDynamicSlice", random(3), [0], [4], among=xla, fails=True)

    for dtype in (np.float32, np.float16, np.int32, np.complex64):
        case("TensorScatterSub", random((3, 2), dtype), [[2], [0], [2]], random((3, 2), dtype))
