"""Searches in sorted rows, coordinates of flat indices, and unique slices."""

import numpy as np
import tensorflow as tf
from recording import FLOATS, INTS, case, random


def record():
    for op in ("LowerBound", "UpperBound"):
        for dtype in (*FLOATS, *INTS, np.uint8, np.uint64):
            rows = np.sort(random((2, 5), dtype, 0, 1).astype(np.float64)).astype(dtype)
            case(op, rows, np.concatenate([rows[:, 1:3], random((2, 2), dtype)], axis=1))
        case(op, [[0.0, 1, 1, np.inf]], [[np.nan, -0.0, 1, np.inf]], out_type=tf.int64)
        case(op, [[3.0, np.nan, 1, 2, 0]], [[0.0, 1, 2, 4]])
        case(op, random((2, 0)), random((2, 2)))
        case(op, random((2, 3)), random((2, 0)))
        case(op, random((2, 3)), random((1, 3)), fails=True)
        case(op, random(3), random(3), fails=True)
    case("UnravelIndex", [0, 7, 23], [2, 3, 4])
    case("UnravelIndex", np.int64(5), np.int64([3, 2]))
    case("UnravelIndex", [6], [3, 2], fails=True)
    case("UnravelIndex", [[1]], [3, 2], fails=True)
    for op in ("UniqueV2", "UniqueWithCountsV2"):
        for axis in (0, 1, -1):
            case(
                op, random((3, 4, 2), np.bool_)[[0, 1, 0]][:, [0, 0, 1, 2]], [axis], open_shape=True
            )
        case(op, [2.0, 1, 2], np.int64([]), out_idx=tf.int64, open_shape=True)
        case(op, [[b"a", b"bc"], [b"ab", b"c"], [b"a", b"bc"]], [0], open_shape=True)
        case(op, random((2, 2)), [0, 1], fails=True)
        case(op, random((2, 2)), np.int32([]), fails=True)
